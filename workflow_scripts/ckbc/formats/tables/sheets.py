"""The parts of a wide sheet: its subjects' column, its relations' columns, and its special rows."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ckbc.errors import CkbcError, suggest
from ckbc.formats.tables.grid import Grid, Row, is_filled, option, show
from ckbc.formats.tables.headings import find_headings
from ckbc.formats.tables.kinds import AMOUNT, MINUS_ONE, find_column, kind_of, values_in
from ckbc.formats.tables.vocabulary import ID_NAMES, NOT_RELATIONS
from ckbc.kb.columns import Column, ColumnKind
from ckbc.kb.text import name_key, normalise_space
from ckbc.kb.wording import is_predicate, words_of

_TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?:?|sum:?")


class Sheet:
    """A grid's sample, taken for a wide sheet.

    `chosen` names the subject's column and then, if not all others are meant, the relations'.
    """

    def __init__(self, grid: Grid, chosen: Sequence[str] | None = None, language: str = "en"):
        self.grid = grid
        self.headings = find_headings(grid)
        self.header = self.headings.names
        repeats = [row.cells for row in self.headings.rows]
        rows = [row for row in grid.sample[self.headings.start :] if row.cells not in repeats]
        self.totals = frozenset(row.number for row in rows if _is_total(row))
        self.rows = [row for row in rows if row.number not in self.totals]
        self._keys = list(map(name_key, self.header))
        self._places = {key: at for at, key in reversed(list(enumerate(self._keys))) if key}
        self._kinds: dict[int, ColumnKind] = {}

        named = [self._named(name) for name in chosen or ()]
        self.subject = named[0] if named else self._subject_column(language)
        places = named[1:] or [at for at in range(len(self.header)) if self._holds_facts(at)]
        self.relations = {at: self._relation(at) for at in sorted(places) if at != self.subject}

    @cached_property
    def texts(self) -> list[list[str]]:
        """Return each column's cells. The text of a merged cell counts once."""
        columns = [[""] * len(self.rows) for _ in self.header]
        for index, (number, cells) in enumerate(self.rows):
            for at, cell in enumerate(cells[: len(columns)]):
                if is_filled(cell) and cell != [] and (number, at) not in self.grid.under_merge:
                    columns[at][index] = str(cell).strip()
        return columns

    def kind(self, at: int) -> ColumnKind:
        """Return the kind of a column."""
        if at not in self._kinds:
            self._kinds[at] = kind_of(self.header[at], values_in(self.texts[at]))
        return self._kinds[at]

    def column(
        self, at: int, split: str | None, missing: Sequence[str] | None, known: Column | None = None
    ) -> Column:
        """Describe a relation's column. The user, the header and `known` outweigh its cells."""
        found = find_column(self.relations[at], self.texts[at], missing)
        if known:
            found = Column(found.kind, known.separator, (found if missing else known).missing)
        marks = found.missing.intersection(MINUS_ONE, self.texts[at])
        if marks and missing is None and not known and found.kind == "number":
            raise self.grid.fault(
                self.rows[self.texts[at].index(min(marks))].number,
                f"has {min(marks)} under {self.header[at]!r}, where no other number is negative. "
                f"Say what marks a gap with {option('missing')}: --missing=NA,{min(marks)} if it "
                "does, and --missing=NA if it is a value.",
            )
        return found.with_separator(self.headings.separators.get(at)).with_separator(split)

    def continuations(self) -> dict[int, Row]:
        """Return, by the number of each row that continues another, the row with its subject."""
        identifiers = [
            at
            for at in range(self.subject)
            if self._keys[at] in ID_NAMES or self.kind(at) in ("code", "link")
        ]
        continued, above = {}, None
        for index, row in enumerate(self.rows):
            filled = [str(cell) for cell in row.cells if is_filled(cell)]
            may_be_total = row is self.rows[-1] and all(map(AMOUNT.fullmatch, filled))
            if any(map(is_filled, row.cells[self.subject : self.subject + 1])):
                above = row
            elif may_be_total or any(self.texts[at][index] for at in identifiers):
                above = None
            elif above:
                continued[row.number] = above
        return continued

    def warnings(self) -> Iterator[str]:
        """Yield a warning and a remedy if the header or the subjects seem to be mistaken."""
        if any(name in self.texts[at] for at, name in self.relations.items()):
            yield (
                f"The relations' names were taken from a row that may be data: "
                f"{show(self.header)}. If it is, put a row of names above it."
            )
        subjects = list(filter(None, self.texts[self.subject]))
        if are_lists(subjects) or repeat(subjects):
            yield (
                f"The subjects' column has lists or many repeats: {show(subjects[:3])}. "
                f"If they are in another, give --wide and name it with {option('columns')}."
            )

    def _named(self, name: str) -> int:
        if name in self.header:
            return self.header.index(name)
        if name_key(name) in self._places:
            return self._places[name_key(name)]
        if name.isdecimal() and 0 < int(name) <= len(self.header):
            return int(name) - 1
        known = filter(is_filled, self.header)
        raise CkbcError(f"{self.grid.source} has no column {name!r}. {suggest(name, known)}")

    def has_label(self, at: int) -> bool:
        """Return whether a column has identifiers that another names, as `xLabel` does `x`."""
        key = self._keys[at]
        return bool(key) and f"{key}label" in self._places and self.kind(at) in ("link", "code")

    def _relation(self, at: int) -> str:
        named = self._places.get(self._keys[at].removesuffix("label"), at)
        return normalise_space(self.header[named if self.has_label(named) else at])

    def _is_row_numbers(self, at: int) -> bool:
        texts = list(filter(None, self.texts[at]))
        return bool(texts) and texts[0] in ("0", "1") and all(map(str.isdecimal, texts))

    def _holds_facts(self, at: int) -> bool:
        cells = (row.cells[at] for row in self.rows if at < len(row.cells))
        return not (
            self._keys[at] in NOT_RELATIONS
            or self.has_label(at)
            or (at == 0 < self.subject and self._is_row_numbers(at) and not repeat(self.texts[at]))
            or any(_is_nested(cell) for cell in cells if type(cell) is not str)
        )

    def _subject_column(self, language: str) -> int:
        """Find the column of names: the first, unless it is plainly a code or a relation."""
        if "subject" in self._places:
            return self._places["subject"]
        filled = [
            at
            for at, texts in enumerate(self.texts)
            if any(texts)
            and self._keys[at] not in ID_NAMES
            and not (self._is_row_numbers(at) or self.has_label(at))
        ]
        if not filled:
            return next((at for at, name in enumerate(self.header) if name), 0)
        if "name" in self._places and self._is_key(self._places["name"]):
            return self._places["name"]
        first = filled[0]
        if self._could_be_subjects(first) and self.texts[first][0]:
            return first

        def preference(at: int) -> tuple[bool, bool]:
            words = words_of(self.header[at])
            is_name = not {"name", "label", "title"}.isdisjoint(words)
            return is_name and language in words, is_name

        keys = [at for at in filled if self._is_key(at) and self._could_be_subjects(at)]
        return max(keys, key=preference, default=first)

    def _could_be_subjects(self, at: int) -> bool:
        texts = list(filter(None, self.texts[at]))
        return (
            self.kind(at) == "words"
            and self._keys[at] not in NOT_RELATIONS - {""}
            and not (is_predicate(self.header[at]) or are_lists(texts) or repeat(texts))
        )

    def _is_key(self, at: int) -> bool:
        """Return whether nearly every row has a value of its own in a column."""
        return len(set(values_in(self.texts[at]))) >= 0.9 * len(self.rows)


def are_lists(texts: Sequence[str]) -> bool:
    """Return whether more than a tenth of some cells hold lists."""
    return 10 * sum(";" in text for text in texts) > len(texts)


def repeat(texts: Sequence[str]) -> bool:
    """Return whether most of some cells repeat another."""
    return 2 * len(set(texts)) < len(texts)


def _is_nested(cell: object) -> bool:
    items = cell if isinstance(cell, list) else [cell]
    return any(isinstance(item, dict | list) for item in items)


def _is_total(row: Row) -> bool:
    """Return whether a row has "Total" and only figures. A firm of that name has words too."""
    words = (str(cell).strip() for cell in row.cells if is_filled(cell))
    words = (text for text in words if not re.match(r"\W*\d", text))
    return bool(_TOTAL.fullmatch(next(words, ""))) and next(words, None) is None
