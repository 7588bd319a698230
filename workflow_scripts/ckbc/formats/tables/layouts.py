"""Recognise a grid's header, and which of its columns hold what."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError, suggest
from ckbc.formats.tables.cells import NUMBER
from ckbc.formats.tables.grid import Grid, Row, filled_width, is_filled, option, show
from ckbc.formats.tables.headings import find_headings
from ckbc.formats.tables.known_layouts import KNOWN_HEADERS, KNOWN_ROWS
from ckbc.formats.tables.sheets import Sheet
from ckbc.formats.tables.vocabulary import (
    ATOMIC_V4_RELATIONS,
    COLUMN_NAMES,
    HEADER_WORD,
    NEGATION_NAMES,
    OWN_FLAGS,
    PREDICTION_NAMES,
    is_known_relation,
    label_of,
)
from ckbc.formats.tables.wide_detection import wide_evidence
from ckbc.kb.columns import Column
from ckbc.kb.text import name_key

ROLES = tuple(COLUMN_NAMES)
_KNOWN_PATTERNS = [list(map(re.compile, patterns)) for patterns in KNOWN_HEADERS.values()]
NAME_THE_COLUMNS = (
    f"If each row is a triple, give its subject, relation and object columns with "
    f"{option('columns')}: by name if there is a header, and only otherwise by position, from 1."
)
IF_WIDE = f"If it has a row for each subject and a column for each relation, give {option('wide')}."


@dataclass(frozen=True)
class Request:
    """What a reader needs from a grid."""

    roles: tuple[str, ...] = ROLES
    columns: tuple[str, ...] | None = None
    predictions: bool = False
    false_rows: bool = False
    """Take the rows that are labelled false, and not the others."""
    every_row: bool = False
    """Take the tuples that are labelled false or incomplete too."""
    in_memory: bool = False
    """Rows from a program, whose first is not suspected of being a header with unknown names."""
    as_typed: bool = False
    """Keep ATOMIC's "none" and closing full stops."""
    language: str = "en"
    """Of the ConceptNet URIs that are kept."""
    wide: bool = False
    split: str | None = None
    missing: tuple[str, ...] | None = None
    known_columns: Callable[[], Mapping[str, Column]] = dict
    """Looks up the relations of a wide sheet whose separator and marks need not be guessed."""

    def __post_init__(self) -> None:
        if self.columns and not self.wide:
            check_three_columns(self.columns)

    @classmethod
    def for_kb(cls, options: ReadOptions, **wanted: Any) -> "Request":
        """Build the request for a knowledge base, the only input that may be declared wide."""
        names = "columns", "language", "wide", "split", "missing"
        return cls(**{name: getattr(options, name) for name in names}, **wanted)

    @property
    def positions(self) -> list[int] | None:
        if self.columns and all(name.isdecimal() and int(name) for name in self.columns):
            return [int(name) - 1 for name in self.columns[: len(self.roles)]]
        return None

    def has_header(self, rows: Sequence[Row]) -> bool:
        if self.wide and self.columns:
            names = set(map(name_key, self.columns))
            return any(
                len(row.cells) > 1 and names <= set(map(name_key, row.cells)) for row in rows
            )
        return not self.wide and _header_index(rows, self) is not None


def check_three_columns(columns: object) -> None:
    if isinstance(columns, str) or not isinstance(columns, Collection) or len(columns) != 3:
        raise CkbcError(f"Name three columns, for subject, relation and object, not {columns!r}.")


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    """The position of each role, and of any "label", "negated", "weight" or "score"."""
    least_cells: int
    most_cells: int
    header: Sequence[Any] = ()
    start: int = 0
    """Where in the grid's sample the data begin."""
    lists: dict[str, int] = field(default_factory=dict)
    """In ATOMIC v4's layout, the column of each relation's objects."""
    unpack: Callable[[Sequence[Any]], Sequence[Any]] | None = None
    """In a known layout, from a row's cells to those that `columns` count."""
    warnings: list[str] = field(default_factory=list)
    wide: dict[int, str] = field(default_factory=dict)
    """In a wide sheet, the relation of each column that has one."""
    kinds: dict[int, Column] = field(default_factory=dict)
    """In a wide sheet, the kind, separator and marks for a gap of each relation's column."""
    header_rows: Sequence[Row] = ()
    """The header as it is written. A wide sheet's may have two rows, which `header` joins."""
    totals: frozenset[int] = frozenset()
    """The numbers of a wide sheet's total rows."""
    continued: dict[int, Row] = field(default_factory=dict)
    """By the number of each row that continues another, the row with its subject."""


def find_layout(grid: Grid, request: Request) -> Layout:
    if request.wide:
        if request.columns or not Request().has_header([Row(0, find_headings(grid).names)]):
            return _wide_layout(grid, request)
        layout = _long_layout(grid, request)
        warning = "Its header is that of a row for each triple, so it was not read as a wide sheet."
        return replace(layout, warnings=[warning, *layout.warnings])
    if request.roles != ROLES or request.columns or (request.in_memory and grid.names is None):
        return _long_layout(grid, request)
    rows = grid.sample if grid.names is None else [Row(0, grid.names)]
    if request.has_header(rows) or any(map(_is_known_row, rows)):
        return _long_layout(grid, request)
    sheet = Sheet(grid, language=request.language)
    evidence = wide_evidence(sheet)
    if evidence.unmistakable:
        return _wide_layout(grid, request)
    if evidence.likely and not request.predictions:  # Their objects may well be empty.
        raise CkbcError(
            f"{grid.source} does not seem to have a triple in each row, under "
            f"{show(sheet.header)}. {IF_WIDE} {NAME_THE_COLUMNS}"
        )
    return _long_layout(grid, request)


def _is_known_row(row: Row) -> bool:
    return any(re.fullmatch(known.first_cell, str(row.cells[0])) for known in KNOWN_ROWS.values())


def _wide_layout(grid: Grid, request: Request) -> Layout:
    grid.load()  # A column's kind must not depend on the order of the rows.
    sheet = Sheet(grid, request.columns, request.language)
    if not sheet.relations:
        raise CkbcError(
            f"{grid.source} has no column for a relation among {show(sheet.header)}. A wide sheet "
            "begins with a row that names the subjects' column and each relation."
        )
    known = request.known_columns()
    return Layout(
        {"subject": sheet.subject},
        least_cells=0,
        most_cells=len(sheet.header),
        header=sheet.header,
        start=sheet.headings.start,
        warnings=list(sheet.warnings()),
        wide=sheet.relations,
        kinds={
            at: sheet.column(at, request.split, request.missing, known.get(relation))
            for at, relation in sheet.relations.items()
        },
        header_rows=sheet.headings.rows,
        totals=sheet.totals,
        continued=sheet.continuations(),
    )


def _long_layout(grid: Grid, request: Request) -> Layout:
    if grid.names is not None:
        return _with_header(grid, grid.names, 0, request)
    index = _header_index(grid.sample, request)
    if index is not None:
        return _with_header(grid, grid.sample[index].cells, index + 1, request)
    if request.columns and not request.positions:
        widest = max(grid.sample, key=lambda row: sum(map(is_filled, row.cells)))
        return _with_header(grid, widest.cells, 0, request)  # Says which name is missing.
    return _without_header(grid, request)


def _header_index(rows: Sequence[Row], request: Request) -> int | None:
    for index, (_, cells) in enumerate(rows):
        if _relation_lists(cells):
            return index
        if any(map(is_known_relation, cells)) and sum(map(is_filled, cells)) >= len(request.roles):
            return None  # The data have begun.
        found = _named_roles(cells, request)
        if {"relation", *request.roles} <= set(found):
            return index
        # A list of subjects may well begin with "head" or "event".
        lone = (
            len(cells) == 1 and not request.columns and not name_key(cells[0]).startswith("subject")
        )
        if index == 0 and found == list(request.roles) and not lone:
            return index
    return None


def _named_roles(cells: Sequence[Any], request: Request) -> list[str]:
    return [role for role in ROLES if _matches(cells, role, request)]


def _matches(header: Sequence[Any], role: str, request: Request) -> list[int]:
    """Return the positions of the columns whose names suit a role best."""
    plain, *others = COLUMN_NAMES[role]
    known = _known_names(header, role)
    groups = [plain & known, plain, known, *others]
    if request.columns and not request.positions:
        name = request.columns[ROLES.index(role)]
        if header.count(name) == 1:
            return [header.index(name)]
        groups = [{name_key(name)}]
    elif request.predictions and role == "object":
        groups = [PREDICTION_NAMES, *groups]  # An object beside a prediction is its reference.
    names = list(map(name_key, header))
    matches = ([at for at, name in enumerate(names) if name in group] for group in groups)
    return next(filter(None, matches), [])


def _known_names(header: Sequence[Any], role: str) -> set[str]:
    """Return a role's folded names, if the header has all three columns of a known layout."""
    names = [(name, str(name).strip().lower()) for name in header]

    def matching(pattern: re.Pattern[str]) -> set[str]:
        return {name_key(name) for name, lowered in names if pattern.fullmatch(lowered)}

    for patterns in _KNOWN_PATTERNS:
        if all(map(matching, patterns)):
            return matching(patterns[ROLES.index(role)])
    return set()


def _relation_lists(header: Sequence[Any]) -> dict[str, int]:
    names = list(map(name_key, header))
    relations = {name_key(relation): relation for relation in ATOMIC_V4_RELATIONS}
    lists = {relations[name]: at for at, name in enumerate(names) if name in relations}
    return lists if "event" in names and len(lists) > 1 else {}


def _with_header(grid: Grid, header: Sequence[Any], start: int, request: Request) -> Layout:
    names = list(map(name_key, header))
    lists = {} if request.columns else _relation_lists(header)
    if lists:
        columns = {"subject": names.index("event")}
    elif request.positions:
        columns = _by_position(grid, request, len(header))
    else:
        columns = {role: _named_column(grid, header, role, request) for role in request.roles}
    for extra in ("label", "score"):
        if extra in names and names.index(extra) not in columns.values():
            columns[extra] = names.index(extra)
    for at, name in enumerate(names):
        if name in NEGATION_NAMES and at not in columns.values():
            columns["negated"] = at
    least = max(filled_width(header), max(columns.values()) + 1)
    further = {
        at: repr(header[at]) for at, name in enumerate(names) if name not in {"", *OWN_FLAGS}
    }
    warnings = _ignored_labels(grid.sample[start:], further, columns, request)
    rows = grid.sample[start - 1 : start] if start else ()
    return Layout(
        columns, least, len(header), header, start, lists, warnings=warnings, header_rows=rows
    )


def _named_column(grid: Grid, header: Sequence[Any], role: str, request: Request) -> int:
    matches = _matches(header, role, request)
    if len(matches) == 1:
        return matches[0]
    if matches:
        problem = f"several columns that could be the {role}: {show([header[i] for i in matches])}."
    elif request.columns:
        name = request.columns[ROLES.index(role)]
        problem = f"no column {name!r}. {suggest(name, map(str, filter(is_filled, header)))}"
    else:
        problem = f"no {role} column among {show(header)}."
    raise CkbcError(f"{grid.source} has {problem} {NAME_THE_COLUMNS}{_if_wide(request)}")


def _if_wide(request: Request) -> str:
    return f" {IF_WIDE}" if request.roles == ROLES and not request.predictions else ""


def _by_position(grid: Grid, request: Request, width: int) -> dict[str, int]:
    positions = request.positions or []
    if max(positions) >= width:
        raise CkbcError(
            f"{grid.source} has no column {max(positions) + 1}, only {width}. {NAME_THE_COLUMNS}"
        )
    return dict(zip(request.roles, positions, strict=True))


def _without_header(grid: Grid, request: Request) -> Layout:
    lengths = Counter(len(row.cells) for row in grid.sample)
    length = max(lengths, key=lambda length: (length >= len(request.roles), lengths[length]))
    rows = [row for row in grid.sample if len(row.cells) == length]
    width = max(filled_width(row.cells) for row in rows)
    for first_cell, least_cells, unpack in () if request.columns else KNOWN_ROWS.values():
        marked = [row for row in rows if re.fullmatch(first_cell, str(row.cells[0]))]
        if width >= least_cells and 2 * len(marked) >= len(rows):
            places = {role: at for at, role in enumerate(ROLES)}
            return Layout(places, width, length, unpack=unpack)
    if length < len(request.roles):
        if len(_named_roles(rows[0].cells, request)) > 1:
            return _with_header(grid, rows[0].cells, 0, request)  # Says which column is missing.
        raise _too_few_columns(grid, rows, request)
    if request.positions:
        columns = _by_position(grid, request, length)
    else:
        width = max(width, len(request.roles))
        columns = _by_content(grid, rows, width)
    warnings = [] if request.in_memory else _unknown_header(grid, rows, columns, request)
    if width == 4 and 3 not in columns.values():
        if request.predictions and _is_numeric(rows, 3):
            columns["score"] = 3
        elif columns.get("relation") == 0 and _is_numeric(rows, 3):  # ConceptNet-100k
            columns["weight"] = 3
        elif _is_labels(rows, 3):
            columns["label"] = 3
    warnings += _ignored_labels(rows, {at: str(at + 1) for at in range(width)}, columns, request)
    return Layout(columns, max(width, max(columns.values()) + 1), length, warnings=warnings)


def _too_few_columns(grid: Grid, rows: Sequence[Row], request: Request) -> CkbcError:
    remedy = (
        f"Give each row {', '.join(request.roles)}, separated by tabs, commas, semicolons or bars"
    )
    number, cells = grid.sample[0]
    if len(cells) == 1 and " " in str(rows[-1].cells[0]).strip():
        remedy += ", and not by spaces, which may stand inside a cell"
    if len(cells) == 1 and str(cells[0]).strip().isdecimal():
        return grid.fault(number, f"seems to be a count of the rows. Delete that line. {remedy}.")
    number, cells = rows[0]
    wide = _if_wide(request) if len(cells) > 1 else ""
    return grid.fault(number, f"has no {ROLES[len(cells)]}: {show(cells)}. {remedy}.{wide}")


def _by_content(grid: Grid, rows: Sequence[Row], width: int) -> dict[str, int]:
    if width == 1:
        return {"subject": 0}
    known = [sum(is_known_relation(row.cells[at]) for row in rows) for at in range(width)]
    # Another column must be mostly relations to displace the second.
    relation = max(range(width), key=lambda at: (known[at], at == 1))
    if 2 * known[relation] < len(rows):
        relation = 1
    weighted = width == 4 and known[relation] and _is_numeric(rows, 3)
    labelled = width == 4 and label_of(rows[0].cells[3]) is not None and _is_labels(rows, 3)
    if width <= 3 or weighted or labelled or (relation == 1 and known[1]):
        others = [at for at in range(width) if at != relation]
        return {"relation": relation, **dict(zip(("subject", "object"), others, strict=False))}
    raise grid.fault(
        rows[0].number,
        f"has {width} columns and is no known header: {show(rows[0].cells)}. "
        f"{NAME_THE_COLUMNS} {IF_WIDE}",
    )


def _unknown_header(
    grid: Grid, rows: Sequence[Row], columns: dict[str, int], request: Request
) -> list[str]:
    """Return a warning if the first row may be a header with unknown names.

    A header taken for data adds a false triple, and may swap the columns. So strong evidence of
    one is an error, unless the user gave positions.
    """
    filled = [row for row in rows if sum(map(is_filled, row.cells)) >= len(columns)]
    if "relation" not in columns or not filled:
        return []
    number, cells = filled[0]
    first, *others = relations = [str(row.cells[columns["relation"]]) for row in filled]
    counts = Counter(relations)
    wide = is_known_relation(first) and sum(map(is_known_relation, cells)) > 1
    if counts[first] > 1 or (is_known_relation(first) and not wide):
        return []
    named = _named_roles(cells, Request())
    worded = len(named) + sum(bool(HEADER_WORD.fullmatch(name_key(cell))) for cell in cells) > 1
    plausible = sum(counts[name] > 1 or is_known_relation(name) for name in others)
    stands_out = 2 * plausible > len(others)
    problem = f"may be a header with unknown names: {show(cells)}."
    strong = wide or "relation" in named or len(named) > 1 or (worded and stands_out)
    if strong and not request.positions:
        raise grid.fault(number, f"{problem} {NAME_THE_COLUMNS} {IF_WIDE}")
    recurs = any(cells[at] == row.cells[at] for row in filled[1:] for at in columns.values())
    if strong or worded or (stands_out and not recurs):
        return [
            f"{grid.unit.capitalize()} {number} was read as data, but {problem} "
            f"If it is one, name its subject, relation and object with {option('columns')}."
            + _if_wide(request)
        ]
    return []


def _ignored_labels(
    rows: Sequence[Row], names: dict[int, str], columns: dict[str, int], request: Request
) -> list[str]:
    if request.predictions or "object" not in request.roles or "label" in columns:
        return []
    return [
        f"Column {name} looks like labels, but was ignored: its false rows count as true. "
        "To leave them out, name it `label` in a header."
        for at, name in names.items()
        if at not in columns.values()
        and False in (labels := [label_of(row.cells[at]) for row in rows if at < len(row.cells)])
        and 4 * labels.count(None) <= len(labels)
    ]


def _is_labels(rows: Sequence[Row], column: int) -> bool:
    """Return whether a column is mostly labels, and not counts or letters like "n" for noun."""
    cells = [str(row.cells[column]) for row in rows if is_filled(row.cells[column])]
    others = [cell for cell in cells if label_of(cell) is None]
    clear = any(label_of(cell) or NUMBER.fullmatch(cell) for cell in cells)
    return clear and 2 * len(others) < len(cells) and not any(map(NUMBER.fullmatch, others))


def _is_numeric(rows: Sequence[Row], column: int) -> bool:
    """Return whether at least half of a column is numbers. The rest are later reported by line."""
    return 2 * sum(bool(NUMBER.fullmatch(str(row.cells[column]))) for row in rows) >= len(rows)
