"""Grids from xlsx workbooks."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, time
from math import isfinite
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError, suggest
from ckbc.formats.tables.cells import Dated, Truth, Typed
from ckbc.formats.tables.grid import Grid, HeaderTest, Row, option
from ckbc.formats.tables.limits import MAX_WHOLE_BYTES, check_size
from ckbc.formats.tables.wide_detection import wide_fit

CHANGES_SHEET = "ckbc changes"
"""Where a merge lists what it did. It is known by its header too, in case it is renamed."""
CHANGES_HEADER = (
    "change",
    "subject",
    "relation",
    "object",
    "confidence",
    "origin",
    "before",
    "in sheet",
    "evidence",
)
SHARED_STRINGS = "xl/sharedStrings.xml"
SHARED_CELL = re.compile(rb't="s"[^<>]{0,99}>\s*<(?:\w+:)?v>(\d{1,9})<')


def workbook_grid(
    source: str, path: Path | IO[bytes], size: int, options: ReadOptions, has_header: HeaderTest
) -> Grid:
    """Read the named sheet, else the only one that is filled, else the only one with a header."""
    sheet = options.sheet
    _check_archive(source, path, size)
    if not isinstance(path, Path):
        path.seek(0)
    try:
        with CalamineWorkbook.from_object(path) as workbook:
            if sheet is not None and sheet not in workbook.sheet_names:
                raise CkbcError(
                    f"{source} has no sheet {sheet!r}. {suggest(sheet, workbook.sheet_names)}"
                )
            grids = {
                name: _sheet_grid(f"{source}, sheet {name!r}", workbook.get_sheet_by_name(name))
                for name in (workbook.sheet_names if sheet is None else [sheet])
            }
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise CkbcError(
                f"{source} has a sheet that spans more than 100 million cells, the limit. "
                "Delete the stray cells far from the table."
            ) from None
        raise zipfile.BadZipFile(error) from error
    filled = [name for name, grid in grids.items() if grid.sample]
    if sheet is None:
        filled = [name for name in filled if not _lists_changes(name, grids[name])]
    candidates = [name for name in filled if has_header(grids[name].sample)]
    if not candidates:
        # Unless a wide sheet is asked for, only an unmistakable one stands out.
        fits = {name: wide_fit(grids[name], options.wide) for name in filled}
        candidates = [name for name in filled if fits[name] == max(fits.values())]
    if len(candidates) > 1:
        raise CkbcError(
            f"{source} has several sheets that could be meant: {', '.join(map(repr, candidates))}. "
            f"Name one with {option('sheet')}."
        )
    if not candidates:
        return Grid.of(source, "row", [])
    [chosen] = candidates
    others = [name for name in filled if name != chosen]
    return replace(grids[chosen], sheet=chosen, other_sheets=others)


def _lists_changes(name: str, grid: Grid) -> bool:
    header = tuple(grid.sample[0].cells[: len(CHANGES_HEADER)])
    return name == CHANGES_SHEET or header == CHANGES_HEADER


def _check_archive(source: str, path: Path | IO[bytes], packed: int) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_size(source, unpacked, packed, MAX_WHOLE_BYTES)
        # A member that is larger than it claims fails its checksum too.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"wrong checksum of {damaged}")
        for size in _shared_text_sizes(archive):
            unpacked += size
            check_size(source, unpacked, packed, MAX_WHOLE_BYTES)


def _shared_text_sizes(archive: zipfile.ZipFile) -> Iterator[int]:
    """Estimate the shared text in each block of the sheets: stored once, but read for each cell."""
    if SHARED_STRINGS not in archive.namelist():
        return
    lengths = dict(enumerate(map(len, re.split(rb"</(?:\w+:)?si>", archive.read(SHARED_STRINGS)))))
    for name in archive.namelist():
        with archive.open(name) as member:
            while block := member.read(2**20):
                yield sum(lengths.get(int(index), 0) for index in SHARED_CELL.findall(block))


def _sheet_grid(source: str, sheet: CalamineSheet) -> Grid:
    under_merge: set[tuple[int, int]] = set()
    return replace(Grid.of(source, "row", _rows(sheet, under_merge)), under_merge=under_merge)


def _rows(sheet: CalamineSheet, under_merge: set[tuple[int, int]]) -> Iterator[Row]:
    """Yield the rows. A merged cell's text fills those below it, which join `under_merge`."""
    if sheet.start is None:
        return
    merges: dict[int, dict[int, int]] = {}  # By first row and column, the last row.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merges.setdefault(top + 1, {})[column] = bottom + 1
    margin = [""] * sheet.start[1]  # iter_rows keeps the empty rows on top, but not columns.
    above: dict[int, tuple[int, str]] = {}
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = [*margin, *map(_shown, values)]
        above = {at: merge for at, merge in above.items() if merge[0] >= number}
        for at, (_, text) in above.items():
            cells[at] = text
            under_merge.add((number, at))
        for at, last in merges.get(number, {}).items():
            if at < len(cells):
                above[at] = last, cells[at]
        yield Row(number, cells)


def _shown(cell: Any) -> str:
    """Return a typed cell's text as a spreadsheet shows it by default."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return Truth(str(cell).upper())
    if isinstance(cell, float | int) and isfinite(cell):
        return Typed(repr(cell).removesuffix(".0"))
    return Dated(cell) if isinstance(cell, date | time) else str(cell)
