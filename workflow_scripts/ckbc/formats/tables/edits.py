"""From changes of triples to edits of rows and cells, in a long or a wide layout."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from ckbc.errors import CkbcError
from ckbc.formats.changes import Change
from ckbc.formats.tables.cells import Typed, cell_text
from ckbc.formats.tables.grid import Grid, Row, filled_width, is_filled, option
from ckbc.formats.tables.layouts import ROLES, Request
from ckbc.formats.tables.tuples import Entry, Notes, RowReader, clean_object
from ckbc.formats.tables.vocabulary import NOT_RELATIONS, PROVENANCE
from ckbc.formats.tables.wide import USUAL_JOINT, Splitter
from ckbc.kb.text import name_key, normalise_space
from ckbc.kb.triples import Triple

Cells = dict[int, Any]
"""Values by column, counted from 0."""
# What a workbook or JSON gives back as it is written here.
PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d{0,8}(\.\d{0,4}[1-9])?")


class Contents:
    """A knowledge base's rows, and the triples in each."""

    def __init__(self, grid: Grid, request: Request) -> None:
        if grid.grouped:
            raise CkbcError(
                f"{grid.source} has several arrays of triples, and nothing says which one a new "
                "triple belongs in. Run `ckbc convert` on the file, and merge into the result."
            )
        rows = list(grid.rows(0))
        self.grid = replace(grid, rest=iter(rows[len(grid.sample) :]))
        self.reader = RowReader(self.grid, request, Counter(), Notes())
        self.layout = self.reader.layout
        self.rows = rows[self.layout.start - len(self.layout.header_rows) :]
        """The rows from the header on."""
        self.data: list[Row] = []
        self.rows_of: dict[Triple, list[Row]] = {}
        self.false: list[Triple] = []
        for row, entries in self.reader.rows():
            self._check_plain(row, entries)
            self.data.append(row)
            for subject, relation, text, _ in entries:
                triple = Triple(subject, relation, clean_object(relation, text))
                if self.reader.label(row.cells) is False:
                    self.false.append(triple)
                elif all(triple):
                    self.rows_of.setdefault(triple, []).append(row)
        self.reader.check_labels()

    def text(self, row: Row, at: int) -> str:
        cell = row.cells[at] if at < len(row.cells) else None
        return cell_text(cell, "cell") if is_filled(cell) else ""

    def subject(self, row: Row) -> str:
        row = self.layout.continued.get(row.number, row)
        return normalise_space(self.text(row, self.layout.columns["subject"]))

    def _check_plain(self, row: Row, entries: Sequence[Entry]) -> None:
        layout = self.layout
        if layout.wide:
            plain = not any(isinstance(cell, list) for cell in row.cells)
        elif plain := not (layout.lists or layout.unpack) and len(entries) == 1:
            cells = (row.cells[layout.columns[role]] for role in ROLES)
            plain = all(
                not isinstance(cell, list) and cell_text(cell, "cell").split() == words.split()
                for cell, words in zip(cells, entries[0][:3], strict=True)
            )
        if not plain:
            raise self.grid.fault(
                row.number,
                "holds its triples as lists, URIs or in another form that cannot be written back. "
                "Run `ckbc convert` on the file, and merge into the result.",
            )


@dataclass
class Edits:
    """What to do to a file. Rows go by the numbers that its grid gives them."""

    rows: list[Row]
    """The rows before the edits, from the header on."""
    width: int
    """The number of columns, new ones included."""
    new_columns: dict[int, str] = field(default_factory=dict)
    cells: dict[int, Cells] = field(default_factory=dict)
    deleted: set[int] = field(default_factory=set)
    appended: list[Cells] = field(default_factory=list)

    def touched(self) -> list[Row]:
        """Return the rows to rewrite or delete, in formats where every row has every column."""
        changed = self.deleted.union(self.cells)
        return [row for row in self.rows if self.new_columns or row.number in changed]


def plan_edits(contents: Contents, changes: Sequence[Change], provenance: bool) -> Edits:
    planner = (_WidePlanner if contents.layout.wide else _LongPlanner)(contents, provenance)
    planner.plan(changes)
    return planner.edits


class _Planner(ABC):
    def __init__(self, contents: Contents, provenance: bool) -> None:
        self.contents = contents
        self.layout = contents.layout
        self.provenance = provenance
        widths = (filled_width(row.cells) for row in contents.rows)
        self.edits = Edits(contents.rows, len(contents.grid.names or ()) or max(widths))

    @abstractmethod
    def plan(self, changes: Sequence[Change]) -> None:
        """Record in `edits` the row and cell edits that carry out the changes."""

    def cells_of(self, row: Row) -> Cells:
        return self.edits.cells.setdefault(row.number, {})

    def new_column(self, name: str) -> int:
        at = self.edits.width
        self.edits.width += 1
        self.edits.new_columns[at] = name
        for row in self.contents.rows:
            if self.layout.start and row.cells == self.layout.header_rows[0].cells:
                self.cells_of(row)[at] = name
        return at

    def provenance_column(self) -> int:
        names = dict(enumerate(self.layout.header)) | self.edits.new_columns
        found = (at for at, name in names.items() if name_key(name) == PROVENANCE)
        return at if (at := next(found, None)) is not None else self.new_column(PROVENANCE)


class _LongPlanner(_Planner):
    """An edit stays in its row, and an addition gets a row at the end."""

    def __init__(self, contents: Contents, provenance: bool) -> None:
        super().__init__(contents, provenance)
        columns = self.layout.columns
        self.as_true: Cells = {columns["weight"]: Typed("1")} if "weight" in columns else {}
        if "label" in columns:
            true = (row for row in contents.data if contents.reader.label(row.cells))
            spellings = Counter(row.cells[columns["label"]] for row in true)
            self.as_true[columns["label"]] = max(spellings, key=spellings.__getitem__, default="1")

    def plan(self, changes: Sequence[Change]) -> None:
        for change in changes:
            self._apply(*change)

    def _apply(self, old: Triple | None, new: Triple | None, origin: str) -> None:
        rows = self.contents.rows_of[old] if old else []
        self.edits.deleted.update(row.number for row in (rows[1:] if new else rows))
        if not new:
            return
        cells = {
            self.layout.columns[role]: text
            for role, text in new._asdict().items()
            if text != getattr(old, role, None)
        }
        if self.provenance:
            cells[self.provenance_column()] = origin
        if old:
            self.cells_of(rows[0]).update(cells)
        else:
            self.edits.appended.append(cells | self.as_true)


class _WidePlanner(_Planner):
    """An object joins those in its cell. A new subject gets a row, and a new relation a column."""

    def __init__(self, contents: Contents, provenance: bool) -> None:
        super().__init__(contents, provenance)
        self.column_of = {name: at for at, name in reversed(self.layout.wide.items())}
        self.row_of = {contents.subject(row): row for row in reversed(contents.data)}
        self.new_rows: dict[str, Cells] = {}
        self.joints: dict[int, str] = {}
        cells = (cell for row in contents.data for cell in enumerate(row.cells))
        self.numeric = {at for at, cell in cells if isinstance(cell, Typed)}

    def plan(self, changes: Sequence[Change]) -> None:
        edited_in = self._take_out({old: new for old, new, *_ in changes if old})
        arriving = [(new, origin) for _, new, origin in changes if new]
        for new, _ in arriving:
            if new not in edited_in:
                row, at = self.row_of.get(new.subject), self._column(new.relation)
                splitter, items = self._splitter(at), self._items(row, new.subject, at)
                kept = [item for item in items if not splitter.is_mark(item)]
                self._write(row, new.subject, at, [*kept, splitter.written(new.object)])
        for new, origin in arriving if self.provenance else ():
            row, at = edited_in.get(new, self.row_of.get(new.subject)), self.provenance_column()
            notes = [self._text(row, new.subject, at), f"{new.relation}: {new.object} ({origin})"]
            self._cells(row, new.subject)[at] = USUAL_JOINT.join(filter(None, notes))

    def _take_out(self, successors: dict[Triple, Triple | None]) -> dict[Triple, Row]:
        """Remove or replace all old triples at once, as one edit may replace another's result.

        Return the rows in which a successor took the place of its old triple.
        """
        edited_in: dict[Triple, Row] = {}
        rows = {row.number: row for old in successors for row in self.contents.rows_of[old]}
        for row, (at, relation) in product(rows.values(), self.layout.wide.items()):
            subject = self.contents.subject(row)
            items, kept = self._items(row, subject, at), []
            for item in items:
                old = Triple(
                    subject, relation, clean_object(relation, self._splitter(at).object_of(item))
                )
                if old not in successors:
                    kept.append(item)
                elif (new := successors[old]) and new.query == old.query and new not in edited_in:
                    kept.append(self._splitter(at).written(new.object))
                    edited_in[new] = row
            if kept != items:
                self._write(row, subject, at, kept)
        return edited_in

    def _splitter(self, at: int) -> Splitter:
        reader = self.contents.reader
        return reader.splitters.get(at) or Splitter(reader.request.split)

    def _joint(self, at: int) -> str:
        """Return a column's separator, with the spaces that its cells usually have around it."""
        if at not in self.joints:
            splitter, contents = self._splitter(at), self.contents
            texts = (contents.text(row, at) for row in contents.data)
            joints = Counter(joint for text in texts for joint in splitter.joints(text))
            usual = USUAL_JOINT if splitter.separator is None else splitter.separator
            self.joints[at] = max(joints, key=joints.__getitem__, default=usual)
        return self.joints[at]

    def _column(self, relation: str) -> int:
        if relation not in self.column_of:
            if name_key(relation) in {*NOT_RELATIONS, *map(name_key, self.layout.header)}:
                raise CkbcError(
                    f"{self.contents.grid.source}: a column {relation!r} is not read as a "
                    "relation, so nothing can be added to it. Rename the relation, or give --wide "
                    f"and name it with {option('columns')}."
                )
            self.column_of[relation] = self.new_column(relation)
        return self.column_of[relation]

    def _cells(self, row: Row | None, subject: str) -> Cells:
        if row:
            return self.cells_of(row)
        if subject not in self.new_rows:
            self.new_rows[subject] = {self.layout.columns["subject"]: subject}
            self.edits.appended.append(self.new_rows[subject])
        return self.new_rows[subject]

    def _text(self, row: Row | None, subject: str, at: int) -> str:
        return self._cells(row, subject).get(at, self.contents.text(row, at) if row else "")

    def _items(self, row: Row | None, subject: str, at: int) -> list[str]:
        return self._splitter(at).items(self._text(row, subject, at))

    def _write(self, row: Row | None, subject: str, at: int, items: list[str]) -> None:
        if len(items) > 1 and not self._joint(at):
            raise CkbcError(
                f"{self.contents.grid.source}: a cell of {subject!r} would have several objects. "
                f"Say what is to separate them, with {option('split')}."
            )
        text = self._joint(at).join(items)
        is_number = at in self.numeric and PLAIN_NUMBER.fullmatch(text)
        self._cells(row, subject)[at] = Typed(text) if is_number else text
