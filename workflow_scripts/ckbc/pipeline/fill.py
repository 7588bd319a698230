"""Filling a knowledge base's gaps: which proposals are verified, and which are then kept."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from ckbc.kb.folding import gist, saying_something_new, spelling_key
from ckbc.kb.schema import RelationKind, Spellings
from ckbc.kb.triples import Query, Triple, objects_by_query
from ckbc.pipeline.candidates import rows_by_query, take
from ckbc.pipeline.select import most_confident
from ckbc.retrieval.cases import Case
from ckbc.settings import FillSettings


class Filler:
    def __init__(
        self, kb: Iterable[Triple], kinds: Mapping[str, RelationKind], settings: FillSettings
    ) -> None:
        self._known, self._kinds, self._settings = objects_by_query(kb), kinds, settings
        self._spellings = Spellings(kinds)

    def own_facts(self, query: Query) -> list[Case]:
        """One for each of the subject's other relations. They say which thing is meant."""
        others = (Query(query.subject, name) for name in self._kinds if name != query.relation)
        facts = [Case(*one, self._known[one][0], None) for one in others if one in self._known]
        return facts[: self._settings.own_facts][::-1]

    def objects_wanted(self, relation: str) -> int:
        return self._settings.objects if self._kinds[relation].many else 1

    def in_own_words(self, candidates: pa.Table) -> pa.Table:
        """Proposals, each query's best first, in the knowledge base's spellings.

        Left out are those that it has, that were cut off, or that repeat an earlier one. A value
        outside a closed vocabulary stays only as the model's first choice.
        """
        texts, cut_off = candidates["object"].to_pylist(), candidates["cut_off"].to_pylist()
        kept = []
        for query, rows in rows_by_query(candidates).items():
            kind, said = (
                self._kinds[query.relation],
                set(map(spelling_key, self._known.get(query, ()))),
            )
            for row in rows:
                text = texts[row] = self._spellings.of(query.relation, texts[row])
                allowed = not kind.closed or text in kind.objects or row == rows[0]
                if allowed and not cut_off[row] and spelling_key(text) not in said:
                    said.add(spelling_key(text))
                    kept.append(row)
        return take(candidates.set_column(2, "object", pa.array(texts, pa.string())), kept)

    def chosen(self, verified: pa.Table) -> pa.Table:
        """Each query's likeliest to be true, if they are likely enough and say different things."""
        least = self._settings.min_confidence
        # A gap that has an answer is in less need of another, which takes twice the odds.
        least_further = 2 * least / (1 + least)
        likely, kept = most_confident(verified, None, least), []
        texts, confidences = likely["object"].to_pylist(), likely["confidence"].to_pylist()
        for query, (first, *others) in rows_by_query(likely).items():
            rows = [first, *(row for row in others if confidences[row] >= least_further)]
            said = [set(gist(text)) for text in self._known.get(query, ())]
            places, own = saying_something_new([texts[row] for row in rows]), []
            for row in (rows[place] for place in places):
                # "Japanese music" adds nothing to "traditional Japanese music", nor the reverse.
                words = set(gist(texts[row]))
                if not any(words <= other or other <= words for other in said):
                    said.append(words)
                    own.append(row)
            kept += own[: self.objects_wanted(query.relation)]
        return take(likely, kept)
