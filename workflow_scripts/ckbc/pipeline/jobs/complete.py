"""Completing: giving a caller's queries their likeliest objects, or only their nearest cases."""

import logging
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ckbc.config.read_options import ReadOptions
from ckbc.config.recipes import Recipe
from ckbc.errors import CkbcError
from ckbc.formats.notes import Note, keep_note, note_on, with_note
from ckbc.formats.reading import read_queries, read_subjects
from ckbc.formats.writing import check_output_holds, write_batches
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, checked_query
from ckbc.pipeline.candidates import rows_by_query
from ckbc.pipeline.engine import Engine, Limits
from ckbc.pipeline.preparing import runtime_for
from ckbc.pipeline.retrieve import CachingSearcher, CaseFinder
from ckbc.pretrained import fetch_retriever
from ckbc.progress import Progress
from ckbc.resuming import WorkDir, folder_beside
from ckbc.retrieval.cases import CASES_TYPE, Case

log = logging.getLogger(__name__)

COMPLETION_SCHEMA = pa.schema(
    [*TRIPLE_SCHEMA, ("score", pa.float32()), ("cases", CASES_TYPE), ("known", pa.bool_())]
)
QUERIES_PER_BLOCK = 64


class Completion(NamedTuple):
    """An object for a subject and a relation, with what speaks for it."""

    subject: str
    relation: str
    object: str
    score: float | None
    """The mean log-probability of the object's tokens: at most 0. A server may give none."""
    cases: list[Case]
    """The cases that the model was shown, nearest first."""
    known: bool
    """The case base has this very triple."""
    cut_off: bool = False
    """The object reached the token limit, and too few others were whole."""
    confidence: float | None = None
    """If it was verified, its estimated chance of being true."""


def queries_to_ask(
    subject: str | None,
    file: Path | None,
    relations: Sequence[str] | None,
    known: Collection[str],
    reading: ReadOptions,
) -> list[Query]:
    """Return the distinct queries in `file`, or `relations` of the subject or of the file's."""
    if (subject is None) == (file is None):
        raise CkbcError("Give either SUBJECT and RELATION, or --queries FILE.")
    if relations == ["all"] and "all" not in known:
        relations = list(known)
    if file and not relations:
        pairs = read_queries(file, reading)
    else:
        subjects = read_subjects(file, reading) if file else [subject or ""]
        pairs = [Query(name, relation) for name in subjects for relation in relations or ()]
    return list(dict.fromkeys(checked_query(*pair, known) for pair in pairs))


def complete_block(
    engine: Engine, queries: Sequence[Query], limits: Limits
) -> list[list[Completion]]:
    """Return each query's completions, best first."""
    table = engine.candidates(queries, limits)
    completions = [
        Completion(**row | {"cases": [Case(**case) for case in row["cases"]]})
        for row in table.to_pylist()
    ]
    rows = rows_by_query(table)
    return [[completions[row] for row in rows.get(query, ())] for query in queries]


def complete_all(
    engine: Engine, queries: Sequence[Query], limits: Limits
) -> Iterator[list[Completion]]:
    """Yield each query's completions as they come, with progress in the log."""
    engine.announce(queries, limits.proposed)
    progress, answered = Progress("Completing", len(queries)), 0
    for start in range(0, len(queries), QUERIES_PER_BLOCK):
        answers = complete_block(engine, queries[start : start + QUERIES_PER_BLOCK], limits)
        answered += sum(map(bool, answers))
        yield from answers
        progress.advance(len(answers))
    _count_unanswered(len(queries), answered)


def write_completions(
    engine: Engine,
    queries: Sequence[Query],
    out: Path,
    limits: Limits,
    kb: KnowledgeBase | None = None,
) -> None:
    """Write the queries' completions to a file. An interrupted call goes on where it stopped.

    The file remembers `kb`, if the engine answers from one.
    """
    is_limited = limits.verifies or limits.min_score is not None
    rows = 0 if is_limited else len(queries) * limits.n
    check_output_holds(out, chain.from_iterable(queries), rows)
    verifying = limits.verifies and (engine.verifier, engine.config.verify)
    sources = (engine.fingerprint(), limits, verifying)
    with folder_beside(out, "complete", sources, queries) as folder:
        make = partial(engine.candidates, limits=limits)
        blocks = partial(
            WorkDir(folder, sources).in_blocks, "Completing", queries, QUERIES_PER_BLOCK, make
        )
        # The first pass generates and saves; the second reads back, so few rows are in memory.
        engine.announce(queries, limits.proposed)
        answered, cut_off, schema = 0, 0, COMPLETION_SCHEMA
        for block in blocks():
            answered += len(rows_by_query(block))
            cut_off += sum(block["cut_off"].to_pylist())
        if limits.verifies:
            schema = schema.insert(3, pa.field("confidence", pa.float64()))
        if cut_off:
            schema = schema.append(pa.field("cut_off", pa.bool_()))
            log.warning(f"Cut off at the token limit, and so marked in `cut_off`: {cut_off:,}.")
        note = note_on(kb, queries) if kb else Note()
        note.templates = dict(engine.wording.templates)
        schema = with_note(schema.empty_table(), note).schema
        tables = (block.select(schema.names).cast(schema) for block in blocks())
        write_batches(schema, (batch for table in tables for batch in table.to_batches()), out)
        keep_note(schema, out)
    _count_unanswered(len(queries), answered)


def nearest_cases(kb: KnowledgeBase, query: Query, count: int | None, recipe: Recipe) -> list[Case]:
    """Return the cases that an untrained model would be shown, nearest first."""
    device, settings = runtime_for(recipe.config).device, recipe.settings.cases
    retriever = fetch_retriever(**dict(recipe.retriever))
    searcher = CachingSearcher(retriever, kb.wording.phrases, device)
    finder = CaseFinder(searcher, kb.triples, settings.scope)
    if not (cases := finder.nearest([query], count or settings.count)[query]):
        log.warning(f"{query.relation} has no other subject's triples.")
    return cases


def _count_unanswered(asked: int, answered: int) -> None:
    if answered < asked:
        log.warning(f"For {asked - answered:,} of {asked:,} queries no object is left to give.")
