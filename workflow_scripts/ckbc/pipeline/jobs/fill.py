"""Filling: from a plan of gaps to the triples that are worth a reviewer's time.

For each query the engine proposes a few objects more than are wanted. `Filler` writes them as the
knowledge base would and drops what it has, the engine verifies the rest, and `Filler` keeps the
likeliest to be true.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa

from ckbc.config.options import Answering
from ckbc.config.settings import FillSettings
from ckbc.errors import CkbcError
from ckbc.formats.notes import note_on, with_note, write_with_note
from ckbc.formats.writing import check_output_holds
from ckbc.kb.english import drop_paraphrases, spelling_key, stems
from ckbc.kb.schema import RelationKind, Vocabulary
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, Triple, objects_by_query
from ckbc.pipeline.candidates import rows_by_query, take
from ckbc.pipeline.engine import open_engine
from ckbc.pipeline.gaps import FillPlan
from ckbc.pipeline.select import most_confident
from ckbc.pipeline.sending import EVERY_RELATION, RelationChoice
from ckbc.progress import counted
from ckbc.resuming import WorkDir, folder_beside
from ckbc.retrieval.cases import CASES_TYPE, Case

log = logging.getLogger(__name__)

FILL_SCHEMA = pa.schema(
    [*TRIPLE_SCHEMA, ("confidence", pa.float64()), ("score", pa.float32()), ("cases", CASES_TYPE)]
)
_QUERIES_PER_BLOCK = 32


def fill(
    plan: FillPlan, options: Answering, out: Path | None, choice: RelationChoice = EVERY_RELATION
) -> pa.Table:
    """Return the new triples, and write them to `out`, beside which unfinished work is kept."""
    if not (queries := plan.queries):
        raise CkbcError(
            "The knowledge base has no gap, and there is no new subject. Name subjects with --new, "
            "or queries with --gaps."
        )
    if out:
        check_output_holds(out, chain.from_iterable(queries), 0)
    engine = open_engine(plan.kb, options, plan.kb.triples, choice)
    settings = engine.config.fill
    shown = (triple for triple in plan.kb.triples if triple.relation not in engine.hidden)
    filler = Filler(shown, plan.kinds, settings)

    def by_count(asked: Iterable[Query]) -> dict[int, list[Query]]:
        groups: dict[int, list[Query]] = {}
        for query in asked:
            count = filler.objects_wanted(query.relation) + settings.spare_objects
            groups.setdefault(count, []).append(query)
        return groups

    def propose(block: Sequence[Query]) -> pa.Table:
        return pa.concat_tables(
            engine.propose(asked, count, further=filler.facts_about)
            for count, asked in by_count(block).items()
        )

    # One relation's queries stand together, since their prompts and statements start alike.
    groups = by_count(
        sorted((engine.check(*query) for query in queries), key=lambda query: query.relation)
    )
    for count, asked in groups.items():
        engine.announce(asked, count, filler.facts_about)
    proposing = settings.model_dump(exclude={"min_confidence"})
    sources = (engine.fingerprint(), proposing, list(groups.items()))
    with folder_beside(out, "fill", sources) as folder:
        in_order, workdir = list(chain.from_iterable(groups.values())), WorkDir(folder, sources)
        blocks = workdir.in_blocks("Proposing", in_order, _QUERIES_PER_BLOCK, propose)
        table = filler.choose(engine.verify(filler.respell(pa.concat_tables(blocks))))
        rows = rows_by_query(table)
        table = take(table, [row for query in queries for row in rows.get(query, ())])
        table = table.select(FILL_SCHEMA.names).cast(FILL_SCHEMA)
        note = note_on(plan.kb, rows)
        note.templates = dict(engine.wording.templates)
        table = with_note(table, note)
        if out:
            write_with_note(table, out)
    log.info(
        f"{counted(len(table), 'triple')} for {len(rows):,} of {len(queries):,} queries. "
        f"{len(queries) - len(rows):,} stay empty, with nothing at a confidence of "
        f"{settings.min_confidence:g}."
    )
    return table


class Filler:
    """Decides which proposals are verified, and which of those are kept."""

    def __init__(
        self, kb: Iterable[Triple], kinds: Mapping[str, RelationKind], settings: FillSettings
    ) -> None:
        self._known, self._kinds, self._settings = objects_by_query(kb), kinds, settings
        self._vocabulary = Vocabulary(kinds)

    def facts_about(self, query: Query) -> list[Case]:
        """Return a fact for each of the subject's other relations, to say which thing is meant."""
        others = (Query(query.subject, name) for name in self._kinds if name != query.relation)
        facts = [
            Case(*other, self._known[other][0], None) for other in others if other in self._known
        ]
        return facts[: self._settings.own_facts][::-1]

    def objects_wanted(self, relation: str) -> int:
        """Return the most objects to keep for a query of this relation."""
        return (self._settings.objects or 3) if self._kinds[relation].many else 1

    def respell(self, candidates: pa.Table) -> pa.Table:
        """Return the proposals, each query's best first, in the knowledge base's spellings.

        Left out are those that it has, that were cut off, or that repeat an earlier one. A value
        outside a closed vocabulary stays only as the model's first choice.
        """
        texts, cut_off = candidates["object"].to_pylist(), candidates["cut_off"].to_pylist()
        kept = []
        for query, rows in rows_by_query(candidates).items():
            kind, seen = (
                self._kinds[query.relation],
                set(map(spelling_key, self._known.get(query, ()))),
            )
            for row in rows:
                text = texts[row] = self._vocabulary.respell(query.relation, texts[row])
                allowed = not kind.closed or text in kind.objects or row == rows[0]
                if allowed and not cut_off[row] and spelling_key(text) not in seen:
                    seen.add(spelling_key(text))
                    kept.append(row)
        return take(candidates.set_column(2, "object", pa.array(texts, pa.string())), kept)

    def choose(self, verified: pa.Table) -> pa.Table:
        """Keep each query's most confident objects, if they are likely enough and differ."""
        least = self._settings.min_confidence
        # A gap that has an answer is in less need of another, which takes twice the odds.
        least_further = 2 * least / (1 + least)
        likely, kept = most_confident(verified, None, least), []
        texts, confidences = likely["object"].to_pylist(), likely["confidence"].to_pylist()
        for query, (first, *others) in rows_by_query(likely).items():
            rows = [first, *(row for row in others if confidences[row] >= least_further)]
            seen = [set(stems(text)) for text in self._known.get(query, ())]
            places, distinct = drop_paraphrases([texts[row] for row in rows]), []
            for row in (rows[place] for place in places):
                # "Japanese music" adds nothing to "traditional Japanese music", nor the reverse.
                words = set(stems(texts[row]))
                if not any(words <= other or other <= words for other in seen):
                    seen.append(words)
                    distinct.append(row)
            kept += distinct[: self.objects_wanted(query.relation)]
        return take(likely, kept)
