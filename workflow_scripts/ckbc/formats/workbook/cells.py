"""The XML of a sheet's rows and cells."""

import re
from collections.abc import Iterator
from copy import deepcopy
from datetime import datetime, time, timedelta
from difflib import SequenceMatcher
from itertools import groupby

from xlsxwriter.utility import xl_cell_to_rowcol

from ckbc.formats.tables.cells import Dated, Truth, Typed
from ckbc.formats.workbook.package import Element, child

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def rows_in(sheet: Element) -> dict[int, Element]:
    """Return a sheet's rows by their numbers, which may be left unsaid."""
    rows, number = {}, 0
    for row in sheet.find("{*}sheetData").iterchildren("{*}row"):
        number = int(row.get("r", number + 1))
        rows[number] = row
    return rows


def cells_in(row: Element) -> dict[int, Element]:
    """Return a row's cells by their columns, counted from 0."""
    cells, at = {}, -1
    for cell in row.iterchildren("{*}c"):
        at = xl_cell_to_rowcol(cell.get("r"))[1] if cell.get("r") else at + 1
        cells[at] = cell
    return cells


def span(reference: str) -> tuple[range, range]:
    """Return the numbers of a range's rows, and its columns."""
    first, _, last = reference.partition(":")
    (top, left), (bottom, right) = xl_cell_to_rowcol(first), xl_cell_to_rowcol(last or first)
    return range(top + 1, bottom + 2), range(left, right + 1)


def set_value(cell: Element, value: str, runs: list[Element], from_1904: bool = False) -> None:
    """Write a value by its type. `runs` are the pieces of the rich text that the cell had."""
    cell[:] = []
    cell.attrib.pop("t", None)
    if isinstance(value, Truth | bool):
        cell.set("t", "b")
        child(cell, "v").text = "1" if str(value).lower() == "true" else "0"
    elif isinstance(value, Typed):
        child(cell, "v").text = str(value.value)
    elif isinstance(value, Dated):
        child(cell, "v").text = repr(_days(value, from_1904)).removesuffix(".0")
    elif value:
        cell.set("t", "inlineStr")
        text = child(cell, "is")
        if not runs:
            _set_text(text, value)
            return
        fonts = zip(value, _fonts(value, runs), strict=True)
        for font, letters in groupby(fonts, key=lambda pair: pair[1]):
            run = child(text, "r")
            run.extend([] if font is None else [deepcopy(font)])
            _set_text(run, "".join(letter for letter, _ in letters))


def _set_text(parent: Element, text: str) -> None:
    inner = child(parent, "t")
    inner.text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text)
    inner.set(_SPACE, "preserve")


def _fonts(text: str, runs: list[Element]) -> Iterator[Element | None]:
    """Yield the font of each character: the one that it had, or None for the cell's own."""
    pieces = [(run.findtext("{*}t", ""), run.find("{*}rPr")) for run in runs]
    old = "".join(piece for piece, _ in pieces)
    fonts = [font for piece, font in pieces for _ in piece]
    for step, start, end, new_start, new_end in SequenceMatcher(None, old, text).get_opcodes():
        if step == "equal":
            yield from fonts[start:end]
        else:
            yield from [fonts[start] if step == "replace" else None] * (new_end - new_start)


def _days(moment: str, from_1904: bool) -> float:
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
    if "-" in moment:
        return (datetime.fromisoformat(moment) - epoch) / timedelta(days=1)
    return (datetime.combine(epoch, time.fromisoformat(moment)) - epoch) / timedelta(days=1)
