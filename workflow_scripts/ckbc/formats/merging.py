"""Apply changes to a copy of a knowledge base's file, in its own layout; see docs/guides/merge.md.

`changes` decides what is left to do, and `edits` in which rows and cells. A module for each format
then edits the file itself, so that all else in it stays. The result is read back before it counts.
"""

import gzip
import logging
import shutil
import zipfile
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.files import scratch_beside
from ckbc.formats.changes import Change, Merged, resolve_changes
from ckbc.formats.outputs import user_output
from ckbc.formats.parquet.edit import ParquetStorage, edit_parquet
from ckbc.formats.rdf.edit import edit_rdf
from ckbc.formats.reading import read_rows
from ckbc.formats.sources import open_grid
from ckbc.formats.suffixes import (
    PARQUET_SUFFIXES,
    RDF_SUFFIXES,
    WORKBOOK_SUFFIXES,
    format_suffix,
    is_packed,
)
from ckbc.formats.tables.contents import Contents
from ckbc.formats.tables.edits import Edits, plan_edits
from ckbc.formats.tables.layouts import ROLES, Request
from ckbc.formats.tables.remembered import remember_columns
from ckbc.formats.tables.rows import free_column_name
from ckbc.formats.tables.sheets import Sheet
from ckbc.formats.tables.splitter import Splitter
from ckbc.formats.tables.storage import Storage
from ckbc.formats.tables.vocabulary import PROVENANCE
from ckbc.formats.text.edit import edit_text
from ckbc.formats.workbook.edit import edit_workbook
from ckbc.formats.workbook.package import Package
from ckbc.formats.workbook.storage import WorkbookStorage
from ckbc.formats.writing import check_output_path, check_place, write_table
from ckbc.kb.columns import Column
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import caseless
from ckbc.kb.triples import Triple

log = logging.getLogger(__name__)


def check_merge_output(kb: Path, out: Path, *inputs: Path | None) -> None:
    """Refuse an unwritable output. A merge can keep a format that no other command writes."""
    if format_suffix(kb) in (".nq", ".trig"):
        raise CkbcError(
            f"{kb} has named graphs, and nothing says which one a new triple belongs in. "
            "Run `ckbc convert` on it, and merge into the result."
        )
    check = check_place if format_suffix(out) == format_suffix(kb) else check_output_path
    check(out, kb, *inputs)


def check_log(log_file: Path, out: Path) -> Path:
    """Return the file for a merge's log, unless it is the merge's output or is no table."""
    if log_file.resolve() == out.resolve() or format_suffix(log_file) in RDF_SUFFIXES:
        raise CkbcError(f"The log needs a table of its own, not {log_file}. Try changes.csv.")
    return log_file


def merge_into(
    known: KnowledgeBase,
    asked: Sequence[Change],
    out: Path,
    provenance: bool = False,
    marked: bool = True,
) -> Merged:
    """Apply the changes to a copy of `kb` at `out`, and return what was done and skipped.

    With `provenance`, a column of that name gets the origin of each addition and edit. If it is
    `marked`, a workbook gets colours and a sheet of changes.
    """
    assert known.path
    kb, suffix = known.path, format_suffix(known.path)
    check_merge_output(kb, out)
    for pool in (pa.system_memory_pool(), pa.default_memory_pool()):
        pool.release_unused()  # The room of an emptied table goes to the rows.
    subjects = {caseless(triple.subject) for change in asked for triple in change.triples}
    with scratch_beside(out) as scratch:
        source, result = scratch / f"kb{suffix}", scratch / f"merged{suffix}"
        with (gzip.open if is_packed(kb) else open)(kb, "rb") as stream, source.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        merged, expected = _merge(known, asked, subjects, source, result, provenance, marked)
        after = _read_back(kb, result, subjects, expected)
        if format_suffix(out) == suffix:
            _save_result(result, out)
        else:
            is_sheet = after.layout.wide and format_suffix(out) not in RDF_SUFFIXES
            write_table(
                _sheet(after) if is_sheet else read_rows(result, expected.options).table, out
            )
            log.warning(f"{out.name} is in another format, so it has only the table of {kb.name}.")
    if format_suffix(out) not in RDF_SUFFIXES and (misguessed := _misguessed_columns(after)):
        remember_columns(out, misguessed)
        log.warning(
            f"{out.name}: the cells under {', '.join(map(repr, misguessed))} now suggest another "
            "separator or other marks for a gap. They are read as before until the file is "
            "changed. After that, check them, and give --split or --missing."
        )
    return merged


@dataclass(frozen=True)
class _Expected:
    """How to read a merge's result, and what it must then hold."""

    options: ReadOptions
    columns: Mapping[str, Column]
    triples: set[Triple]
    others: int


def _merge(
    known: KnowledgeBase,
    asked: Sequence[Change],
    subjects: Container[str],
    source: Path,
    result: Path,
    provenance: bool,
    marked: bool,
) -> tuple[Merged, _Expected]:
    """Write the result. The rows are let go on return, to make room for reading it back."""
    assert known.path
    kb, options = known.path, known.options
    contents = _contents(kb, options, known.columns, subjects)
    if provenance and (source.suffix in RDF_SUFFIXES or not contents.layout.header):
        raise CkbcError(
            f"{kb} has no header, so it cannot get a column for provenance. "
            "Record the changes in a file of their own, with --log."
        )
    with ExitStack() as stack:
        storage = Storage(contents)
        if source.suffix in WORKBOOK_SUFFIXES:
            archive = stack.enter_context(zipfile.ZipFile(source))
            storage = WorkbookStorage(contents, Package(archive))
        elif source.suffix in PARQUET_SUFFIXES:
            storage = ParquetStorage(contents, source)
        merged, edits = _plan(storage, asked, provenance)
        if not merged.changes:
            shutil.copyfile(source, result)
        elif source.suffix in RDF_SUFFIXES:
            merged = edit_rdf(str(kb), contents.rows_of, merged, source, result, options.language)
        elif isinstance(storage, WorkbookStorage):
            edit_workbook(storage, edits, merged.changes if marked else [], result)
        elif isinstance(storage, ParquetStorage):
            edit_parquet(edits, source, result)
        else:
            edit_text(contents.grid, edits, source, result, options.encoding)
    triples = set(contents.rows_of) - {change.old for change in merged.changes}
    added = {change.new for change in merged.changes if change.new}
    # In RDF, a subject that was given by another name comes back under its own.
    renamed = {triple for triple in added if caseless(triple.subject) not in subjects}
    triples, others = triples | (added - renamed), contents.others + sum(map(hash, renamed))
    options = _explicit_options(contents, edits, options)
    return merged, _Expected(options, edits.columns, triples, others)


def _plan(storage: Storage, asked: Sequence[Change], provenance: bool) -> tuple[Merged, Edits]:
    """Plan until no change is refused: what one that is refused leaves may decide another."""
    contents, refused = storage.contents, list[tuple[Change, str]]()
    while True:
        subjects = contents.rows_of_subject
        merged, as_asked = resolve_changes(
            asked, contents.rows_of, contents.false, subjects, contents.relations, storage.spelling
        )
        edits = plan_edits(storage, merged.changes, provenance)
        if not edits.refused:
            merged.skipped.extend(refused)
            return merged, edits
        refused += [(as_asked[change], reason) for change, reason in edits.refused.items()]
        dropped = {as_asked[change] for change in edits.refused}
        asked = [change for change in asked if change not in dropped]


def _contents(
    path: Path, options: ReadOptions, columns: Mapping[str, Column], subjects: Container[str]
) -> Contents:
    request = Request.for_kb(options, every_row=True, known_columns=lambda: columns)
    with open_grid(path, options, request.has_header, len(ROLES)) as grid:
        if not grid.sample:
            raise CkbcError(f"{grid.source} has no triples. To write some, use `ckbc convert`.")
        return Contents(grid, request, subjects)


def _explicit_options(contents: Contents, edits: Edits, options: ReadOptions) -> ReadOptions:
    """Spell out the recognised layout in the options: without gaps a sheet looks less wide."""
    layout = contents.layout
    found: dict[str, Any] = {"sheet": contents.grid.sheet or None, "wide": bool(layout.wide)}
    if layout.wide:
        new = (at for at, name in edits.new_columns.items() if name != PROVENANCE)
        places = (layout.columns["subject"], *layout.wide, *new)
        names = dict(enumerate(layout.header)) | edits.new_columns
        counts = Counter(names.values())
        chosen = (names[at] if names[at] and counts[names[at]] == 1 else at + 1 for at in places)
        found["columns"] = tuple(map(str, chosen))
    return options.model_copy(update=found)


def _read_back(kb: Path, result: Path, subjects: Container[str], expected: _Expected) -> Contents:
    if not expected.triples and not expected.others:
        raise CkbcError(
            f"These changes would leave no triple in {kb}. Check that they are its own."
        )
    try:
        after = _contents(result, expected.options, expected.columns, subjects)
        if wrong := expected.triples.symmetric_difference(after.rows_of):
            cause = f"it would differ in {' | '.join(min(wrong))!r}"
        else:
            cause = "" if after.others == expected.others else "other subjects would change"
    except CkbcError as error:
        cause = str(error).replace(str(result), "it").partition(". ")[0]
    if cause:
        raise CkbcError(
            f"The merged {kb.name} would not read back as it should ({cause}), so nothing was "
            "written. Run `ckbc convert` on it, and merge into the result."
        )
    return after


def _misguessed_columns(contents: Contents) -> dict[str, Column]:
    """Return the columns that would be read otherwise if they were guessed from their cells."""
    request, layout, misguessed = contents.reader.request, contents.layout, {}
    if not layout.wide:
        return {}
    sheet = Sheet(contents.grid, request.columns, request.language)
    for at, meant in contents.reader.splitters.items():
        try:
            guess = sheet.column(at, request.split, request.missing)
            guessed, texts = Splitter(guess.separator, guess.missing), set(sheet.texts[at])
            is_same = meant == guessed or all(meant.objects(t) == guessed.objects(t) for t in texts)
        except CkbcError:  # A mark for a gap has become ambiguous.
            is_same = False
        if not is_same:
            misguessed[layout.wide[at]] = layout.kinds[at]
    return misguessed


def _save_result(result: Path, out: Path) -> None:
    with user_output(out) as partial:
        if is_packed(out):
            partial.write_bytes(gzip.compress(result.read_bytes(), mtime=0))
        else:
            result.rename(partial)


def _sheet(contents: Contents) -> pa.Table:
    columns: dict[str, list[str]] = {}
    for at, name in enumerate(contents.layout.header):
        texts = [contents.text(row, at) for row in contents.data]
        if name or any(texts):
            unnamed = "subject" if at == contents.layout.columns["subject"] else "notes"
            columns[free_column_name(str(name or unnamed), list(columns))] = texts
    return pa.table(columns)
