"""An index of a knowledge base's rows, for a merge. Only the changed subjects are indexed."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from operator import itemgetter
from typing import Any

from ckbc.errors import CkbcError
from ckbc.formats.tables.cells import cell_text
from ckbc.formats.tables.grid import STATEMENT, Grid, Row, filled_width, is_filled
from ckbc.formats.tables.layouts import ROLES, Layout, Request
from ckbc.formats.tables.row_reader import Entry, ReadReport, RowReader, clean_object
from ckbc.formats.tables.splitter import DEFAULT_JOINER
from ckbc.kb.text import caseless, name_key, normalise_space
from ckbc.kb.triples import Triple


class Contents:
    """A knowledge base's rows, and the triples of some subjects, which are given caseless."""

    def __init__(self, grid: Grid, request: Request, subjects: Container[str]) -> None:
        if grid.grouped:
            raise CkbcError(
                f"{grid.source} has several arrays of triples, and nothing says which one a new "
                "triple belongs in. Run `ckbc convert` on the file, and merge into the result."
            )
        self.reader = RowReader(grid, request, Counter(), ReadReport(finds_gaps=False))
        self.layout = self.reader.layout
        self.rows = grid.sample[self.layout.start - len(self.layout.header_rows) :]
        """The rows from the header on. In a long table, other subjects' cells may be blanked."""
        self.width = max(filled_width(row.cells) for row in grid.sample)
        self.grid = replace(grid, sample=list(grid.sample))  # Reading empties the other.
        self.reader.grid = replace(grid, rest=self._recorded(grid.rest))

        self.data: list[Row] = []
        """All of a wide sheet's rows of data, and a long table's for the subjects."""
        self.rows_of_subject: dict[str, list[Row]] = {}
        self.rows_of: dict[Triple, list[Row]] = {}
        self.false: list[Triple] = []
        self.others = 0
        """A checksum of the other subjects' triples, in any order. It holds within one process."""
        self.relations = dict.fromkeys(self.layout.wide.values())
        self.last_fact = 0
        """The number of the last row that has a triple."""
        self.typed: dict[tuple[int, str], dict[type, tuple[int, Any]]] = {}
        """By `group`, the last row and cell of each type but text."""
        self.true_cells: Counter[tuple[int, Any]] = Counter()
        """What the true rows have in the columns that could call a row false."""
        self.identifier_columns = _identifier_columns(self.layout)
        self.identifiers: dict[tuple[str, str], set[str]] = {}
        """By role and caseless label, the identifiers that stand beside it."""
        for row, entries in self.reader.rows():
            self._check_plain(row, entries)
            wanted = caseless(subject := self.subject(row)) in subjects
            self._index(row, entries, wanted)
            if wanted and row.number not in self.layout.totals:
                self.rows_of_subject.setdefault(subject, []).append(row)
            if wanted or self.layout.wide:
                self.data.append(row)
            elif self.rows[-1] is row and grid.unit == STATEMENT and len(self.rows) > 1:
                self.rows.pop()  # RDF is not edited by its rows.
            elif self.rows[-1] is row:
                self.rows[-1] = Row(row.number, _blanks(len(row.cells)))
        self.reader.check_labels()

    def text(self, row: Row, at: int) -> str:
        """Return a cell's text, which is empty if the row lacks the cell."""
        cell = row.cells[at] if at < len(row.cells) else None
        if isinstance(cell, list) and at in self.layout.wide:
            return self.reader.splitters[at].join(list(filter(is_filled, cell)), DEFAULT_JOINER)
        return cell_text(cell, "cell") if is_filled(cell) else ""

    def subject(self, row: Row) -> str:
        """Return the subject that a row belongs to."""
        row = self.layout.continued.get(row.number, row)
        return normalise_space(self.text(row, self.layout.columns["subject"]))

    def group(self, at: int, relation: str) -> tuple[int, str]:
        """Name the cells that share a type: a column's, or in a long table a relation's objects."""
        return at, relation if at == self.layout.columns.get("object") else ""

    def has_lists(self, at: int) -> bool:
        """Return whether a relation's column stores its objects as JSON lists."""
        return at in self.layout.wide and list in self.typed.get((at, ""), ())

    def total_rows(self) -> set[int]:
        """Return the numbers of a wide sheet's total rows, and of a last row without a subject."""
        nameless = (row for row in self.data[-1:] if self.layout.wide and not self.subject(row))
        return {*self.layout.totals, *(row.number for row in nameless)}

    def last_above_totals(self) -> Row:
        """Return the row that new ones follow: the last, or the one above the closing totals."""
        closing = [number for number in self.total_rows() if number > self.last_fact > 0]
        return next(row for row in reversed(self.rows) if not closing or row.number < min(closing))

    def _recorded(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self.rows.append(row)
            if len(row.cells) > self.width:
                self.width = max(self.width, filled_width(row.cells))
            yield row

    def _index(self, row: Row, entries: Sequence[Entry], wanted: bool) -> None:
        is_false = self.reader.label(row.cells) is False
        for subject, relation, text, _ in entries:
            triple = Triple(subject, relation, clean_object(relation, text))
            if is_false:
                self.false += [triple] * wanted
            elif all(triple):
                self.relations[relation], self.last_fact = None, row.number
                if wanted:
                    self.rows_of.setdefault(triple, []).append(row)
                else:
                    self.others += hash(triple)
        for at, cell in enumerate(row.cells if entries else ()):
            if type(cell) is not str and is_filled(cell):
                types = self.typed.setdefault(self.group(at, entries[0].relation), {})
                types[type(cell)] = row.number, cell
        for role, at in self.identifier_columns.items():
            if identifier := self.text(row, at).strip():
                label = caseless(self.text(row, self.layout.columns[role]))
                self.identifiers.setdefault((role, label), set()).add(identifier)
        for role in () if is_false else ("label", "negated"):
            if (column := self.layout.columns.get(role)) is not None and self.text(row, column):
                self.true_cells[column, row.cells[column]] += 1

    def _check_plain(self, row: Row, entries: Sequence[Entry]) -> None:
        layout = self.layout
        if layout.wide:
            plain = all(
                self._is_list_of_words(at, cell)
                for at, cell in enumerate(row.cells)
                if isinstance(cell, list) and at in layout.wide
            )
        elif plain := not (layout.lists or layout.unpack) and len(entries) == 1:
            cells, texts = self._triple_cells(row.cells), entries[0][:3]
            plain = cells == texts or all(
                not isinstance(cell, list) and cell_text(cell, "cell").split() == text.split()
                for cell, text in zip(cells, texts, strict=True)
            )
        if not plain:
            raise self.grid.fault(
                row.number,
                "holds its triples as lists, URIs or in another form that cannot be written back. "
                "Run `ckbc convert` on the file, and merge into the result.",
            )

    @cached_property
    def _triple_cells(self) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
        return itemgetter(*(self.layout.columns[role] for role in ROLES))

    def _is_list_of_words(self, at: int, cell: list[Any]) -> bool:
        """Return whether a list can be edited as a cell's text is, and written back as JSON."""
        is_usual = not self.grid.typed and self.layout.kinds[at].separator is None
        return is_usual and all(type(item) is str for item in cell)


def _identifier_columns(layout: Layout) -> dict[str, int]:
    """Return, by role, the column such as SSSOM's `subject_id` beside a `subject_label`."""
    names = [] if layout.wide else list(map(name_key, layout.header))
    return {
        role: names.index(key)
        for role, at in layout.columns.items()
        if names and names[at].endswith("label") and role in ROLES
        if (key := names[at].removesuffix("label") + "id") in names
    }


@cache
def _blanks(count: int) -> tuple[str, ...]:
    return ("",) * count
