"""Wide sheets: a row for each subject, a column for each relation, several objects in a cell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from ckbc.errors import CkbcError, suggest
from ckbc.formats.tables.cells import NUMBER, QUOTED, in_quotes
from ckbc.formats.tables.grid import Grid, Row, is_filled, option, show
from ckbc.formats.tables.vocabulary import COLUMN_NAMES, NOT_RELATIONS, is_known_relation
from ckbc.kb.text import name_key, normalise_space

UNKNOWN_MARK = "?"
NOT_APPLICABLE_MARKS = {"-", "\N{EN DASH}", "\N{EM DASH}", "n/a"}
# Folded names that belong to a table with a row for each triple.
LONG_NAMES = {"link", "attribute", "verb", "value", "target", "object", "objects"}
LONG_NAMES |= COLUMN_NAMES["relation"][0]
RELATION_STYLE = re.compile(r"\S*[^\W\d_]_[^\W\d_]\S*|[A-Z]?[a-z]+([A-Z][a-z]+)+")
MOST_TITLE_ROWS = 20
USUAL_JOINT = "; "


@dataclass(frozen=True)
class Splitter:
    """Splits a cell into objects and joins them. Quotes enclose an object that could be misread."""

    separator: str | None = None
    """With None, semicolons and line breaks separate. With "", nothing does."""

    @cached_property
    def _between(self) -> str:
        return r"[;\n]" if self.separator is None else re.escape(self.separator) or "(?!)"

    @cached_property
    def _item(self) -> re.Pattern[str]:
        end = rf"(?:{self._between}|\Z)"
        return re.compile(rf"(?s)( *{QUOTED.pattern} *?|.*?){end}")

    def items(self, text: str) -> list[str]:
        """Split a cell into its objects and marks, as they are written."""
        return [item.strip() for item in self._item.findall(text) if item.strip()]

    def object_of(self, item: str) -> str:
        """Return an item's object without its quotes, or "" if the item is a mark."""
        if QUOTED.fullmatch(item):
            return normalise_space(item[1:-1].replace('""', '"'))
        return "" if is_mark(item) else normalise_space(item)

    def join(self, objects: Sequence[str], joint: str) -> str:
        return joint.join(map(self.written, objects))

    def written(self, text: str) -> str:
        """Return an object as a cell holds it: in quotes if it could be misread."""
        if text.startswith('"') or is_mark(text) or re.search(self._between, text):
            return in_quotes(text)
        return text

    def joints(self, text: str) -> list[str]:
        """Return the separators in a cell, with the spaces around them."""
        return re.findall(rf" *{self._between} *", text)


class WideColumns(NamedTuple):
    header: Sequence[Any]
    start: int
    """Where in the grid's sample the data begin."""
    subject: int
    relations: dict[int, str]


def is_mark(text: str) -> bool:
    """Return whether a cell's text stands for no object."""
    return text == UNKNOWN_MARK or text.casefold() in NOT_APPLICABLE_MARKS


def wide_columns(grid: Grid, chosen: Sequence[str] | None = None) -> WideColumns:
    """Find a wide sheet's header, its subject column and its relation columns.

    `chosen` names the subject's column and then, if not all others are meant, the relations'.
    """
    start = 0 if grid.names is not None else _header_index(grid.sample) + 1
    header = grid.names if grid.names is not None else grid.sample[start - 1].cells
    rows = grid.sample[start:]
    named = [_column(grid, header, name) for name in chosen or ()]
    subject = named[0] if named else _subject_column(header, rows)
    others = range(0 if named else subject + 1, len(header))
    places = named[1:] or [at for at in others if name_key(header[at]) not in NOT_RELATIONS]
    relations = {at: normalise_space(str(header[at])) for at in sorted(places) if at != subject}
    return WideColumns(header, start, subject, relations)


def _header_index(rows: Sequence[Row]) -> int:
    """Find the first row that is about as full as any: titles and group headings are emptier."""
    filled = [sum(map(is_filled, row.cells)) for row in rows]
    enough = min(max(filled), max(2, 0.65 * max(filled)))
    index = next((at for at in range(MOST_TITLE_ROWS)[: len(rows)] if filled[at] >= enough), 0)
    # A fuller row of names below is the header, and this one a line such as "Saved on, 2 May".
    if filled[index] == 2 < max(filled) and is_filled(rows[index].cells[0]):
        return index + 1 if filled[index + 1 : index + 2] == [3] else index
    return index


def _column(grid: Grid, header: Sequence[Any], name: str) -> int:
    if name in header:
        return list(header).index(name)
    if name_key(name) and name_key(name) in (folded := list(map(name_key, header))):
        return folded.index(name_key(name))
    if name.isdecimal() and 0 < int(name) <= len(header):
        return int(name) - 1
    known = map(str, filter(is_filled, header))
    raise CkbcError(f"{grid.source} has no column {name!r}. {suggest(name, known)}")


def _subject_column(header: Sequence[Any], rows: Sequence[Row]) -> int:
    """Find the column named "subject", else the first with words: row numbers may come first."""
    names = list(map(name_key, header))
    if "subject" in names:
        return names.index("subject")
    for at, name in enumerate(names[:-1]):
        texts = list(filter(None, _texts(rows, at)))
        if texts and name != "id" and not _counts_up(texts):
            return at
    return next((at for at, cell in enumerate(header) if is_filled(cell)), 0)


def _counts_up(texts: Sequence[str]) -> bool:
    return texts[0] in ("0", "1") and all(map(str.isdecimal, texts))


def _texts(rows: Sequence[Row], at: int) -> list[str]:
    cells = (row.cells[at] if at < len(row.cells) else None for row in rows)
    return [str(cell).strip() if is_filled(cell) else "" for cell in cells]


class WideEvidence(NamedTuple):
    """How strongly a grid's first rows suggest a wide sheet."""

    possible: bool = False
    likely: bool = False
    """Too likely to be read as triples unasked."""
    unmistakable: bool = False


def wide_evidence(grid: Grid) -> WideEvidence:
    header, start, subject, relations = wide_columns(grid)
    rows = [row for row in grid.sample[start:] if row.cells != header]
    columns = {at: _texts(rows, at) for at in relations}
    subjects = list(filter(None, _texts(rows, subject)))
    if not (subjects and relations) or any(map(_holds_relations, columns.values())):
        return WideEvidence()
    names = [str(header[subject]), *relations.values()]
    if (
        any(name_key(name) in LONG_NAMES for name in names)
        or 2 * sum(bool(NUMBER.fullmatch(name)) for name in names) >= len(names)
        or any(name in columns[at] for at, name in relations.items())
        or names[0] in subjects
    ):
        return WideEvidence()
    # Where subjects and objects have underscores too, a first row of such words proves nothing.
    styled_data = any(map(RELATION_STYLE.fullmatch, chain(names[:1], subjects, *columns.values())))
    if sum(map(is_known_relation if styled_data else _looks_like_relation, names[1:])) > 1:
        return WideEvidence(True, True, not _are_lists(subjects))
    if len(set(subjects)) < 0.9 * len(subjects):
        return WideEvidence()
    if _are_lists(subjects) and len(relations) > 2:
        return WideEvidence(True, True)
    # A table of triples has three columns that are full, with one value in each cell.
    uneven = [sum(not text or ";" in text for text in texts) for texts in columns.values()]
    lists_first = any(";" in text for text in columns[min(relations)])
    if len(relations) <= 2:
        likely = len(rows) >= 5 and sum(uneven) >= max(2, len(rows) / 10)
        return WideEvidence(True, likely, lists_first and all(uneven) and len(relations) == 2)
    many = len(relations) >= 4 and len(rows) >= 10
    return WideEvidence(True, any(uneven), len(rows) > 1 and (many or uneven.count(0) < 2))


def _are_lists(subjects: Sequence[str]) -> bool:
    return 10 * sum(";" in subject for subject in subjects) > len(subjects)


def _looks_like_relation(text: str) -> bool:
    return is_known_relation(text) or bool(RELATION_STYLE.fullmatch(text))


def _holds_relations(texts: Sequence[str]) -> bool:
    return 2 * sum(map(_looks_like_relation, texts)) > len(texts)


def wide_fit(grid: Grid) -> tuple[bool, ...]:
    """Return a sort key for a workbook's sheets: the greater, the more like a wide sheet."""
    evidence = wide_evidence(grid)
    return evidence.unmistakable, evidence.possible, bool(wide_columns(grid).relations)


def wide_doubts(grid: Grid, columns: WideColumns, split: str | None) -> Iterator[str]:
    """Yield a warning and a remedy if the header, subjects or separator seem to be mistaken."""
    header, start, subject, relations = columns
    rows = [row for row in grid.sample[start:] if row.cells != header]
    if any(name in _texts(rows, at) for at, name in relations.items()):
        yield (
            f"The relations' names were taken from a row that may be data: {show(header)}. "
            "If it is, put a row of names above it."
        )
    subjects = list(filter(None, _texts(rows, subject)))
    if _are_lists(subjects) or 2 * len(set(subjects)) < len(subjects):
        yield (
            f"The subjects' column has lists or many repeats: {show(subjects[:3])}. "
            f"If they are in another, give --wide and name it with {option('columns')}."
        )
    if split is None:
        yield from _other_separator([text for at in relations for text in _texts(rows, at)])


def _other_separator(texts: Sequence[str]) -> list[str]:
    for mark in ",|/":
        found = [text for text in texts if re.search(rf"\D[{mark}]\D", text) and not is_mark(text)]
        found = [text for text in found if not text.startswith(("[", '"', "http"))]
        if len(found) > sum(";" in text or "\n" in text for text in texts):
            return [
                f"Cells such as {found[0][:40]!r} were read as one object each. If they hold "
                f"several, give {option('split', repr(mark))}."
            ]
    return []
