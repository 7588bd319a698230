"""What a column of a wide sheet holds, and how its cells are written."""

from dataclasses import dataclass
from typing import Literal

ColumnKind = Literal[
    "words", "text", "number", "date", "yes/no", "tick", "code", "link", "date of checking"
]
MISSING_MARKS = frozenset({
    "?", "NA", "<NA>", "NaN", "nan", "#N/A", "NULL", "null", "TBD", "tbd", "unknown", "Unknown",
    "UNKNOWN", "-1", "-1.0", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!",
})  # fmt: skip
"""What usually stands for a value that is not known. Letter case counts: "Na" is sodium."""


@dataclass(frozen=True)
class Column:
    kind: ColumnKind = "words"
    separator: str | None = None
    """What separates a cell's objects. With None, semicolons and line breaks. With "", nothing."""
    missing: frozenset[str] = MISSING_MARKS
    """The marks that stand for a gap in this column."""

    @property
    def askable(self) -> bool:
        """Return whether a model could know what belongs in an empty cell."""
        return self.kind not in ("tick", "code", "link", "date of checking")
