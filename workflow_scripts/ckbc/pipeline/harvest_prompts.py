"""A query and its context as a harvester's text: sentences, joined with commas.

A passage for tuning ends with the triple's own sentence. A prompt is the same, cut before the
last object.
"""

from collections.abc import Iterable, Sequence
from math import factorial

from ckbc.config.settings import HarvesterSettings
from ckbc.errors import CkbcError, excerpt
from ckbc.kb.sampling import shuffled
from ckbc.kb.triples import Query, Triple
from ckbc.kb.wording import Wording
from ckbc.models.interface import LanguageModel, Prompt
from ckbc.retrieval.cases import Case, CasesByQuery
from ckbc.retrieval.sources import query_random


class Harvester:
    """A causal language model, and the texts that it is tuned and asked with."""

    def __init__(
        self,
        model: LanguageModel,
        settings: HarvesterSettings,
        wording: Wording,
        contexts: CasesByQuery,
    ) -> None:
        self.model, self._settings, self._contexts = model, settings, contexts
        self._wording = wording

    def passage(self, triple: Triple, draw: str) -> tuple[str, list[tuple[int, int]]]:
        """Return the tuning text, and the span of each object with the mark after it."""
        context = self._context(triple.query, draw, triple.object)
        text, spans = "", []
        in_order: list[Case | Triple] = [*reversed(context), triple]
        for shown in in_order:
            text += self._wording.opening(shown)
            spans.append((len(text), len(text) + len(shown.object) + 1))
            text += shown.object + ("." if shown is triple else ", ")
        return text, spans

    def prompts(
        self, query: Query, orders: int, new_tokens: int
    ) -> tuple[list[Case], list[Prompt]]:
        """Return the context, nearest first, and prompts for up to `orders` orderings of it."""
        context = self._context(query, "generating", new_tokens=new_tokens)
        chosen = {tuple(reversed(range(len(context)))): None}
        draw = 0
        while len(chosen) < min(orders, factorial(len(context))):
            chosen[tuple(shuffled(len(context), f"{self._settings.seed} {query} {draw}"))] = None
            draw += 1
        return context, [self._prompt(query, [context[at] for at in order]) for order in chosen]

    def check_lengths(self, queries: Iterable[Query], new_tokens: int) -> None:
        """Refuse a subject that is too long for the model now, rather than hours into a harvest."""
        for query in queries:
            # A token has at least a byte, so only long ones can fail.
            if 2 * len(self._wording.opening(query).encode()) > self.model.max_tokens - new_tokens:
                self._context(query, "", new_tokens=new_tokens)

    def _context(
        self, query: Query, draw: str, object_: str = "", new_tokens: int = 0
    ) -> list[Case]:
        """Return the query's context, without its least similar triples if it would be too long."""
        model, settings = self.model, self._settings
        counts = range(settings.contexts.least, settings.contexts.most + 1)
        count = counts[int(query_random(query, settings.seed, draw).random() * len(counts))]
        context = list(self._contexts[query][:count])
        room = model.max_tokens - new_tokens
        ending = model.count_tokens(Prompt("", f" {object_}.")) + 1
        while model.count_tokens(self._prompt(query, context)) + ending > room:
            if not context:
                raise CkbcError(
                    f"The sentence about {excerpt(query.subject)} has more than the {room:,} "
                    "tokens that the model has room for. Shorten its subject or object."
                )
            context.pop()
        return context

    def _prompt(self, query: Query, context: Sequence[Case]) -> Prompt:
        opening = self._opening(query)
        turns = (text for case in context for text in (self._opening(case), case.object))
        return Prompt(
            "", ", ".join([*map(self._wording.sentence, context), opening]), (*turns, opening)
        )

    def _opening(self, query: Query | Case) -> str:
        # The space before an object belongs to its first token.
        return self._wording.opening(query).rstrip()
