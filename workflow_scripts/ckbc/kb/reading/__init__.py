"""The one reader for knowledge-base files; docs/file-formats.md states its rules.

A file becomes a grid of cells (`sources`), the grid's columns are recognised (`layouts`, `known`),
and its rows become tuples (`tuples`). Those are cleaned and counted here, and checked (`doubts`).
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from ckbc.errors import CkbcError
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading.arrow import BATCH_ROWS, table_grid
from ckbc.kb.reading.cells import normalise_space, strip_closing_stops
from ckbc.kb.reading.doubts import find_doubts
from ckbc.kb.reading.grid import Grid, option
from ckbc.kb.reading.layouts import ROLES, Request
from ckbc.kb.reading.results import KbFile, Stream, summarise
from ckbc.kb.reading.rows import Rows, collect_rows
from ckbc.kb.reading.sources import open_grid
from ckbc.kb.reading.text import record_grid
from ckbc.kb.reading.tuples import (
    EMPTY_CELL,
    Entry,
    Notes,
    RowReader,
    not_in_language,
    read_entries,
)
from ckbc.kb.reading.vocabulary import ATOMIC_RELATIONS
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, to_triples

PLACEHOLDER = 'with the object "none"'
NO_OPTIONS = ReadOptions()

Item = TypeVar("Item")


def read_kb(path: Path, options: ReadOptions = NO_OPTIONS, as_typed: bool = False) -> KbFile:
    """The cleaned triples of a file in any supported format."""
    request = Request.for_kb(options, as_typed=as_typed)
    with open_grid(Path(path), options, request.has_header, len(ROLES)) as grid:
        return _to_kb(grid, request)


def read_rows(
    kb: Path | pa.Table | Iterable[Sequence[str]], options: ReadOptions = NO_OPTIONS
) -> Rows:
    """Every row of a file, table or list with its other cells: also the false and incomplete."""
    request = Request.for_kb(options, every_row=True)
    with ExitStack() as stack:
        if isinstance(kb, Path):
            grid = stack.enter_context(open_grid(kb, options, request.has_header, len(ROLES)))
        else:
            grid, request = _memory_grid(kb), replace(request, in_memory=True)
        if grid.sample:
            rows = collect_rows(RowReader(grid, request, Counter()))
            if any(map(all, to_triples(rows.table))):
                return rows
        raise CkbcError(_nothing_read(grid.source, "triple", Counter()))


def read_false_triples(path: Path, options: ReadOptions = NO_OPTIONS) -> KbFile:
    """The triples that `read_kb` leaves out as labelled false. There may be none."""
    left_out: Counter[str] = Counter()
    request = Request.for_kb(options, false_rows=True)
    triples = _clean(_file_entries(path, options, request, left_out), left_out)
    return KbFile(_to_table(triples, TRIPLE_SCHEMA), dict(left_out))


def clean_triples(
    rows: pa.Table | Iterable[Sequence[str]],
    as_typed: bool = False,
    options: ReadOptions = NO_OPTIONS,
) -> KbFile:
    """As `read_kb`, for an Arrow table, or for rows that are sequences or mappings."""
    return _to_kb(_memory_grid(rows), Request.for_kb(options, in_memory=True, as_typed=as_typed))


def read_queries(path: Path, options: ReadOptions = NO_OPTIONS) -> Stream[Query]:
    """A query for each row, repeats included. Objects and labels are ignored."""
    left_out: Counter[str] = Counter()
    entries = _file_entries(path, options, Request(ROLES[:2], options.columns), left_out)
    queries = (Query(entry.subject, entry.relation) for entry in entries)
    return Stream(_at_least_one(str(path), queries, "query", left_out), "query", left_out)


def read_subjects(path: Path, options: ReadOptions = NO_OPTIONS) -> Stream[str]:
    """A subject for each line, or for each row of a file with a subject column."""
    left_out: Counter[str] = Counter()
    entries = _file_entries(path, options, Request(ROLES[:1], options.columns), left_out)
    subjects = (entry.subject for entry in entries)
    return Stream(_at_least_one(str(path), subjects, "subject", left_out), "subject", left_out)


def read_predictions(
    path: Path, options: ReadOptions = NO_OPTIONS, left_out: Counter[str] | None = None
) -> pa.Table:
    """Triples with their objects as written, and their `score` if the file has any.

    Rows that answer no query, for want of a subject or a relation, are counted in `left_out`.
    """
    left_out = Counter() if left_out is None else left_out
    request = Request(ROLES, options.columns, predictions=True)
    entries = _file_entries(path, options, request, left_out)
    schema = TRIPLE_SCHEMA.append(pa.field("score", pa.float64()))
    table = _to_table(_at_least_one(str(path), entries, "prediction", left_out), schema)
    return table.drop_columns("score") if table["score"].null_count == len(table) else table


def _memory_grid(kb: pa.Table | Iterable[Sequence[str]]) -> Grid:
    if isinstance(kb, pa.Table):
        return table_grid("The table", kb)
    return record_grid("The list of triples", "row", enumerate(kb, 1))


def _file_entries(
    path: Path, options: ReadOptions, request: Request, left_out: Counter[str]
) -> Iterator[Entry]:
    with open_grid(Path(path), options, request.has_header, len(request.roles)) as grid:
        # False rows are read beside `read_kb`, which has the same warnings.
        yield from read_entries(grid, request, left_out, Notes() if request.false_rows else None)


def _to_kb(grid: Grid, request: Request) -> KbFile:
    left_out: Counter[str] = Counter()
    notes = Notes()
    triples = _clean(read_entries(grid, request, left_out, notes), left_out, request.as_typed)
    table = _to_table(triples, TRIPLE_SCHEMA)
    if not len(table):
        message = _nothing_read(grid.source, "triple", left_out)
        if left_out[not_in_language(request.language)] and not request.in_memory:
            message += f" For another language, give its code, as in {option('language', 'de')}."
        raise CkbcError(message)
    doubts = find_doubts(table, None if notes.layout else notes.columns)
    gaps = [query for query, filled in notes.filled.items() if not filled]
    return KbFile(table, dict(left_out), [*notes.warnings, *doubts], notes.layout, gaps)


def _clean(
    entries: Iterable[Entry], left_out: Counter[str], as_typed: bool = False
) -> Iterator[tuple[str, str, str]]:
    for subject, relation, written, _ in entries:
        text = normalise_space(written)
        if relation in ATOMIC_RELATIONS and not as_typed:
            text = strip_closing_stops(text)
            if text.lower() == "none":
                left_out[PLACEHOLDER] += 1
                continue
        if text:
            yield subject, relation, text
        else:
            left_out[EMPTY_CELL] += 1


def _at_least_one(
    source: str, items: Iterator[Item], noun: str, left_out: Counter[str]
) -> Iterator[Item]:
    """Read the first item at once, so that a bad file is refused before the caller starts work."""
    first = list(islice(items, 1))
    if not first:
        raise CkbcError(_nothing_read(source, noun, left_out))
    return chain(first, items)


def _nothing_read(source: str, noun: str, left_out: Counter[str]) -> str:
    found = summarise(0, noun, left_out).replace("0", "no", 1)
    return f"{source} has {found}. Give it at least one complete {noun}."


def _to_table(rows: Iterator[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    batches = []
    while batch := list(islice(rows, BATCH_ROWS)):
        batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
    return pa.Table.from_batches(batches, schema)
