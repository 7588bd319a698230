"""Rows of cells: what every format becomes before its columns are recognised."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from ckbc.errors import CkbcError
from ckbc.formats.tables.limits import MAX_COLUMNS

SAMPLE_ROWS = 200
_FREED_AT_ONCE = 2**15
"""Rows that are freed one by one leave holes, which Python does not give back to the system."""
STATEMENT = "statement"
"""The unit of RDF's rows."""
ABSENT = object()
"""The cell under a key that a record lacks."""


class Row(NamedTuple):
    number: int
    cells: Sequence[Any]


HeaderTest = Callable[[Sequence[Row]], bool]
"""Whether some first rows hold the wanted header; it picks the separator and the sheet."""


@dataclass(frozen=True)
class Grid:
    source: str
    unit: str
    """What messages call a row: "line", "row" and so on."""
    sample: list[Row]
    """The first rows that are not empty."""
    rest: Iterator[Row]
    names: Sequence[str] | None = None
    """The columns' names, in formats that keep them apart from the rows."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """What never became a row, by reason; complete after the last row."""
    typed: Callable[[], pa.Table] | None = None
    """Loads the whole table as it is stored, in formats whose columns have types."""
    separator: str = ""
    """The character between the cells, in a text file."""
    inner_lines: Sequence[int] = ()
    """The lines that continue a cell, in a text file; complete after the last row."""
    sheet: str = ""
    """The sheet's name, in a workbook."""
    other_sheets: Sequence[str] = ()
    """The workbook's other filled sheets, unless the user named this one."""
    under_merge: Container[tuple[int, int]] = ()
    """The row and column of each cell that has its text from a merged cell above it."""
    grouped: bool = False
    """The rows were in several arrays, and have the number of their array."""

    @classmethod
    def of(
        cls, source: str, unit: str, rows: Iterable[Row], names: Sequence[str] | None = None
    ) -> "Grid":
        filled = (row for row in rows if any(map(is_filled, row.cells)))
        sample = list(islice(filled, SAMPLE_ROWS))
        long_rows = (row.cells for row in sample if len(row.cells) > MAX_COLUMNS)
        width = max([len(names or ()), *map(filled_width, long_rows)])
        if width > MAX_COLUMNS:
            raise CkbcError(
                f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Split it, or give each triple a row."
            )
        return cls(source, unit, sample, filled, names)

    def load(self) -> None:
        """Take all rows into the sample. Texts that recur are kept once, to save memory."""
        shared = lru_cache(2**16)(str)
        for number, cells in self.rest:
            self.sample.append(Row(number, tuple(map(shared, cells)) if self.separator else cells))

    def rows(self, start: int) -> Iterator[Row]:
        """Yield the rows from a place in the sample on, and empty the sample to save memory."""
        del self.sample[:start]
        while block := self.sample[:_FREED_AT_ONCE]:
            del self.sample[:_FREED_AT_ONCE]
            yield from block
        yield from self.rest

    def fault(self, number: int, problem: str) -> CkbcError:
        return CkbcError(f"{self.source}: {self.unit} {number} {problem}")


def is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(cell.strip())
    return cell is not None and cell is not ABSENT


def filled_width(cells: Sequence[Any]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if is_filled(cell)), default=0)


def option(name: str, value: str = "") -> str:
    """Spell a read option for a message, as both the command line and the config take it."""
    return f"--{name} {value}".strip() + f" (in the config, read.{name})"


def show(cells: Sequence[Any]) -> str:
    """Quote the first cells of a row, shortened to fit in a message."""
    return ", ".join(repr(str(cell)[:40]) for cell in cells[:12])
