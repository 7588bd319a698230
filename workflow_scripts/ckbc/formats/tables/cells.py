"""The text of one cell."""

import ast
import json
import re
from datetime import date, time, timedelta
from math import isnan
from numbers import Number
from typing import Any

from ckbc.formats.tables.grid import ABSENT
from ckbc.formats.tables.limits import LONG_CELL, MAX_CELL_CHARACTERS

QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


class Typed(str):
    """The text of a cell that its file stores as a number or a truth value."""

    __slots__ = ()

    @property
    def value(self) -> Any:
        return json.loads(self.lower())


class Truth(Typed):
    """The text of a cell that is stored as true or false."""

    __slots__ = ()


class Listed(str):
    """The text of a cell that JSON stores as a list of its objects."""

    objects: list[str]


class Dated(str):
    """The ISO text of a cell that a workbook stores as a date or a time."""

    __slots__ = ()


# Numbers stay as typed: 1.50 is not 1.5. NaN is how Python writes a missing value.
parse_json = json.JSONDecoder(
    parse_float=Typed, parse_int=Typed, parse_constant=lambda _: None
).decode


class RowError(Exception):
    """A fault in a row, worded to follow "FILE: line N"."""


def in_quotes(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def cell_text(cell: Any, role: str) -> str:
    if isinstance(cell, str):
        if len(cell) > MAX_CELL_CHARACTERS:
            raise RowError(LONG_CELL)
        if not cell.isascii():
            try:
                cell.encode()
            except UnicodeEncodeError:
                raise RowError(f"has half a Unicode character in its {role}. Retype it.") from None
        return cell
    if cell is ABSENT:
        raise RowError(f"has no {role}. Add it, or delete the row.")
    if cell is None or (isinstance(cell, float) and isnan(cell)):
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, Number | date | time | timedelta):
        return str(cell)
    raise RowError(f"has a nested value as its {role}. Put plain text there.")


def cell_list(cell: Any, column: str) -> list[Any]:
    """Return the items of a cell that holds a list, or a list as JSON or Python writes it."""
    if isinstance(cell, list):
        return cell
    text = cell_text(cell, column).strip()
    try:
        items = parse_json(text) if text not in ("", "[]") else []
    except (ValueError, RecursionError):
        items = _python_list(text)
    if not isinstance(items, list):
        raise RowError(f'has {text[:40]!r} under {column}. Write a JSON list there: ["a", "b"].')
    return items


def _python_list(text: str) -> Any:
    try:
        items = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    # NumPy writes ['a' 'b'], which Python takes for ['ab'].
    return items if repr(items).replace(" ", "") == text.replace(" ", "") else None


def cell_number(cell: Any, role: str) -> float | None:
    text = "" if cell is ABSENT else cell_text(cell, role).strip()
    try:
        number = float(text or "nan")
    except ValueError:
        raise RowError(f"has {text[:40]!r} as its {role}. Write a number, such as 0.5.") from None
    return None if isnan(number) else number
