"""Edits of one sheet of a workbook, made in its XML. The other parts are copied as they are.

Libraries that load and save a whole workbook drop what they do not know, such as shapes, and the
saved results of formulas, which are what `reading` takes for a formula's cell.
"""

import logging
import posixpath
import re
import zipfile
from bisect import bisect_left, bisect_right
from copy import deepcopy
from html import unescape
from pathlib import Path
from typing import Any

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from ckbc.errors import CkbcError
from ckbc.formats.tables.cells import Typed
from ckbc.formats.tables.edits import Cells, Edits
from ckbc.formats.tables.grid import Grid
from ckbc.formats.workbook.write import XLSX_ROWS, xlsx_fault

log = logging.getLogger(__name__)

Element = Any
RANGE = re.compile(r"(\$?)([A-Z]{1,3})(\$?)(\d+)(?::(\$?)([A-Z]{1,3})(\$?)(\d+))?")
ROW_REFERENCE = r"\$?(?:[A-Z]{1,3}\$?\d|\d+:)"
# Ranges that belong to the whole table, and so grow with it.
GROWING_RIGHT = {"table", "autoFilter"}
GROWING_DOWN = GROWING_RIGHT | {"conditionalFormatting", "dataValidation", "definedName", "sqref"}
FORMULA_TAGS = ("{*}f", "{*}formula", "{*}formula1", "{*}formula2")


def edit_workbook(grid: Grid, edits: Edits, source: Path, out: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        package = _Package(archive)
        [book_name] = package.related("", "officeDocument").values()
        book = package.tree(book_name)
        [entry] = (tab for tab in book.iter("{*}sheet") if tab.get("name") == grid.sheet)
        [key] = (value for name, value in entry.items() if name.endswith("}id"))
        part = package.related(book_name, "worksheet")[key]
        sheet = _Sheet(grid.source, package.tree(part), edits)
        tables = [package.tree(name) for name in package.related(part, "table").values()]

        if edits.appended and any(int(table.get("totalsRowCount", 0)) for table in tables):
            raise CkbcError(
                f"{grid.source} has a table that ends in a total row, below which no row can be "
                "added. Turn that row off, and merge again."
            )
        sheet.write_cells()
        mention = r"(?<!\w)" + re.escape(grid.sheet.replace("'", "''")) + "'?!"
        referred_to = edits.deleted and package.has(mention + ROW_REFERENCE, but_in=book_name)
        if referred_to or (edits.deleted and sheet.is_tied_to_rows()):
            sheet.empty_rows()
        else:
            sheet.delete_rows()
        for root in (sheet.root, *tables):
            sheet.move_ranges(root)
        for name in book.iter("{*}definedName"):
            name.text = re.sub(
                rf"({mention})([$A-Z\d:]+)",
                lambda found: found[1] + (sheet.moved(found[2], "definedName") or "#REF!"),
                name.text or "",
            )
        for table in tables:
            sheet.name_table_columns(table)
        for calculation in book.iter("{*}calcPr"):  # A count of the rows is out of date now.
            calculation.set("fullCalcOnLoad", "1")
        package.save(out)


class _Package:
    """A workbook's archive. The parts that `tree` gave out are saved as they then are."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._trees: dict[str, Element] = {}

    def _parse(self, name: str) -> Element:
        return etree.fromstring(self._archive.read(name), etree.XMLParser(resolve_entities=False))

    def tree(self, name: str) -> Element:
        return self._trees.setdefault(name, self._parse(name))

    def related(self, part: str, kind: str) -> dict[str, str]:
        """Return the names of the parts of one kind that a part links to, by the link's id."""
        folder, name = posixpath.split(part)
        links = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip(
                "/"
            )
            for link in (self._parse(links) if links in self._archive.namelist() else ())
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def has(self, pattern: str, but_in: str) -> bool:
        """Return whether the pattern matches the text of any XML part other than `but_in`."""
        names = (
            part for part in self._archive.namelist() if part.endswith(".xml") and part != but_in
        )
        texts = (self._archive.read(name).decode(errors="replace") for name in names)
        return any(re.search(pattern, unescape(text)) for text in texts)

    def save(self, out: Path) -> None:
        with zipfile.ZipFile(out, "w") as copy:
            for member in self._archive.infolist():
                if (tree := self._trees.get(member.filename)) is None:
                    content = self._archive.read(member)
                else:
                    content = etree.tostring(tree, encoding="UTF-8", standalone=True)
                copy.writestr(deepcopy(member), content)


class _Sheet:
    def __init__(self, source: str, root: Element, edits: Edits) -> None:
        self.source, self.root, self.edits = source, root, edits
        self.namespace = root.tag.removesuffix("worksheet")
        self.data = root.find("{*}sheetData")
        self.last = edits.rows[-1].number
        self.deleted: list[int] = []
        self.rows: dict[int, Element] = {}
        number = 0
        for row in self.data.iterchildren("{*}row"):  # Their numbers may be left unsaid.
            number = int(row.get("r", number + 1))
            self.rows[number] = row
        self.merged = [merge.get("ref") for merge in root.iter("{*}mergeCell")]
        for outdated in root.findall("{*}dimension"):
            root.remove(outdated)

    def write_cells(self) -> None:
        if self.last + len(self.edits.appended) > XLSX_ROWS:
            raise CkbcError(
                f"{self.source} would have more rows than a sheet holds. Keep it as CSV."
            )
        model = self.rows[self.last]
        styles = {at: cell.get("s") for at, cell in self._cells(model).items() if cell.get("s")}
        for number, cells in enumerate(self.edits.appended, self.last + 1):
            if number not in self.rows:
                look = {key: model.get(key) for key in ("s", "customFormat") if model.get(key)}
                self.rows[number] = etree.Element(model.tag, look)
            self._write(number, cells, styles)
        for number, cells in self.edits.cells.items():
            self._write(number, cells, {})
        self._renumber()

    def _renumber(self) -> None:
        self.data[:] = [self.rows[number] for number in sorted(self.rows)]
        for number, row in self.rows.items():
            number -= bisect_left(self.deleted, number)
            row.set("r", str(number))
            row.attrib.pop("spans", None)
            for at, cell in self._cells(row).items():
                cell.set("r", f"{xl_col_to_name(at)}{number}")

    def _cells(self, row: Element) -> dict[int, Element]:
        cells, at = {}, -1
        for cell in row.iterchildren("{*}c"):
            at = xl_cell_to_rowcol(cell.get("r"))[1] if cell.get("r") else at + 1
            cells[at] = cell
        return cells

    def _write(self, number: int, values: Cells, styles: dict[int, str]) -> None:
        """Write a row. Cells keep their style; new ones take it from `styles`, row or column."""
        row = self.rows[number]
        cells = self._cells(row)
        for at in sorted({*values, *styles} - set(cells)):
            beside = cells.get(at - 1) if at in self.edits.new_columns else None
            style = styles.get(at) or row.get("s") or self._column_style(at)
            style = style if beside is None else beside.get("s")
            cells[at] = etree.Element(f"{self.namespace}c", {"s": style} if style else {})
        for at, cell in cells.items():
            cell.set("r", f"{xl_col_to_name(at)}{number}")
            if at in values:
                self._check(cell, number, at, values[at])
                self._set(cell, values[at])
        row[:] = [cells[at] for at in sorted(cells)]

    def _column_style(self, at: int) -> str | None:
        for columns in self.root.iterfind("{*}cols/{*}col"):
            if int(columns.get("min")) <= at + 1 <= int(columns.get("max")):
                return columns.get("style")
        return None

    def _check(self, cell: Element, number: int, at: int, text: str) -> None:
        def hides(reference: str) -> bool:
            first, _, last = reference.partition(":")
            (top, left), (bottom, right) = (
                xl_cell_to_rowcol(first),
                xl_cell_to_rowcol(last or first),
            )
            return top < number <= bottom + 1 and left <= at <= right and cell.get("r") != first

        if cell.find("{*}f") is not None:
            problem = "holds a formula. Put its value in its place"
        elif any(map(hides, self.merged)):
            problem = "is hidden in a merged cell. Unmerge it"
        elif fault := xlsx_fault(text):
            problem = f"would get {fault}. Keep the knowledge base as CSV"
        else:
            return
        raise CkbcError(
            f"{self.source}: cell {cell.get('r')} is to change, but {problem}, and merge again."
        )

    def _set(self, cell: Element, text: str) -> None:
        cell[:] = []
        cell.attrib.pop("t", None)
        if isinstance(text, Typed):
            if isinstance(value := text.value, bool):
                cell.set("t", "b")
            etree.SubElement(cell, f"{self.namespace}v").text = str(+value)
        elif text:
            cell.set("t", "inlineStr")
            inner = etree.SubElement(
                etree.SubElement(cell, f"{self.namespace}is"), f"{self.namespace}t"
            )
            inner.text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text)

    def is_tied_to_rows(self) -> bool:
        """Return whether a shift would leave a formula, comment or picture at the wrong row."""
        drawn = any(self.root.find(tag) is not None for tag in ("{*}drawing", "{*}legacyDrawing"))
        return drawn or any(
            formula.getparent().tag.endswith("}c") or re.search(ROW_REFERENCE, formula.text or "")
            for formula in self.root.iter(*FORMULA_TAGS)
        )

    def empty_rows(self) -> None:
        for number in self.edits.deleted:
            # A formula may be shared with the rows below, and is listed in another part.
            for cell in self._cells(self.rows[number]).values():
                if cell.find("{*}f") is None:
                    self._set(cell, "")
        log.warning(
            f"{self.source}: formulas, comments or drawings refer to its rows, so the removed ones "
            f"were emptied, and not closed up: {', '.join(map(str, sorted(self.edits.deleted)))}."
        )

    def delete_rows(self) -> None:
        self.deleted = sorted(self.edits.deleted)
        for number in self.deleted:
            del self.rows[number]
        if self.deleted:
            self._renumber()

    def move_ranges(self, root: Element) -> None:
        """Move the ranges of filters, tables, merges, links, conditional formats, validations."""
        for element in root.xpath("descendant-or-self::*[@ref or @sqref or local-name()='sqref']"):
            kind = etree.QName(element).localname
            key = "ref" if element.get("ref") else "sqref"
            if kind in ("f", "selection"):
                continue
            ranges = (element.text if kind == "sqref" else element.get(key)).split()
            moved = " ".join(filter(None, (self.moved(span, kind) for span in ranges)))
            if kind == "sqref":
                element.text = moved or element.text
            elif moved:
                element.set(key, moved)
            else:
                _drop(element)

    def moved(self, reference: str, kind: str) -> str:
        """Return where a range lies after the edits, or "" if all its rows are gone."""
        if not (found := RANGE.fullmatch(reference)):
            return reference
        fixed, left, fixed_row, first = found.group(1, 2, 3, 4)
        right, top, bottom = found[6] or left, int(first), int(found[8] or first)
        if kind in GROWING_DOWN and top < bottom == self.last:
            bottom += len(self.edits.appended)
        new = self.edits.new_columns
        is_beside = new and right == xl_col_to_name(min(new) - 1)
        if kind in GROWING_RIGHT and is_beside and top == self.edits.rows[0].number:
            right = xl_col_to_name(max(new))
        top -= bisect_left(self.deleted, top)
        bottom -= bisect_right(self.deleted, bottom) if bottom < XLSX_ROWS else 0
        if kind == "table":  # It must have a row below its header.
            bottom = max(bottom, top + 1)
        if bottom < top:
            return ""
        start = f"{fixed}{left}{fixed_row}{top}"
        return f"{start}:{found[5]}{right}{found[7]}{bottom}" if found[8] else start

    def name_table_columns(self, table: Element) -> None:
        """Add the new columns that a table grew by to its list of columns."""
        columns = table.find("{*}tableColumns")
        left, right = (xl_cell_to_rowcol(end)[1] for end in table.get("ref").split(":"))
        for at in range(left + len(columns), right + 1):
            key = str(max(int(column.get("id")) for column in columns) + 1)
            etree.SubElement(columns, columns[0].tag, id=key, name=self.edits.new_columns[at])
            columns.set("count", str(len(columns)))


def _drop(element: Element) -> None:
    """Remove an element, then correct its parent's count, and remove the parent if it is empty."""
    parent = element.getparent()
    parent.remove(element)
    if parent.get("count"):
        parent.set("count", str(len(parent)))
    if not len(parent) and parent.getparent() is not None:
        parent.getparent().remove(parent)
