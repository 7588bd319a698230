"""Reading the tuples in a grid's rows, before their objects are cleaned."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ckbc.formats.tables.cells import RowError, cell_list, cell_number, cell_text
from ckbc.formats.tables.grid import Grid, Row, filled_width, is_filled, option, show
from ckbc.formats.tables.known_layouts import (
    CONCEPT_URI,
    concept_words,
    kgtk_words,
    usual_name_first,
)
from ckbc.formats.tables.layouts import ROLES, Request, find_layout
from ckbc.formats.tables.splitter import Splitter
from ckbc.formats.tables.vocabulary import ATOMIC_RELATIONS, LIST_NAMES, label_of
from ckbc.kb.text import name_key, normalise_space, strip_closing_stops
from ckbc.kb.triples import Query, Triple

log = logging.getLogger(__name__)

EMPTY_CELL = "with an empty cell"
LABELLED_FALSE = "labelled false"
LABELLED_TRUE = "not labelled false"
ABOVE_HEADER = "above the header"
COMMENTED_OUT = "commented out"
REPEATED_HEADER = "repeating the header"
NOT_APPLICABLE = "marked as not applying"
TOTAL_ROW = "in a row of totals"
UNTICKED = "with no tick, which means no"
RULE_SIGNS = "-=_*`. "
UNNAMED_COLUMN = "in a column without a name"


def not_in_language(language: str) -> str:
    """Return the reason for leaving out a ConceptNet row that is in another language."""
    return f"not {'English' if language == 'en' else f'in {language!r}'} at both ends"


class Entry(NamedTuple):
    """A tuple of a file. The roles that were not asked for are empty."""

    subject: str
    relation: str
    object: str
    score: float | None


@dataclass
class ReadReport:
    """What reading found, beside the tuples."""

    warnings: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """Each role's column as `--columns` names it, where that option could choose another."""
    layout: str = ""
    """How a wide sheet's columns were taken."""
    finds_gaps: bool = True
    """Whether to record the fields below, which take memory."""
    filled: dict[str, int] = field(default_factory=dict)
    """For each subject of a wide sheet, a bit for each column in which it has no gap."""
    marks: dict[Query, str] = field(default_factory=dict)
    """The mark for a gap, such as NA, in each cell that has one."""
    inapplicable: set[Query] = field(default_factory=set)
    """The queries of the cells that say that there is no object."""
    aliases: dict[Triple, tuple[str, ...]] = field(default_factory=dict)


def clean_object(relation: str, written: str) -> str:
    text = normalise_space(written)
    return strip_closing_stops(text) if relation in ATOMIC_RELATIONS else text


class RowReader:
    """Finds the layout of a grid that is not empty, and the tuples in each of its rows.

    Unusable ones are counted in `left_out`. Without a `report`, warnings are logged.
    """

    def __init__(
        self, grid: Grid, request: Request, left_out: Counter[str], report: ReadReport | None = None
    ) -> None:
        self.grid = grid
        self.request = request
        self.report = report
        self.cell_report = report if report and report.finds_gaps else None
        self.layout = layout = find_layout(grid, request)
        self.columns = layout.columns
        self.left_out = left_out
        self.has_labels = False
        self.unclear_label: tuple[int, str] | None = None
        self.predictions = request.predictions
        self.language = request.language
        self.wants_false = request.false_rows
        self.wants_relation = "relation" in request.roles
        self.wants_object = "object" in request.roles
        names = list(map(name_key, layout.header))
        name_of = {role: names[at] for role, at in layout.columns.items() if names}
        self.object_lists = name_of.get("object") in LIST_NAMES
        # LM-KBC gives each object as a list of its names.
        self.aliases = name_of.get("object") == "objectentities"
        self.splitters = {
            at: Splitter(column.separator, column.missing) for at, column in layout.kinds.items()
        }
        self.tick_columns = {at for at, column in layout.kinds.items() if column.kind == "tick"}
        self.unnamed = [
            at
            for at in range(len(names))
            if at > self.columns["subject"] and not is_filled(layout.header[at])
        ]
        self.kgtk = name_of.get("subject") == "node1" and not layout.wide
        self.kgtk_labels = {
            role: names.index(f"{name};label")
            for role, name in name_of.items()
            if name in ("node1", "node2") and f"{name};label" in names
        }

    def entries(self) -> Iterator[tuple[Row, Entry]]:
        """Yield each tuple with the row that it came from. This uses the grid up."""
        return ((row, entry) for row, entries in self.rows() for entry in entries)

    def rows(self) -> Iterator[tuple[Row, list[Entry]]]:
        """Yield each row of data with its tuples. This uses the grid up."""
        grid, layout, roles = self.grid, self.layout, self.request.roles
        for warning in layout.warnings:
            self._warn(warning)
        if layout.wide:
            self._note_wide_layout()
        elif self.report and not (self.request.in_memory or layout.lists or layout.unpack):
            names = layout.header or range(1, layout.most_cells + 1)
            self.report.columns = {role: str(names[layout.columns[role]]) for role in roles}
        for row in grid.sample[: layout.start - len(layout.header_rows)]:
            if sum(map(is_filled, row.cells)) >= len(roles):  # More than a title.
                self.left_out[ABOVE_HEADER] += 1
        headers = [row.cells for row in layout.header_rows]
        for row in grid.rows(layout.start):
            if row.cells in headers:
                self.left_out[REPEATED_HEADER] += 1
            elif row.number in layout.totals:
                self.left_out[TOTAL_ROW] += 1
                yield row, []
            elif self.kgtk and str(row.cells[0]).startswith("#"):
                if filled_width(row.cells) > 1:
                    self.left_out[COMMENTED_OUT] += 1
            else:
                try:
                    yield row, list(self._entries(row))
                except RowError as error:
                    raise grid.fault(row.number, str(error)) from None
        self.left_out.update(grid.left_out)
        if not self.request.every_row:
            self.check_labels()

    def check_labels(self) -> None:
        """Refuse the rows that were read if one is labelled neither true nor false."""
        if self.unclear_label is None:
            return
        number, label = self.unclear_label
        if self.has_labels or (label and not self.request.columns):
            remedy = "Label every row 1 or 0, yes or no, true or false."
            if not self.has_labels:
                remedy += f" If these are no such labels, name the others with {option('columns')}."
            found = f"the label {show([label])}" if label else "no label"
            raise self.grid.fault(number, f"has {found}, so it is neither true nor false. {remedy}")

    def cell(self, row: Row, name: str) -> Any:
        """Return the row's cell in the column of that name, or None if it has none or is empty."""
        header = self.layout.header
        cell = row.cells[header.index(name)] if name in header[: len(row.cells)] else None
        return cell if is_filled(cell) else None

    def label(self, cells: Sequence[Any]) -> bool | None:
        if "negated" in self.columns and _is_negated(cells[self.columns["negated"]]):
            return False
        if "label" in self.columns:
            return label_of(cells[self.columns["label"]])
        # ConceptNet-100k has a 0/1 label and a positive weight in the same place.
        weight = self._number(cells, "weight")
        if weight is None:
            return True if "negated" in self.columns else None
        return weight > 0

    def _note_wide_layout(self) -> None:
        header, used = self.layout.header, {self.columns["subject"], *self.layout.wide}
        subjects = header[self.columns["subject"]] or f"column {self.columns['subject'] + 1}"
        text = f"read as a wide sheet, with the subjects under {show([subjects])}"
        if ignored := [
            cell for at, cell in enumerate(header) if at not in used and is_filled(cell)
        ]:
            text += f" and no facts under {show(ignored)}"
        if self.report:
            self.report.layout = text
        else:
            log.info(f"{self.grid.source}: {text}")

    def _warn(self, text: str) -> None:
        if self.report:
            self.report.warnings.append(text)
        else:
            log.warning(f"{self.grid.source}: {text}")

    def _entries(self, row: Row) -> Iterator[Entry]:
        cells = row.cells
        if len(cells) != self.layout.least_cells:
            self._check_width(cells)
        if self.layout.wide:  # Some programs leave out the empty cells at a row's end.
            cells = [*cells, *[""] * (self.layout.most_cells - len(cells))]
        if self.layout.unpack:
            cells = self.layout.unpack(cells)
        above = self.layout.continued.get(row.number)
        subject = normalise_space(self._text(above.cells if above else cells, "subject"))
        score = self._number(cells, "score") if self.predictions else None
        is_false = self.wants_object and not self.predictions and self._is_false(row.number, cells)
        pairs = (
            self._wide_pairs(subject, cells) if self.layout.wide else self._pairs(subject, cells)
        )
        for relation, text in pairs:
            entry = self._as_words(Entry(subject, relation, text, score))
            if entry is None:
                self.left_out[not_in_language(self.language)] += 1
            elif self.request.every_row:
                yield entry
            elif is_false != self.wants_false:
                self.left_out[LABELLED_FALSE if is_false else LABELLED_TRUE] += 1
            elif not entry.subject or (self.wants_relation and not entry.relation):
                self.left_out[EMPTY_CELL] += 1
            else:
                yield entry

    def _check_width(self, cells: Sequence[Any]) -> None:
        expected = self.layout.least_cells
        if len(cells) < expected:
            missing = [role for role in ROLES if self.columns.get(role, 0) >= len(cells)]
            cause = f"no {missing[0]}" if missing and not self.layout.unpack else "too few cells"
            raise RowError(
                f"has {cause} ({len(cells)} of {expected} cells). Complete the row, or delete it."
            )
        if len(cells) > self.layout.most_cells and filled_width(cells) > self.layout.most_cells:
            raise RowError(
                f"has {filled_width(cells)} cells where {expected} are expected. "
                "Put quotes around a cell that holds the separator, or delete the extra cells."
            )

    def _wide_pairs(self, subject: str, cells: Sequence[Any]) -> list[tuple[str, str]]:
        pairs, filled = [], 0
        report = self.cell_report if subject.strip(RULE_SIGNS) else None  # Not for a ruled line.
        for at, relation in self.layout.wide.items():
            if not is_filled(cell := cells[at]):  # In a sparse sheet, nearly all.
                if at in self.tick_columns:
                    self.left_out[UNTICKED] += 1
                    filled |= 1 << at
                continue
            splitter, marks = self.splitters[at], []
            if isinstance(cell, list):
                items = objects = [cell_text(item, relation) for item in cell if is_filled(item)]
            else:
                items = splitter.items(cell_text(cell, relation))
                marks = [item for item in items if item in splitter.missing]
                items = [item for item in items if item not in splitter.missing]
                objects = list(filter(None, map(splitter.object_of, items)))
                if len(objects) < len(items):
                    self.left_out.update(NOT_APPLICABLE for one in items if splitter.is_mark(one))
                    if report and any(map(splitter.is_mark, items)):
                        report.inapplicable.add(Query(subject, relation))
            pairs += [(relation, text) for text in objects]
            if unticked := at in self.tick_columns and not (items or marks):
                self.left_out[UNTICKED] += 1
            if items or unticked:
                filled |= 1 << at
            if report and marks:
                report.marks[Query(subject, relation)] = marks[0]
        if report:
            report.filled[subject] = report.filled.get(subject, 0) | filled
        self.left_out.update(UNNAMED_COLUMN for at in self.unnamed if is_filled(cells[at]))
        return pairs

    def _pairs(self, subject: str, cells: Sequence[Any]) -> list[tuple[str, str]]:
        """Return the row's (relation, object) pairs."""
        if not self.wants_relation:
            return [("", "")]
        if self.layout.lists:
            lists = [(name, cell_list(cells[at], name)) for name, at in self.layout.lists.items()]
            if not self.wants_object:
                return [(relation, "") for relation, items in lists if items]
            return [(name, cell_text(item, "object")) for name, items in lists for item in items]
        relation = normalise_space(self._text(cells, "relation"))
        if not self.wants_object:
            return [(relation, "")]
        cell = cells[self.columns["object"]]
        if isinstance(cell, list) or (self.object_lists and str(cell).lstrip().startswith("[")):
            query = Query(subject, relation)
            texts = [self._listed_object(query, item) for item in cell_list(cell, "object")]
            if self.cell_report and all(query) and not any(texts):
                self.cell_report.inapplicable.add(query)
            return [(relation, text) for text in texts or [""]]
        return [(relation, self._text(cells, "object"))]

    def _listed_object(self, query: Query, item: Any) -> str:
        if not (self.aliases and isinstance(item, list)):
            return cell_text(item, "object")
        names = [normalise_space(cell_text(name, "object")) for name in item]
        text, *others = usual_name_first(filter(None, names)) or [""]
        if self.cell_report and others:
            aliases, triple = self.cell_report.aliases, Triple(*query, text)
            aliases[triple] = tuple(dict.fromkeys([*aliases.get(triple, ()), *others]))
        return text

    def _text(self, cells: Sequence[Any], role: str) -> str:
        text = cell_text(cells[self.columns[role]], role)
        if not self.kgtk or (self.predictions and role == "object"):
            return text
        if role == "relation":
            return text.strip().removeprefix("/r/").removeprefix("at:")
        label = cell_text(cells[self.kgtk_labels[role]], role) if role in self.kgtk_labels else ""
        return kgtk_words(label.strip() or text.strip())

    def _as_words(self, entry: Entry) -> Entry | None:
        """Replace ConceptNet's URIs with words. Return None if they are in another language."""
        if not (self.kgtk or entry.relation.startswith("/r/") or CONCEPT_URI.match(entry.subject)):
            return entry
        subject = concept_words(entry.subject, self.language)
        text = entry.object if self.predictions else concept_words(entry.object, self.language)
        if subject is None or text is None or entry.relation.endswith("ExternalURL"):
            return None
        relation = entry.relation.removeprefix("/r/")
        return Entry(normalise_space(subject), relation, text, entry.score)

    def _number(self, cells: Sequence[Any], role: str) -> float | None:
        return cell_number(cells[self.columns[role]], role) if role in self.columns else None

    def _is_false(self, number: int, cells: Sequence[Any]) -> bool:
        truth = self.label(cells)
        if truth is not None:
            self.has_labels = True
        elif "label" in self.columns:
            cell = cells[self.columns["label"]]
            label = str(cell).strip() if is_filled(cell) else ""
            # A word shows the fault better than an empty cell does.
            if self.unclear_label is None or (label and not self.unclear_label[1]):
                self.unclear_label = number, label
        return truth is False


def _is_negated(cell: Any) -> bool:
    text = str(cell).strip() if is_filled(cell) else "false"
    negated = text.casefold() == "not" or label_of(text)
    if negated is None:
        raise RowError(f"has {show([text])} as its negation. Write true or Not, or leave it empty.")
    return negated
