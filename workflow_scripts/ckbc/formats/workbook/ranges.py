"""Where a sheet's ranges, and the references to them, lie after rows have come or gone."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from lxml import etree
from xlsxwriter.utility import xl_col_to_name

from ckbc.formats.tables.edits import Edits
from ckbc.formats.workbook.package import Element
from ckbc.formats.workbook.write import XLSX_ROWS

RANGE = re.compile(r"(\$?)([A-Z]{1,3})(\$?)(\d+)(?::(\$?)([A-Z]{1,3})(\$?)(\d+))?")
# Texts and tables' column names are matched only to be passed over.
_REFERENCE = re.compile(
    r"""  "[^"]*" | \[[^\[\]]*\](?![\w']+!)
    | (?<![\w.$]) (?:(?P<sheet> '(?:[^']|'')+' | (?:\[\d+\])?[\w.]+ )!)?
    """
    rf"(?P<range>{RANGE.pattern}) (?![\w(!])",
    re.VERBOSE,
)
# Ranges that belong to the whole table, and so grow with it.
GROWING_RIGHT = {"table", "autoFilter"}
GROWING_DOWN = GROWING_RIGHT | {"conditionalFormatting", "dataValidation", "definedName", "sqref"}
FORMULA_TAGS = ("{*}f", "{*}formula", "{*}formula1", "{*}formula2")


@dataclass(frozen=True)
class Moves:
    sheet: str
    edits: Edits
    deleted: list[int]
    """The rows that are closed up, in order."""
    inserted: int
    """By how many rows the totals move down."""

    def row(self, number: int) -> int:
        """Return a row's new number."""
        pushed = self.inserted if number > self.edits.last.number else 0
        return min(number + pushed - bisect_left(self.deleted, number), XLSX_ROWS)

    def move_ranges(self, root: Element) -> None:
        """Move the ranges of filters, tables, merges, links, conditional formats, validations."""
        for element in root.xpath("descendant-or-self::*[@ref or @sqref or local-name()='sqref']"):
            kind = etree.QName(element).localname
            key = "ref" if element.get("ref") else "sqref"
            if kind == "selection":
                continue
            ranges = (element.text if kind == "sqref" else element.get(key)).split()
            moved = " ".join(filter(None, (self._moved(one, kind) for one in ranges)))
            if kind == "sqref":
                element.text = moved or element.text
            elif moved:
                element.set(key, moved)
            else:
                _drop(element)
        for merges in root.iterfind("{*}mergeCells[@count]"):
            merges.set("count", str(len(merges)))

    def move_references(self, formula: Element, kind: str, is_on_sheet: bool = False) -> None:
        """Make a formula refer to the same cells. Of the kind "total", it takes in the new rows."""

        def moved(found: re.Match[str]) -> str:
            named = (found["sheet"] or "").removeprefix("'").removesuffix("'").replace("''", "'")
            if not found["range"] or not (named == self.sheet if named else is_on_sheet):
                return found[0]
            return found[0].removesuffix(found["range"]) + (
                self._moved(found["range"], kind) or "#REF!"
            )

        formula.text = formula.text and _REFERENCE.sub(moved, formula.text)

    def _moved(self, reference: str, kind: str) -> str:
        """Return where a range lies after the edits, or "" if nothing is left of it."""
        if not (found := RANGE.fullmatch(reference)):
            return reference
        fixed, left, fixed_row, first = found.group(1, 2, 3, 4)
        right, top, bottom = found[6] or left, int(first), int(found[8] or first)
        last, new = self.edits.last.number, self.edits.new_columns
        is_beside = new and right == xl_col_to_name(min(new) - 1)
        if kind in GROWING_RIGHT and is_beside and top == self.edits.rows[0].number:
            right = xl_col_to_name(max(new))
        if bottom == last and (kind == "total" or (kind in GROWING_DOWN and top < bottom)):
            bottom += len(self.edits.appended)
        elif bottom > last:
            bottom = min(bottom + self.inserted, XLSX_ROWS)
        top = self.row(top)
        bottom -= bisect_right(self.deleted, bottom) if bottom < XLSX_ROWS else 0
        if kind == "table":  # It must have a row below its header.
            bottom = max(bottom, top + 1)
        if bottom < top or (kind == "mergeCell" and (left, top) == (right, bottom)):
            return ""
        start = f"{fixed}{left}{fixed_row}{top}"
        return f"{start}:{found[5]}{right}{found[7]}{bottom}" if found[8] else start


def _drop(element: Element) -> None:
    """Remove an element, and its parent if that is then empty."""
    parent = element.getparent()
    parent.remove(element)
    if parent.get("count") and not parent.tag.endswith("}mergeCells"):  # Those are counted once.
        parent.set("count", str(len(parent)))
    if next(iter(parent), None) is None and parent.getparent() is not None:
        parent.getparent().remove(parent)
