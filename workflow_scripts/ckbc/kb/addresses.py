"""Where in their file an owner finds a triple."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Addresses:
    """How a file names its places: by cell, by a unit such as the line, or not at all."""

    unit: str = ""
    columns: Mapping[str, int] = field(default_factory=dict)
    """In a table of cells, the column of each relation's objects, counted from 0."""
    inner_lines: Sequence[int] = ()
    """The lines that continue a cell, in order. A spreadsheet gives them no row."""

    def of(self, number: int, relation: str) -> str:
        """Return the address of a relation's object in a line or row."""
        if relation in self.columns:
            from xlsxwriter.utility import xl_col_to_name  # Reading does not wait for it.

            row = number - bisect(self.inner_lines, number)
            return f"{xl_col_to_name(self.columns[relation])}{row}"
        return f"{self.unit} {number}" if self.unit else ""
