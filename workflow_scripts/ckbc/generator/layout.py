"""The text of the model's input: one layout for training, scoring and generation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ckbc.kb.templates import Sentences
from ckbc.kb.triples import Query
from ckbc.retrieval.cases import Case
from ckbc.settings import PromptSettings


class InputText(NamedTuple):
    """The two parts of an input. Each model family has its own separator to put between them."""

    context: str
    query: str


class Layout:
    def __init__(
        self,
        settings: PromptSettings,
        phrases: Mapping[str, str],
        templates: Mapping[str, str] | None = None,
    ) -> None:
        self.settings, self.phrases = settings, phrases
        self.sentences = Sentences.for_relations(phrases, templates or {}, phrases)

    def text(self, query: Query, cases: Sequence[Case]) -> InputText:
        """Lay out a query and its cases, given nearest first. Without cases there is no prompt."""
        settings = self.settings
        query_text = settings.query.format(
            subject=query.subject,
            relation=self.phrases[query.relation],
            sentence=self.sentences.opening(query).rstrip(),
        )
        if not cases:
            return InputText("", query_text)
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
        return InputText(("\n" if settings.lines else " ").join(parts), query_text)
