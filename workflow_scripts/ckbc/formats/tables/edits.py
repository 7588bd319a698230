"""From changes of triples to edits of rows and cells, in a long or a wide layout."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby, pairwise, product
from typing import Any

from ckbc.formats.changes import Change
from ckbc.formats.tables.cells import Typed
from ckbc.formats.tables.grid import Row
from ckbc.formats.tables.kinds import find_column
from ckbc.formats.tables.row_reader import clean_object
from ckbc.formats.tables.splitter import DEFAULT_JOINER, Splitter
from ckbc.formats.tables.storage import Storage
from ckbc.formats.tables.values import UnwritableError
from ckbc.formats.tables.vocabulary import NOT_RELATIONS, PROVENANCE
from ckbc.kb.columns import Column
from ckbc.kb.text import caseless, name_key
from ckbc.kb.triples import Triple

Cells = dict[int, Any]
"""Values by column, counted from 0."""

CONFLICT = "in conflict with the one value that its cell takes"
DOES_NOT_APPLY = "marked there as not applying"
NO_IDENTIFIER = "with a label that has no identifier in the file, or several"
NO_RELATION = "under a heading that is not read as a relation"


@dataclass
class Edits:
    """What to do to a file. Rows go by the numbers that its grid gives them."""

    rows: list[Row]
    """The rows before the edits, from the header on."""
    width: int
    """The number of columns, new ones included."""
    last: Row
    """The row that new ones follow. Any below it are totals, and what is under those."""
    new_columns: dict[int, str] = field(default_factory=dict)
    cells: dict[int, Cells] = field(default_factory=dict)
    deleted: set[int] = field(default_factory=set)
    appended: list[Cells] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    """In a wide sheet, how each relation's cells are written."""
    refused: dict[Change, str] = field(default_factory=dict)
    """The changes that cannot be made, and why. If there are any, plan again without them."""

    def touches(self, row: Row) -> bool:
        """Return whether to rewrite or delete a row, where every row has every column."""
        return bool(self.new_columns) or row.number in self.deleted or row.number in self.cells


def plan_edits(storage: Storage, changes: Sequence[Change], provenance: bool) -> Edits:
    """Return the edits that carry out the changes, or the changes that cannot be made."""
    planner = (_WidePlanner if storage.contents.layout.wide else _LongPlanner)(storage, provenance)
    planner.plan(changes)
    return planner.edits


class _Planner(ABC):
    def __init__(self, storage: Storage, provenance: bool) -> None:
        self.storage = storage
        self.contents = contents = storage.contents
        self.layout = contents.layout
        self.provenance = provenance
        width = len(contents.grid.names or ()) or contents.width
        self.edits = Edits(contents.rows, width, contents.last_above_totals())

    @abstractmethod
    def plan(self, changes: Sequence[Change]) -> None:
        """Record in `edits` the row and cell edits that carry out the changes."""

    @contextmanager
    def trying(self, *changes: Change) -> Iterator[None]:
        try:
            yield
        except UnwritableError as error:
            self.edits.refused.update(dict.fromkeys(changes, str(error)))

    def put(self, row: Row | Cells, at: int, relation: str, text: str) -> None:
        """Set a cell of one of the file's rows, or of a new row."""
        is_typed = text or self.contents.has_lists(at)
        value = self.storage.value(at, relation, text) if is_typed else text
        if isinstance(row, Row):
            self.storage.check(row.number, at)
            self.edits.cells.setdefault(row.number, {})[at] = value
        else:
            row[at] = value

    def check_new_rows(self, changes_of: Sequence[Sequence[Change]]) -> None:
        """Refuse the changes, given for each new row, whose row has no place."""
        number = self.edits.last.number + 1
        for cells, changes in zip(self.edits.appended, changes_of, strict=True):
            with self.trying(*changes):
                for at in cells:
                    self.storage.check_new_row(number, at)
                number += 1

    def new_column(self, name: str) -> int:
        at = self.edits.width
        self.edits.width += 1
        self.edits.new_columns[at] = name
        for row in self.contents.rows if self.layout.start else ():
            if row.cells == self.layout.header_rows[0].cells:
                self.put(row, at, "", name)
        return at

    def provenance_column(self) -> int:
        names = dict(enumerate(self.layout.header)) | self.edits.new_columns
        found = (at for at, name in names.items() if name_key(name) == PROVENANCE)
        return at if (at := next(found, None)) is not None else self.new_column(PROVENANCE)


class _LongPlanner(_Planner):
    """An edit stays in its row, and an addition gets a row at the end."""

    def __init__(self, storage: Storage, provenance: bool) -> None:
        super().__init__(storage, provenance)
        columns = self.layout.columns
        self.as_true: Cells = {columns["weight"]: Typed("1")} if "weight" in columns else {}
        if "label" in columns:
            self.as_true[columns["label"]] = "1"
        self.as_true.update(cell for cell, _ in reversed(self.contents.true_cells.most_common()))

    def plan(self, changes: Sequence[Change]) -> None:
        for change in changes:
            with self.trying(change):
                self._apply(change.old, change.new, change.origin)
        refused = self.edits.refused
        self.check_new_rows([[one] for one in changes if not one.old and one not in refused])

    def _apply(self, old: Triple | None, new: Triple | None, origin: str) -> None:
        rows = self.contents.rows_of[old] if old else []
        self.edits.deleted.update(row.number for row in (rows[1:] if new else rows))
        if not new:
            return
        row = rows[0] if old else dict(self.as_true)
        for role, text in new._asdict().items():
            if text != getattr(old, role, None):
                self.put(row, self.layout.columns[role], new.relation, text)
                self._put_identifier(row, role, text)
        if self.provenance:
            self.put(row, self.provenance_column(), "", origin)
        if not isinstance(row, Row):
            self.edits.appended.append(row)

    def _put_identifier(self, row: Row | Cells, role: str, label: str) -> None:
        """Give a label the identifier that it has in other rows, if the table has them."""
        if (at := self.contents.identifier_columns.get(role)) is not None:
            known = self.contents.identifiers.get((role, caseless(label)), ())
            if len(known) != 1:
                raise UnwritableError(NO_IDENTIFIER)
            self.put(row, at, "", *known)


@dataclass(frozen=True)
class _CellConventions:
    """How the owner writes a column's cells."""

    splitter: Splitter
    joiner: str
    """The separator, with the spaces that are usual around it."""
    has_one_value: bool
    has_commas: bool
    """Its objects have commas, and no quotes for that."""

    def written(self, text: str) -> str:
        bare = text.replace(",", "_") if self.has_commas else text
        return text if self.splitter.written(bare) == bare else self.splitter.written(text)


class _WidePlanner(_Planner):
    """An object joins those in its cell. A new subject gets a row, and a new relation a column."""

    def __init__(self, storage: Storage, provenance: bool) -> None:
        super().__init__(storage, provenance)
        self.column_of = dict(storage.column_of)
        self.edits.columns = {self.layout.wide[at]: one for at, one in self.layout.kinds.items()}
        self.new_rows: dict[str, Cells] = {}
        self.conventions: dict[str, _CellConventions] = {}

    def plan(self, changes: Sequence[Change]) -> None:
        row_of = self._remove_old({change.old: change for change in changes if change.old})
        in_new_row: dict[str, list[Change]] = {}
        arriving = [(change, change.new) for change in changes if change.new]
        for change, new in arriving:
            if new not in row_of and change not in self.edits.refused:
                with self.trying(change):
                    row_of[new] = self._add(new)
                in_new_row.setdefault(new.subject, []).append(change)
        for change, new in arriving if self.provenance else ():
            if new in row_of:
                with self.trying(change):
                    row, at = row_of[new], self.provenance_column()
                    notes = [self._text(row, at), f"{new.relation}: {new.object} ({change.origin})"]
                    self.put(row, at, "", DEFAULT_JOINER.join(filter(None, notes)))
        self.check_new_rows([in_new_row[subject] for subject in self.new_rows])

    def _remove_old(self, change_of: dict[Triple, Change]) -> dict[Triple, Row | Cells]:
        """Remove or replace all old triples at once, as one edit may replace another's result.

        Return the rows in which a successor took the place of its old triple.
        """
        edited_in: dict[Triple, Row | Cells] = {}
        rows = {row.number: row for old in change_of for row in self.contents.rows_of[old]}
        for row, relation in product(rows.values(), dict.fromkeys(o.relation for o in change_of)):
            at, conventions = self.column_of[relation], self._conventions(relation)
            subject, kept, made = self.contents.subject(row), [], []
            for item in conventions.splitter.items(self._text(row, at)):
                text = clean_object(relation, conventions.splitter.object_of(item))
                if (old := Triple(subject, relation, text)) not in change_of:
                    kept.append(item)
                    continue
                made.append(change_of[old])
                if (new := made[-1].new) and new.query == old.query and new not in edited_in:
                    kept.append(conventions.written(new.object))
                    edited_in[new] = row
            if made:
                with self.trying(*made):
                    self.put(row, at, relation, conventions.joiner.join(kept))
        return edited_in

    def _add(self, new: Triple) -> Row | Cells:
        """Put an object in the first empty cell of its subject's rows, or else in the last."""
        at, conventions = self._column(new.relation), self._conventions(new.relation)
        splitter = conventions.splitter
        rows: list[Row | Cells] = [*self.contents.rows_of_subject.get(new.subject, ())]
        rows = rows or [self._new_row(new.subject)]
        cells = [(row, splitter.items(self._text(row, at))) for row in rows]
        held = [item for _, items in cells for item in items if item not in splitter.missing]
        if held and all(map(splitter.is_mark, held)):
            raise UnwritableError(DOES_NOT_APPLY)
        is_bracketed = any(item[0] + item[-1] == "[]" for item in held)  # As in [2, 8, 1].
        if is_bracketed or (held and conventions.has_one_value):
            raise UnwritableError(CONFLICT)
        empty = (cell for cell in cells if splitter.missing.issuperset(cell[1]))
        row, items = next(empty, cells[-1])
        kept = [item for item in items if item not in splitter.missing]
        if kept and not conventions.joiner:
            raise UnwritableError(CONFLICT)
        as_typed = self._text(row, at).strip()
        if kept == items and kept and as_typed.endswith(kept[-1]):
            kept = [as_typed]
        self.put(
            row, at, new.relation, conventions.joiner.join([*kept, conventions.written(new.object)])
        )
        return row

    def _conventions(self, relation: str) -> _CellConventions:
        if relation not in self.conventions:
            column, at = self.edits.columns[relation], self.column_of[relation]
            splitter, text_of = Splitter(column.separator, column.missing), self.contents.text
            texts = Counter(text_of(row, at) for row in self.contents.data)
            joiners = Counter(joiner for text in texts for joiner in splitter.joiners(text))
            usual = DEFAULT_JOINER if column.separator is None else column.separator
            joiner = max(joiners, key=joiners.__getitem__, default=usual)
            is_single = (column.is_single or not joiner) and not self._has_several(at, splitter)
            has_commas = column.separator is None and any(
                "," in text and '"' not in text for text in texts
            )
            self.conventions[relation] = _CellConventions(splitter, joiner, is_single, has_commas)
        return self.conventions[relation]

    def _has_several(self, at: int, splitter: Splitter) -> bool:
        """Return whether any subject has more than one object in a column."""
        for _, rows in groupby(self.contents.data, self.contents.subject):
            items = (item for row in rows for item in splitter.items(self.contents.text(row, at)))
            if any(
                first != second for first, second in pairwise(filter(splitter.object_of, items))
            ):
                return True
        return False

    def _column(self, relation: str) -> int:
        if relation not in self.column_of:
            if name_key(relation) in {*NOT_RELATIONS, *map(name_key, self.layout.header)}:
                raise UnwritableError(NO_RELATION)
            at, request = self.new_column(relation), self.contents.reader.request
            self.column_of[relation] = at
            found = find_column(relation, [], request.missing)
            self.edits.columns[relation] = found.with_separator(request.split)
        return self.column_of[relation]

    def _new_row(self, subject: str) -> Cells:
        if subject not in self.new_rows:
            row: Cells = {}
            self.put(row, self.layout.columns["subject"], "", subject)
            self.new_rows[subject] = row
            self.edits.appended.append(row)
        return self.new_rows[subject]

    def _text(self, row: Row | Cells, at: int) -> str:
        if isinstance(row, Row):
            return self.edits.cells.get(row.number, {}).get(at, self.contents.text(row, at))
        return row.get(at, "")
