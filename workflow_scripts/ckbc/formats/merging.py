"""Apply changes to a copy of a knowledge base's file, in its own layout; see docs/merge.md.

`changes` decides what is left to do, and `edits` in which rows and cells. A module for each format
then edits the file itself, so that all else in it stays. The result is read back before it counts.
"""

import filecmp
import gzip
import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.files import atomic
from ckbc.formats.changes import Change, Merged, left_to_do
from ckbc.formats.parquet.edit import edit_parquet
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
from ckbc.formats.tables.edits import Contents, Edits, plan_edits
from ckbc.formats.tables.layouts import ROLES, Request
from ckbc.formats.tables.rows import free_column_name
from ckbc.formats.tables.vocabulary import PROVENANCE
from ckbc.formats.text.edit import edit_text
from ckbc.formats.workbook.edit import edit_workbook
from ckbc.formats.writing import check_output_path, check_place, keep_copy, write_table
from ckbc.kb.knowledge_base import KnowledgeBase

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

    With `provenance`, a column of that name gets the origin of each addition and edit.
    """
    assert known.path
    kb, options = known.path, known.options
    check_merge_output(kb, out)
    contents, suffix = _contents(kb, options), format_suffix(kb)
    if provenance and (suffix in RDF_SUFFIXES or not contents.layout.header):
        raise CkbcError(
            f"{kb} has no header, so it cannot get a column for provenance. "
            "Record the changes in a file of their own, with --log."
        )
    subjects = map(contents.subject, contents.data)
    relations = [*contents.layout.wide.values(), *(triple.relation for triple in contents.rows_of)]
    merged = left_to_do(asked, contents.rows_of, contents.false, subjects, relations)
    edits = plan_edits(contents, merged.changes, provenance)
    with TemporaryDirectory() as scratch:
        source, result = Path(scratch, f"kb{suffix}"), Path(scratch, f"merged{suffix}")
        with (gzip.open if is_packed(kb) else open)(kb, "rb") as stream, source.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        if merged.changes and suffix in RDF_SUFFIXES:
            merged = edit_rdf(str(kb), contents.rows_of, merged, source, result, options.language)
        elif merged.changes:
            _edit(contents, edits, source, result, options.encoding)
        else:
            source.rename(result)
        options = _explicit_options(contents, edits, options)
        after = _read_back(kb, result, options, contents, merged)
        if format_suffix(out) == suffix:
            _save_result(result, out)
        else:
            is_sheet = after.layout.wide and format_suffix(out) not in RDF_SUFFIXES
            write_table(_sheet(after) if is_sheet else read_rows(result, options).table, out)
            log.warning(f"{out.name} is in another format, so it has only the table of {kb.name}.")
    return merged


def _contents(path: Path, options: ReadOptions) -> Contents:
    request = Request.for_kb(options, every_row=True)
    with open_grid(path, options, request.has_header, len(ROLES)) as grid:
        if not grid.sample:
            raise CkbcError(f"{grid.source} has no triples. To write some, use `ckbc convert`.")
        return Contents(grid, request)


def _edit(contents: Contents, edits: Edits, source: Path, out: Path, encoding: str | None) -> None:
    grid = contents.grid
    if source.suffix in WORKBOOK_SUFFIXES:
        edit_workbook(grid, edits, source, out)
    elif source.suffix in PARQUET_SUFFIXES:
        edit_parquet(grid.source, edits, source, out)
    else:
        edit_text(grid, edits, source, out, encoding)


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


def _read_back(
    kb: Path, result: Path, options: ReadOptions, before: Contents, merged: Merged
) -> Contents:
    expected = set(before.rows_of) - {old for old, *_ in merged.changes}
    expected |= {new for _, new, *_ in merged.changes if new}
    if not expected:
        raise CkbcError(
            f"These changes would leave no triple in {kb}. Check that they are its own."
        )
    try:
        after = _contents(result, options)
        wrong = expected.symmetric_difference(after.rows_of)
        cause = f"it would differ in {' | '.join(min(wrong))!r}" if wrong else ""
    except CkbcError as error:
        cause = str(error).replace(str(result), "it").partition(". ")[0]
    if cause:
        raise CkbcError(
            f"The merged {kb.name} would not read back as it should ({cause}), so nothing was "
            "written. Run `ckbc convert` on it, and merge into the result."
        )
    return after


def _save_result(result: Path, out: Path) -> None:
    """Copy the result to `out`. Keep an earlier file that differs, as it may have been edited."""
    with atomic(out) as partial:
        content = result.read_bytes()
        partial.write_bytes(gzip.compress(content, mtime=0) if is_packed(out) else content)
        if out.is_file() and out.stat().st_size and not filecmp.cmp(partial, out, shallow=False):
            log.warning(f"The earlier {out} is kept as {keep_copy(out)}.")


def _sheet(contents: Contents) -> pa.Table:
    columns: dict[str, list[str]] = {}
    for at, name in enumerate(contents.layout.header):
        texts = [contents.text(row, at) for row in contents.data]
        if name or any(texts):
            unnamed = "subject" if at == contents.layout.columns["subject"] else "notes"
            columns[free_column_name(str(name or unnamed), list(columns))] = texts
    return pa.table(columns)
