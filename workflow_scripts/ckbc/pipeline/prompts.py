"""A query and its cases as a generator's prompt: the same in training, scoring and generation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ckbc.errors import CkbcError, excerpt
from ckbc.kb.templates import Sentences
from ckbc.kb.triples import Query
from ckbc.models.folder import Description
from ckbc.models.interface import LanguageModel, Prompt
from ckbc.retrieval.cases import Case
from ckbc.settings import PromptSettings


class PromptTemplate:
    def __init__(
        self,
        settings: PromptSettings,
        phrases: Mapping[str, str],
        templates: Mapping[str, str] | None = None,
    ) -> None:
        self.settings, self.phrases = settings, phrases
        self.sentences = Sentences.for_relations(phrases, templates or {}, phrases)

    def fill(self, query: Query, cases: Sequence[Case]) -> Prompt:
        """The cases come nearest first. Without any, the prompt is the query alone."""
        settings = self.settings
        query_text = settings.query.format(
            subject=query.subject,
            relation=self.phrases[query.relation],
            sentence=self.sentences.opening(query).rstrip(),
        )
        if not cases:
            return Prompt("", query_text)
        shown = (
            settings.case.format(
                subject=case.subject,
                relation=self.phrases[case.relation],
                object=case.object,
                sentence=self.sentences.of(case),
            )
            for case in (reversed(cases) if settings.nearest_last else cases)
        )
        parts = filter(None, (settings.opening, *shown, settings.closing))
        return Prompt(("\n" if settings.lines else " ").join(parts), query_text)


@dataclass(frozen=True)
class Generator:
    """A language model, and the template that it is trained and asked with."""

    model: LanguageModel
    template: PromptTemplate

    @classmethod
    def described(cls, model: LanguageModel, description: Description) -> Self:
        settings = description.settings.prompt
        return cls(model, PromptTemplate(settings, description.phrases, description.templates))

    def prompt(self, query: Query, cases: Sequence[Case]) -> Prompt:
        return self.template.fill(query, self.cases_that_fit(query, cases))

    def cases_that_fit(self, query: Query, cases: Sequence[Case]) -> Sequence[Case]:
        """Where the prompt would be too long, the least similar cases give way."""
        limit = self.model.max_prompt_tokens
        for count in range(len(cases), -1, -1):
            length = self.model.count_tokens(self.template.fill(query, cases[:count]))
            if length <= limit:
                return cases[:count]
        raise CkbcError(
            f"The query about {excerpt(query.subject)} takes {length:,} tokens without any case, "
            f"and the model reads at most {limit:,}. Shorten the subject."
        )
