"""A query and its cases as a generator's prompt: the same in training, scoring and generation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ckbc.config.settings import PromptSettings
from ckbc.errors import CkbcError, excerpt
from ckbc.kb.triples import Query
from ckbc.kb.wording import Wording
from ckbc.models.folder import Description
from ckbc.models.interface import LanguageModel, Prompt
from ckbc.retrieval.cases import Case


@dataclass(frozen=True)
class PromptTemplate:
    """The layout of a prompt, and the words for its relations."""

    settings: PromptSettings
    wording: Wording

    def fill(self, query: Query, cases: Sequence[Case]) -> Prompt:
        """Build the prompt from a query and its cases, nearest first, or from the query alone."""
        settings, asked = self.settings, self._query(query)
        ordered = cases[::-1] if settings.nearest_last else cases
        turns = (*(text for case in ordered for text in (self._query(case), case.object)), asked)
        if not cases:
            return Prompt("", asked, turns)
        shown = (
            settings.case.format(
                subject=case.subject,
                relation=self.wording.phrases[case.relation],
                object=case.object,
                sentence=self.wording.sentence(case),
            )
            for case in ordered
        )
        parts = filter(None, (settings.opening, *shown, settings.closing))
        return Prompt(("\n" if settings.lines else " ").join(parts), asked, turns)

    def _query(self, query: Query | Case) -> str:
        return self.settings.query.format(
            subject=query.subject,
            relation=self.wording.phrases[query.relation],
            sentence=self.wording.opening(query).rstrip(),
        )


@dataclass(frozen=True)
class Generator:
    """A language model, and the template that it is trained and asked with."""

    model: LanguageModel
    template: PromptTemplate

    @classmethod
    def described(cls, model: LanguageModel, description: Description) -> Self:
        """Pair a model with the template that its description gives."""
        return cls(model, PromptTemplate(description.settings.prompt, description.wording))

    def prompt(self, query: Query, cases: Sequence[Case]) -> Prompt:
        return self.template.fill(query, self.cases_that_fit(query, cases))

    def cases_that_fit(self, query: Query, cases: Sequence[Case]) -> Sequence[Case]:
        """Return the cases, without the least similar ones if the prompt would be too long."""
        limit = self.model.max_prompt_tokens
        for count in range(len(cases), -1, -1):
            length = self.model.count_tokens(self.template.fill(query, cases[:count]))
            if length <= limit:
                return cases[:count]
        raise CkbcError(
            f"The query about {excerpt(query.subject)} takes {length:,} tokens without any case, "
            f"and the model reads at most {limit:,}. Shorten the subject."
        )
