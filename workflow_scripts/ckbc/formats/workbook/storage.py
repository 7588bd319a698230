"""What a workbook's cells can take: which must not be written to, and in what format a value is."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

from xlsxwriter.utility import xl_col_to_name

from ckbc.formats.tables.cells import Dated, Typed
from ckbc.formats.tables.contents import Contents
from ckbc.formats.tables.storage import Storage, as_number
from ckbc.formats.tables.values import UnwritableError
from ckbc.formats.workbook.cells import cells_in, rows_in, span
from ckbc.formats.workbook.package import Element, Package
from ckbc.formats.workbook.styles import GENERAL, Styles
from ckbc.formats.workbook.write import XLSX_COLUMNS, XLSX_ROWS, xlsx_fault


class WorkbookStorage(Storage):
    def __init__(self, contents: Contents, package: Package) -> None:
        super().__init__(contents)
        self.package = package
        part = package.sheet_part(contents.grid.sheet)
        assert part
        self.part = part
        self.root = package.tree(part)
        self.rows = rows_in(self.root)
        self.styles = Styles(package)
        self.tables = [package.tree(name) for name in package.related(part, "table").values()]
        self.merges = [span(merge.get("ref")) for merge in self.root.iter("{*}mergeCell")]
        settings = package.book.find("{*}workbookPr")
        self.from_1904 = settings is not None and settings.get("date1904") in ("1", "true")
        self.last = contents.last_above_totals().number
        self.has_totals = self.last != contents.rows[-1].number
        self._formats: dict[tuple[int, int], str] = {}

    def check(self, number: int, at: int) -> None:
        cell = cells_in(self.rows[number]).get(at) if number in self.rows else None
        problem = self._covered.get((number, at))
        if cell is not None and cell.find("{*}f") is not None:
            problem = "holds a formula"
        elif cell is not None and cell.get("vm"):
            problem = "holds a picture or linked data"
        if number > XLSX_ROWS or at >= XLSX_COLUMNS:
            raise UnwritableError("beyond the last row or column that a sheet can have")
        if problem:
            raise UnwritableError(f"as cell {xl_col_to_name(at)}{number} {problem}")

    def check_new_row(self, number: int, at: int) -> None:
        if self.has_totals:  # They move down, and leave empty rows.
            return
        if any(int(table.get("totalsRowCount", 0)) for table in self.tables):
            raise UnwritableError("as no row can be added below the table's total row")
        self.check(number, at)

    def value(self, at: int, relation: str, text: str) -> str:
        if fault := xlsx_fault(text):
            raise UnwritableError(f"as it has {fault}")
        value = super().value(at, relation, text)
        if self.styles.shows(self.usual_format(at, relation, Typed)) == "percent":
            if text.endswith("%"):
                return as_number(text[:-1].strip(), divisor=100) or text
            _, usual = self.contents.typed[self.contents.group(at, relation)][Typed]
            if type(value) is Typed and abs(value.value) > 1 >= abs(usual.value):
                raise UnwritableError(f"as it would show as {value.value:.0%}; write {text}%")
        if isinstance(value, Dated) and self.from_1904 and "-" in value and value < "1904-01-02":
            return text
        # With no other value to go by, a number is a number, as if it were typed in.
        return Typed(text) if as_number(text) == text and self._is_unused(at, relation) else value

    def usual_format(self, at: int, relation: str, kind: type) -> str:
        """Return the number format of a column's values of one type, or of a relation's."""
        types = self.contents.typed.get(self.contents.group(at, relation), {})
        if kind not in types:
            return GENERAL
        number, _ = types[kind]
        if (number, at) not in self._formats:
            cell: Element = cells_in(self.rows[number]).get(at, {})
            self._formats[number, at] = self.styles.number_format(cell.get("s"))
        return self._formats[number, at]

    def _is_unused(self, at: int, relation: str) -> bool:
        if self.contents.layout.wide:
            return bool(relation) and at not in self._used_columns
        is_object = at == self.contents.layout.columns["object"]
        return is_object and relation not in self.contents.relations

    @cached_property
    def _used_columns(self) -> set[int]:
        contents = self.contents
        return {
            at
            for at, splitter in contents.reader.splitters.items()
            if contents.layout.kinds[at].kind == "code"
            or any(splitter.object_of(contents.text(row, at)) for row in contents.data)
        }

    @cached_property
    def _covered(self) -> dict[tuple[int, int], str]:
        """Return why each cell in a merge or in an array formula's range cannot be changed."""
        covered: dict[tuple[int, int], str] = {}
        for rows, columns in self.merges:
            covered.update(dict.fromkeys(self._within(rows, columns), "is part of a merged cell"))
            if len(rows) == 1:  # Otherwise its text is the other rows' too.
                covered.pop((rows[0], columns[0]), None)
        for formula in self.root.iter("{*}f"):
            if formula.get("t") in ("array", "dataTable") and formula.get("ref"):
                places = self._within(*span(formula.get("ref")))
                covered.update(dict.fromkeys(places, "is filled by an array formula"))
        return covered

    def _within(self, rows: range, columns: range) -> Iterator[tuple[int, int]]:
        """Yield a range's cells, but not those far from the table: it may be a whole column."""
        bottom, right = 2 * self.contents.rows[-1].number + 100, 2 * self.contents.width + 10
        return product(
            rows[: max(0, bottom - rows.start)], columns[: max(0, right - columns.start)]
        )
