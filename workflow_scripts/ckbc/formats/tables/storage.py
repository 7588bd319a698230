"""How a table stores a new value: in the type and the spelling of those in its column."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any

from ckbc.formats.tables.cells import Dated, Listed, Truth, Typed
from ckbc.formats.tables.contents import Contents
from ckbc.formats.tables.values import UnwritableError
from ckbc.formats.tables.vocabulary import label_of
from ckbc.kb.triples import Triple

# Not 007, which is a code.
_NUMBER = re.compile(
    r"-?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?"
)
_MOST_DIGITS = 15
_MOMENTS: dict[str, Any] = {
    r"\d{4}-\d\d-\d\d": date,
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?": datetime,
    r"\d\d:\d\d(:\d\d)?": time,
}


class Storage:
    """The rules of text and JSON, which other formats extend. A refusal is an UnwritableError."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.column_of = {name: at for at, name in reversed(contents.layout.wide.items())}

    def check(self, number: int, at: int) -> None:
        """Refuse a cell that must not be written to."""

    def check_new_row(self, number: int, at: int) -> None:
        """Refuse a cell of the new row that would get this number."""

    def value(self, at: int, relation: str, text: str) -> str:
        """Return a text as its cell will be read, and of the type that it is stored as."""
        types = self.contents.typed.get(self.contents.group(at, relation), {})
        if self.contents.has_lists(at):
            listed = Listed(text)
            listed.objects = self.contents.reader.splitters[at].objects(text)
            return listed
        truth = label_of(text) if text.isalpha() else None
        if truth is not None and (Truth in types or bool in types):
            return Truth(str(truth).upper() if Truth in types else str(truth).lower())
        if truth is not None and (at, truth) in self._answers:
            return self._answers[at, truth]
        if Dated in types and (moment := _as_moment(text)):
            return moment
        return (as_number(text) or text) if Typed in types else text

    def spelling(self, triple: Triple) -> str:
        """Return a new triple's object as it will be read: 0.40 may become 0.4."""
        at = self.contents.layout.columns.get("object", self.column_of.get(triple.relation))
        with suppress(UnwritableError):  # Planning names the cause.
            return triple.object if at is None else self.value(at, *triple[1:])[:]
        return triple.object

    @cached_property
    def _answers(self) -> dict[tuple[int, bool | None], str]:
        """Return how each column of ticks, or of yes and no, writes the two."""
        contents = self.contents
        return {
            (at, column.kind == "tick" or label_of(text)): text
            for at, column in contents.layout.kinds.items()
            if column.kind in ("yes/no", "tick")
            for row in contents.data
            if (text := contents.text(row, at).strip())
            and not contents.reader.splitters[at].is_mark(text)
        }


def as_number(text: str, divisor: int = 1) -> Typed | None:
    """Return a number as a file gives it back, or None if it is none or would lose digits."""
    if not _NUMBER.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "")) / divisor
    if len(number.normalize().as_tuple().digits) > _MOST_DIGITS:
        return None
    return Typed(repr(float(number) + 0).removesuffix(".0"))


def _as_moment(text: str) -> Dated | None:
    for pattern, kind in _MOMENTS.items():
        # Spreadsheets disagree on the days before March 1900.
        if re.fullmatch(pattern, text) and (kind is time or text >= "1900-03"):
            with suppress(ValueError):
                return Dated(str(kind.fromisoformat(text)).removesuffix(" 00:00:00"))
    return None
