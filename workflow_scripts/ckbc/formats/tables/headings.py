"""Find a wide sheet's header, of one row or two, and give each column a name of its own."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from ckbc.files import numbered
from ckbc.formats.tables.cells import NUMBER
from ckbc.formats.tables.grid import Grid, Row, is_filled
from ckbc.kb.text import normalise_space

MOST_TITLE_ROWS = 20
# The second row of a ROBOT template says how each column becomes OWL.
_ROBOT_CELL = re.compile(r"|ID|LABEL|[A-Z_]*TYPE.*|>*[A-Z]{1,2} .+|DOMAIN.*|RANGE.*|CHARACT.*")


class Headings(NamedTuple):
    names: list[str]
    rows: Sequence[Row]
    """The header's rows, as they are written. There are none where the format names its columns."""
    start: int
    """Where in the grid's sample the data begin."""
    separators: dict[int, str]
    """Those that the header declares, by column."""


def find_headings(grid: Grid) -> Headings:
    """Return the header of a grid that is taken for a wide sheet."""
    if grid.names is not None:
        return Headings(_distinct(grid.names), (), 0, {})
    at = _full_row(grid.sample)
    names = _texts(grid.sample[at])
    pair = grid.sample[at : at + 2]
    below = _texts(pair[-1])
    if len(pair) == 2 and {"ID", "LABEL"} <= set(below) and all(map(_ROBOT_CELL.fullmatch, below)):
        separators = {column: cell.partition("SPLIT=")[2] for column, cell in enumerate(below)}
        return Headings(_distinct(names), pair, at + 2, separators)
    for top in range(max(at - 1, 0), min(at + 1, len(grid.sample) - 1)):
        pair = grid.sample[top : top + 2]
        if joined := _joined(*map(_texts, pair)):
            return Headings(_distinct(joined), pair, top + 2, {})
    return Headings(_distinct(names), [grid.sample[at]], at + 1, {})


def _texts(row: Row) -> list[str]:
    return [str(cell).strip() if is_filled(cell) else "" for cell in row.cells]


def _full_row(rows: Sequence[Row]) -> int:
    """Find the first row that is about as full as any: titles and group headings are emptier."""
    filled = [sum(map(is_filled, row.cells)) for row in rows]
    enough = min(max(filled), max(2, 0.65 * max(filled)))
    index = next((at for at in range(MOST_TITLE_ROWS)[: len(rows)] if filled[at] >= enough), 0)
    # A fuller row of names below is the header, and this one a line such as "Saved on, 2 May".
    if filled[index] == 2 < max(filled) and is_filled(rows[index].cells[0]):
        return index + 1 if filled[index + 1 : index + 2] == [3] else index
    return index


def _joined(top: Sequence[str], low: Sequence[str]) -> list[str] | None:
    """Return names such as "diet summer", if `top` has headings for groups of those in `low`."""
    pairs = list(zip_longest(top, low, fillvalue=""))
    corner = next(at for at, pair in enumerate(pairs) if any(pair))
    upper, lower = pairs[corner]
    named = list(filter(None, low))
    # A whole header below needs the groups only to tell its names apart.
    is_open = lower in ("", upper) or (not upper and len(set(named)) < len(named))
    if not is_open or any(map(NUMBER.fullmatch, named)):
        return None
    names, group, has_group = [""] * corner + [upper or lower], "", False
    for upper, lower in pairs[corner + 1 :]:
        is_in_group = bool(group and lower) and upper in ("", group)
        has_group |= is_in_group
        group = group if is_in_group else upper
        names.append(group if lower == group else f"{group} {lower}".strip())
    return names if has_group else None


def _distinct(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, so that two columns are never pooled."""
    taken, seen, distinct = set(names), set(), []
    for name in map(str, names):
        if normalise_space(name) in seen:
            name = next(free for free in numbered(name, " ") if free not in taken)
        if name.strip():
            taken.add(name)
            seen.add(normalise_space(name))
        distinct.append(name)
    return distinct
