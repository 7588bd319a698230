"""Reading a knowledge base, and the other tables that users bring: queries, subjects, predictions.

A file becomes a grid of cells (`sources`), the grid's columns are recognised (`tables.layouts`),
and its rows become tuples (`tables.row_reader`). Those are cleaned and counted here, and what was
read goes to the log.
"""

import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ckbc.config.options import Source, path_of
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.parquet.read import BATCH_ROWS, table_grid
from ckbc.formats.sources import open_grid
from ckbc.formats.tables.grid import STATEMENT, option
from ckbc.formats.tables.layouts import ROLES, Request
from ckbc.formats.tables.misreadings import misreading_warnings
from ckbc.formats.tables.remembered import recall_columns
from ckbc.formats.tables.row_reader import EMPTY_CELL, Entry, ReadReport, RowReader, not_in_language
from ckbc.formats.tables.rows import Rows, collect_rows
from ckbc.formats.tables.vocabulary import ATOMIC_RELATIONS
from ckbc.formats.text.read import record_grid
from ckbc.kb.addresses import Addresses
from ckbc.kb.columns import Column
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import normalise_space, strip_closing_stops
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, Triple, to_queries, to_triples
from ckbc.kb.wording import Wording, guess_template
from ckbc.progress import summarise

log = logging.getLogger(__name__)

PLACEHOLDER = 'with the object "none"'
NO_OPTIONS = ReadOptions()


def read_kb(
    source: Source, options: ReadOptions = NO_OPTIONS, as_typed: bool = False
) -> KnowledgeBase:
    """Read a knowledge base from a file in any supported format, an Arrow table, or rows.

    With `as_typed`, ATOMIC's "none" and closing full stops are kept.
    """
    report, rows, request = ReadReport(), array("I"), Request.for_kb(options, as_typed=as_typed)
    with open_rows(source, options, request, "triple", report) as reader:
        table = _to_table(_cleaned(reader, rows), TRIPLE_SCHEMA)
    if not len(table):
        raise nothing_read(reader, "triple")
    layout = reader.layout
    gaps = [
        Query(subject, relation)
        for subject, filled in report.filled.items()
        for at, relation in layout.wide.items()
        if not filled >> at & 1
    ]
    relations = [*table["relation"].unique().to_pylist(), *(gap.relation for gap in gaps)]
    columns = {layout.wide[at]: column for at, column in layout.kinds.items()}
    kb = KnowledgeBase(
        table=table,
        rows=rows,
        gaps=gaps,
        wording=_wording(relations, columns),
        path=path_of(source),
        options=options,
        wide=report.layout,
        left_out=dict(reader.left_out),
        warnings=[*report.warnings, *_warnings(table, report, columns)],
        columns=columns,
        marked_gaps={gap: report.marks[gap] for gap in gaps if gap in report.marks},
        total_rows=layout.totals,
        continued_rows={number: row.number for number, row in layout.continued.items()},
        sheet=reader.grid.sheet,
        other_sheets=reader.grid.other_sheets,
        inapplicable=_without_objects(report.inapplicable, table),
        aliases=report.aliases,
        addresses=_addresses(reader, relations),
    )
    _log_reading(kb)
    return kb


def read_rows(
    source: Source, options: ReadOptions = NO_OPTIONS, clear_labels: bool = False
) -> Rows:
    """Read every row with its other cells, also those that are false or incomplete.

    With `clear_labels`, a label that is neither true nor false is refused, as `read_kb` does.
    """
    with open_rows(source, options, Request.for_kb(options, every_row=True), "triple") as reader:
        rows = collect_rows(reader)
    if clear_labels:
        reader.check_labels()
    if not any(map(all, to_triples(rows.table))):
        raise nothing_read(reader, "triple")
    return rows


def read_false_triples(path: Path, options: ReadOptions = NO_OPTIONS) -> list[Triple]:
    """Read the triples that `read_kb` leaves out as labelled false. There may be none."""
    request = Request.for_kb(options, false_rows=True)
    # The report keeps it from repeating the warnings of `read_kb`.
    with open_rows(path, options, request, "triple", ReadReport()) as reader:
        return list(_cleaned(reader, array("I")))


def read_queries(path: Path, options: ReadOptions = NO_OPTIONS) -> list[Query]:
    """Read a query from each row, repeats included. Objects and labels are ignored."""
    entries = _read_entries(path, options, Request(ROLES[:2], options.columns), "query")
    return [Query(entry.subject, entry.relation) for entry in entries]


def read_subjects(path: Path, options: ReadOptions = NO_OPTIONS) -> list[str]:
    """Read a subject from each line, or from each row of a file with a subject column."""
    entries = _read_entries(path, options, Request(ROLES[:1], options.columns), "subject")
    return [entry.subject for entry in entries]


def read_predictions(path: Path, options: ReadOptions = NO_OPTIONS) -> pa.Table:
    """Read triples with their objects as written, and any `score` and `confidence`."""
    request, numbers = Request(ROLES, options.columns, predictions=True), ("score", "confidence")
    schema = pa.schema([*TRIPLE_SCHEMA, *((name, pa.float64()) for name in numbers)])
    with open_rows(path, options, request, "prediction") as reader:
        rows = (
            (*entry, as_confidence(reader.cell(row, "confidence")))
            for row, entry in reader.entries()
        )
        table = _to_table(rows, schema)
    if not len(table):
        raise nothing_read(reader, "prediction")
    if reader.left_out:
        log.warning(f"{path.name}: {summarise(len(table), 'prediction', reader.left_out)}")
    return table.drop_columns([name for name in numbers if table[name].null_count == len(table)])


@contextmanager
def open_rows(
    source: Source,
    options: ReadOptions,
    request: Request,
    noun: str,
    report: ReadReport | None = None,
) -> Iterator[RowReader]:
    """Open a file, a table or rows for reading. An empty one is refused for having no `noun`."""
    with ExitStack() as stack:
        if path := path_of(source):
            wanted = request.has_header, len(request.roles)
            grid = stack.enter_context(open_grid(path, options, *wanted))
        elif isinstance(source, pa.Table):
            grid = table_grid("The table", source)
        else:
            assert isinstance(source, Iterable)
            grid = record_grid("The list of triples", "row", enumerate(source, 1))
        if not grid.sample:
            raise CkbcError(_no_rows(grid.source, noun, Counter(grid.left_out)))
        request = replace(request, in_memory=not path, known_columns=partial(recall_columns, path))
        yield RowReader(grid, request, Counter(), report)


def nothing_read(reader: RowReader, noun: str) -> CkbcError:
    """Return the error for a file whose rows gave no `noun`."""
    message = _no_rows(reader.grid.source, noun, reader.left_out)
    if reader.left_out[not_in_language(reader.language)] and not reader.request.in_memory:
        message += f" For another language, give its code, as in {option('language', 'de')}."
    return CkbcError(message)


def as_confidence(cell: Any) -> float | None:
    """Return a cell's number if it lies from 0 to 1."""
    try:
        number = float(cell)
    except (TypeError, ValueError):
        return None
    return number if 0 <= number <= 1 else None


def _without_objects(queries: set[Query], table: pa.Table) -> frozenset[Query]:
    """Return those of the queries that no row gives an object."""
    subjects = pa.array({query.subject for query in queries}, pa.string())
    rows = table.filter(pc.is_in(table["subject"], subjects))
    return frozenset(queries.difference(chain.from_iterable(map(to_queries, rows.to_batches()))))


def _addresses(reader: RowReader, relations: Sequence[str]) -> Addresses:
    grid, layout = reader.grid, reader.layout
    # No editor shows the number of an RDF statement.
    if reader.request.in_memory or grid.unit == STATEMENT:
        return Addresses()
    if layout.unpack or not (grid.separator or grid.sheet):
        return Addresses(grid.unit)
    columns = {relation: at for at, relation in layout.wide.items()} or layout.lists
    columns = columns or dict.fromkeys(relations, layout.columns["object"])
    return Addresses(grid.unit, columns, grid.inner_lines)


def _wording(relations: Sequence[str], columns: Mapping[str, Column]) -> Wording:
    """Word the relations by their names and, in a wide sheet, their columns' kinds."""
    wording = Wording.resolve(relations)
    names = columns.keys() & wording.templates.keys()
    templates = {name: guess_template(name, columns[name].kind) for name in names}
    return replace(wording, templates=wording.templates | templates)


def _warnings(table: pa.Table, report: ReadReport, columns: Mapping[str, Column]) -> Iterator[str]:
    if not columns:
        return misreading_warnings(table, report.columns)
    # Links and codes are meant to be identifiers.
    coded = {name for name, column in columns.items() if not column.askable}
    return misreading_warnings(table, None, coded)


def _no_rows(source: str, noun: str, left_out: Counter[str]) -> str:
    found = summarise(0, noun, left_out).replace("0", "no", 1)
    return f"{source} has {found}. Give it at least one complete {noun}."


def _read_entries(path: Path, options: ReadOptions, request: Request, noun: str) -> list[Entry]:
    with open_rows(path, options, request, noun) as reader:
        entries = [entry for _, entry in reader.entries()]
    if not entries:
        raise nothing_read(reader, noun)
    level = logging.WARNING if reader.left_out else logging.INFO
    log.log(level, f"{path.name}: {summarise(len(entries), noun, reader.left_out)}")
    return entries


def _cleaned(reader: RowReader, row_numbers: "array[int]") -> Iterator[Triple]:
    """Yield the usable triples, and append the row of each to `row_numbers`."""
    for row, (subject, relation, written, _) in reader.entries():
        text = normalise_space(written)
        if relation in ATOMIC_RELATIONS and not reader.request.as_typed:
            text = strip_closing_stops(text)
            if text.lower() == "none":
                reader.left_out[PLACEHOLDER] += 1
                continue
        if text:
            row_numbers.append(row.number)
            yield Triple(subject, relation, text)
        else:
            reader.left_out[EMPTY_CELL] += 1


def _log_reading(kb: KnowledgeBase) -> None:
    name = kb.path.name if kb.path else "The triples"
    notable = kb.left_out or kb.marked_gaps or kb.other_sheets or (kb.wide and not kb.options.wide)
    if notable or kb.path:
        log.log(logging.WARNING if notable else logging.INFO, f"{name}: {kb.summary()}")
    for warning in kb.warnings:
        log.warning(f"{name}: {warning}")
    if kb.options.split is not None and not kb.wide:
        log.warning(f"{name} is no wide sheet, so its cells were not split.")
    if kb.options.missing is not None and not kb.wide:
        log.warning(f"{name} is no wide sheet, so it has no cells that are marked as gaps.")


def _to_table(rows: Iterator[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    # Arrow's own pool holds on to the room that growing arrays leave: twice the table's size.
    batches, pool = [], pa.system_memory_pool()
    while batch := list(islice(rows, BATCH_ROWS)):
        columns = zip(zip(*batch, strict=True), schema.types, strict=True)
        arrays = [pa.array(cells, kind, memory_pool=pool) for cells, kind in columns]
        batches.append(pa.record_batch(arrays, schema=schema))
    return pa.Table.from_batches(batches, schema)
