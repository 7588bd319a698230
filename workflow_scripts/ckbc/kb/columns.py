"""What a column of a wide sheet holds, and how its cells are written."""

from dataclasses import dataclass, replace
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

    def with_separator(self, separator: str | None) -> "Column":
        """Return the column with the separator that a user or a header names, if there is one."""
        return self if separator is None else replace(self, separator=separator)

    @property
    def is_single(self) -> bool:
        """Return whether a second value would contradict the first, unless the column has lists."""
        return self.kind in ("number", "date", "yes/no", "tick", "code", "date of checking")

    @property
    def askable(self) -> bool:
        """Return whether a model could know what belongs in an empty cell."""
        return self.kind not in ("tick", "code", "link", "date of checking")

    @property
    def fillable(self) -> bool:
        """Return whether `fill` asks it without its being named. Nothing can test free text."""
        return self.askable and self.kind != "text"
