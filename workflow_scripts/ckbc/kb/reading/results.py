"""What was read from a file, with an account of what was left out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ckbc.kb.triples import Query

Item = TypeVar("Item")


@dataclass(frozen=True)
class KbFile:
    triples: pa.Table
    """In the file's order, repeats included."""
    left_out: dict[str, int]
    """How many tuples were left out, for each reason."""
    warnings: list[str] = field(default_factory=list)
    """Signs that the file was misread, each with its mend."""
    wide: str = ""
    """For a wide sheet, how its columns were taken, in words. Empty for any other layout."""
    gaps: list[Query] = field(default_factory=list)
    """A wide sheet's empty cells, row by row. Their subject or relation may be in no triple."""

    def summary(self) -> str:
        """The counts and the first triple, in which a misreading is plain to see."""
        counts = summarise(len(self.triples), "triple", self.left_out)
        for first in self.triples.slice(0, 1).to_pylist():
            relations = summarise(len(pc.unique(self.triples["relation"])), "relation", {})
            cells = ", ".join(f"{role} {text[:80]!r}" for role, text in first.items())
            counts += f"; {relations}; the first has {cells}"
        if self.wide:
            return f"{self.wide}: {summarise(len(self.gaps), 'gap', {})}, {counts}"
        return counts


class Stream(Iterator[Item]):
    """A file's items, read as they are asked for. The counts are complete after the last one."""

    def __init__(self, items: Iterator[Item], noun: str, left_out: Counter[str]) -> None:
        self._items = items
        self._noun = noun
        self.count = 0
        self.left_out = left_out

    def __next__(self) -> Item:
        item = next(self._items)
        self.count += 1
        return item

    def summary(self) -> str:
        return summarise(self.count, self._noun, self.left_out)


def summarise(count: int, noun: str, left_out: Mapping[str, int]) -> str:
    """Such as "2 triples; left out 2 labelled false"."""
    counted = noun if count == 1 else "queries" if noun == "query" else f"{noun}s"
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in left_out.items())
    return f"{count:,} {counted}" + (f"; left out {reasons}" if reasons else "")
