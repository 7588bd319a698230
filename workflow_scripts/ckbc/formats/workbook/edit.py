"""Edits of one sheet of a workbook, made in its XML. The other parts are copied as they are.

Libraries that load and save a whole workbook drop what they do not know, such as shapes, and the
saved results of formulas, which are what `reading` takes for a formula's cell.
"""

import logging
import re
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from pathlib import Path

from lxml import etree
from xlsxwriter.utility import xl_col_to_name

from ckbc.formats.changes import Change
from ckbc.formats.tables.cells import Dated, Typed
from ckbc.formats.tables.edits import Cells, Edits
from ckbc.formats.workbook.cells import cells_in, set_value, span
from ckbc.formats.workbook.changes_sheet import list_changes
from ckbc.formats.workbook.package import Element, child
from ckbc.formats.workbook.ranges import FORMULA_TAGS, Moves
from ckbc.formats.workbook.storage import WorkbookStorage

log = logging.getLogger(__name__)

ROW_REFERENCE = r"\$?(?:[A-Z]{1,3}\$?\d|\d+:)"
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def edit_workbook(
    storage: WorkbookStorage, edits: Edits, listed: Sequence[Change], out: Path
) -> None:
    """Write the edited workbook. With `listed` changes, it gets colours and a sheet of them."""
    package, name = storage.package, storage.contents.grid.sheet
    sheet = _Sheet(storage, edits, coloured=bool(listed))
    mention = r"(?<!\w)" + re.escape(name.replace("'", "''")) + "'?!" + ROW_REFERENCE
    inserted = len(edits.appended) if storage.has_totals else 0
    referring = package.mentioning(mention) if edits.deleted or inserted else []
    stay = bool(edits.deleted) and (bool(referring) or sheet.is_tied_to_rows())
    moves = Moves(name, edits, [] if stay else sorted(edits.deleted), inserted)

    sheet.write_cells()
    new_rows = sheet.new_rows()
    sheet.forget_totals()
    if stay:
        sheet.empty_rows()
    else:
        sheet.pass_merged_cells_down()
    if inserted:
        sheet.move_formulas(moves)
        for part in set(referring) - {storage.part}:
            for formula in package.tree(part).iter(*FORMULA_TAGS):
                moves.move_references(formula, "formula")
        for kind in ("comments", "threadedComment"):
            for part in package.related(storage.part, kind).values():
                moves.move_ranges(package.tree(part))
        package.drop("calcChain")  # It lists the formulas' cells, and is made again.
    sheet.arrange(moves, new_rows)
    for root in (storage.root, *storage.tables):
        moves.move_ranges(root)
    for defined in package.book.iter("{*}definedName"):
        moves.move_references(defined, "definedName")
    for table in storage.tables:
        _name_table_columns(table, edits)
    _recalculate_on_opening(package.book)
    if listed:
        list_changes(package, storage.styles, name, listed)
    package.save(out)


class _Sheet:
    def __init__(self, storage: WorkbookStorage, edits: Edits, coloured: bool) -> None:
        self.storage, self.edits, self.coloured = storage, edits, coloured
        self.root, self.rows, self.styles = storage.root, storage.rows, storage.styles
        self.contents = storage.contents
        self.cell_tag = self.root.tag.removesuffix("worksheet") + "c"
        for outdated in self.root.findall("{*}dimension"):
            self.root.remove(outdated)

    def write_cells(self) -> None:
        relation_at = self.contents.layout.columns.get("relation")
        for row in self.edits.rows:
            if cells := self.edits.cells.get(row.number):
                relation = "" if relation_at is None else self.contents.text(row, relation_at)
                self._write(self.rows[row.number], cells, {}, relation.strip())

    def new_rows(self) -> list[Element]:
        """Make the new rows, in the styles of the last. Empty rows that are there are used."""
        model, rows = self.rows[self.edits.last.number], []
        styles = {
            at: self.styles.uncoloured(cell.get("s"))
            for at, cell in cells_in(model).items()
            if cell.get("s")
        }
        look = {key: model.get(key) for key in ("s", "customFormat") if model.get(key)}
        for number, cells in enumerate(self.edits.appended, self.edits.last.number + 1):
            is_there = number in self.rows and not self.storage.has_totals
            rows.append(self.rows.pop(number) if is_there else etree.Element(model.tag, look))
            self._write(rows[-1], cells, styles, "")
        return rows

    def arrange(self, moves: Moves, new_rows: list[Element]) -> None:
        """Put the rows in their places, and number them and their cells."""
        gone, first = set(moves.deleted), self.edits.last.number + 1 - len(moves.deleted)
        rows = {moves.row(number): row for number, row in self.rows.items() if number not in gone}
        rows.update(enumerate(new_rows, first))
        data = self.root.find("{*}sheetData")
        data[:] = [rows[number] for number in sorted(rows)]
        for number, row in rows.items():
            if row.get("r") != str(number):
                row.set("r", str(number))
                for at, cell in cells_in(row).items():
                    cell.set("r", f"{xl_col_to_name(at)}{number}")

    def _write(
        self, row: Element, values: Cells, styles: dict[int, str | None], relation: str
    ) -> None:
        """Write a row. Cells keep their style; new ones take it from `styles`, row or column."""
        relation = values.get(self.contents.layout.columns.get("relation", -1), relation)
        cells = cells_in(row)
        for at in sorted({*values, *styles} - set(cells)):
            beside = cells.get(at - 1) if at in self.edits.new_columns else None
            style = styles.get(at) or row.get("s") or self._column_style(at)
            style = style if beside is None else self.styles.uncoloured(beside.get("s"))
            if at in values and (
                beside is not None or at == self.contents.layout.columns.get("object")
            ):
                style = self.styles.with_format(style, "0")  # That was another relation's.
            cells[at] = etree.Element(self.cell_tag, {"s": style} if style else {})
        for at, value in values.items():
            style = self._in_format(cells[at].get("s"), at, relation, value)
            if style := self.styles.coloured(style) if self.coloured and value else style:
                cells[at].set("s", style)
            set_value(cells[at], value, self._runs(cells[at]), self.storage.from_1904)
        self._set_cells(row, cells)

    def _set_cells(self, row: Element, cells: dict[int, Element]) -> None:
        for at, cell in cells.items():
            cell.set("r", f"{xl_col_to_name(at)}1")
        row[:] = [cells[at] for at in sorted(cells)]
        for outdated in ("r", "spans"):  # `arrange` numbers the row and its cells.
            row.attrib.pop(outdated, None)

    def _in_format(self, style: str | None, at: int, relation: str, value: str) -> str | None:
        """Give a number or a date the format of its column, unless its cell has one that suits."""
        if not isinstance(value, Typed | Dated):
            return style
        usual = self.storage.usual_format(at, relation, type(value))
        own, wanted = map(self.styles.shows, (self.styles.number_format(style), usual))
        suits = own == wanted != "" or (own, wanted, type(value)) == ("number", "", Typed)
        return style if suits else self.styles.with_format(style, usual)

    def _column_style(self, at: int) -> str | None:
        for columns in self._columns:
            if int(columns.get("min")) <= at + 1 <= int(columns.get("max")):
                return columns.get("style")
        return None

    @cached_property
    def _columns(self) -> list[Element]:
        return self.root.findall("{*}cols/{*}col")

    def _runs(self, cell: Element) -> list[Element]:
        """Return the pieces of a cell's rich text. Plain text has none."""
        if cell.get("t") == "s" and cell.findtext("{*}v"):
            return self._shared_texts[int(cell.findtext("{*}v"))].findall("{*}r")
        return cell.findall("{*}is/{*}r")

    @cached_property
    def _shared_texts(self) -> list[Element]:
        package = self.storage.package
        parts = package.related(package.book_name, "sharedStrings").values()
        return [text for part in parts for text in package.read(part).iterfind("{*}si")]

    def forget_totals(self) -> None:
        """Drop the saved results of the formulas around the facts, or LibreOffice shows those."""
        read = {row.number for row in self.edits.rows} - self.contents.total_rows()
        for number in self.rows.keys() - read:
            for result in self.rows[number].findall("{*}c/{*}v"):
                if result.getparent().find("{*}f") is not None:
                    result.getparent().attrib.pop("t", None)
                    result.getparent().remove(result)

    def move_formulas(self, moves: Moves) -> None:
        """Make the sheet's formulas follow the rows that move. Totals take in the new rows."""
        below = (row for number, row in self.rows.items() if number > self.edits.last.number)
        totals = {formula for row in below for formula in row.iter("{*}f")}
        for formula in self.root.iter(*FORMULA_TAGS):
            moves.move_references(formula, "total" if formula in totals else "formula", True)

    def is_tied_to_rows(self) -> bool:
        """Return whether a shift would leave a formula, comment or picture at the wrong row."""
        drawn = any(self.root.find(tag) is not None for tag in ("{*}drawing", "{*}legacyDrawing"))
        return drawn or any(
            formula.getparent().tag.endswith("}c") or re.search(ROW_REFERENCE, formula.text or "")
            for formula in self.root.iter(*FORMULA_TAGS)
        )

    def _successors(self) -> dict[tuple[int, int], int]:
        """Return, for each merged cell that begins in a removed row, its first row that stays."""
        deleted = self.edits.deleted
        return {
            (rows[0], columns[0]): successor
            for rows, columns in self.storage.merges
            if rows[0] in deleted and (successor := next((n for n in rows if n not in deleted), 0))
        }

    def pass_merged_cells_down(self) -> None:
        for (number, at), successor in self._successors().items():
            if successor in self.rows and (cell := cells_in(self.rows[number]).get(at)) is not None:
                self._set_cells(
                    self.rows[successor], cells_in(self.rows[successor]) | {at: deepcopy(cell)}
                )

    def empty_rows(self) -> None:
        shared = self._successors()
        for number in self.edits.deleted:
            # A formula may be shared with the rows below, and is listed in another part.
            for at, cell in cells_in(self.rows[number]).items():
                if cell.find("{*}f") is None and not cell.get("vm") and (number, at) not in shared:
                    set_value(cell, "", [])
        log.warning(
            f"{self.contents.grid.source}: formulas, comments or drawings refer to its rows, so "
            "the removed ones were emptied, and not closed up: "
            f"{', '.join(map(str, sorted(self.edits.deleted)))}."
        )


def _name_table_columns(table: Element, edits: Edits) -> None:
    """Add the new columns that a table grew by to its list of columns."""
    columns = table.find("{*}tableColumns")
    for at in span(table.get("ref"))[1][len(columns) :]:
        key = str(max(int(column.get("id")) for column in columns) + 1)
        child(columns, "tableColumn", id=key, name=edits.new_columns[at])
        columns.set("count", str(len(columns)))


def _recalculate_on_opening(book: Element) -> None:
    if book.find("{*}calcPr") is None:
        *_, before = (part for part in book if etree.QName(part).localname in _BEFORE_CALCULATION)
        before.addnext(child(book, "calcPr"))
    book.find("{*}calcPr").set("fullCalcOnLoad", "1")
