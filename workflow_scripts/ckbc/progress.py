"""Progress as log lines, which read as well in a cluster's log file as in a terminal."""

import logging
import math
import random
import time
from collections.abc import Mapping, Sequence
from typing import TypeVar

log = logging.getLogger(__name__)
results = logging.getLogger("ckbc.results")
"""For the tables that a job shows beside what it returns. A command prints them as its output."""

SECONDS_BETWEEN_REPORTS = 20.0
Batch = TypeVar("Batch")


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            amount = seconds / size
            return f"{amount:.{1 if amount < 10 else 0}f} {unit}"
    return f"{seconds:.0f} s"


class Progress:
    """Reports how much of `total` is done and the time left, a few times a minute.

    Advance it as each batch is done. The first batch sets no pace, since it includes the start-up.
    """

    def __init__(self, task: str, total: int, done: int = 0) -> None:
        self.task, self.total, self.done = task, total, done
        self._last_report = time.monotonic()
        self._after_first: tuple[float, int] | None = None

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last_report >= SECONDS_BETWEEN_REPORTS

    def count(self, more: int) -> None:
        self.done += more
        self._after_first = self._after_first or (time.monotonic(), self.done)

    def advance(self, more: int) -> None:
        self.count(more)
        if self.due:
            self.report()

    def report(self, detail: str = "", qualifier: str = "about", most: float = math.inf) -> None:
        now = self._last_report = time.monotonic()
        since, done_before = self._after_first or (now, self.done)
        if done_before < self.done < self.total and now - since >= SECONDS_BETWEEN_REPORTS / 2:
            left = (now - since) / (self.done - done_before) * (self.total - self.done)
            detail += f", {qualifier} {duration(min(most, left))} left"
        log.info(f"{self.task}: {self.done:,} of {self.total:,}{detail}")


def in_mixed_order(batches: Sequence[Batch]) -> list[Batch]:
    """Shuffle all batches but the first. In order of length, their pace would mislead."""
    return [*batches[:1], *random.Random(0).sample(batches[1:], max(0, len(batches) - 1))]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def summarise(count: int, noun: str, left_out: Mapping[str, int]) -> str:
    """Describe a count and what was left out, as in "2 triples; left out 2 labelled false"."""
    counted = noun if count == 1 else "queries" if noun == "query" else f"{noun}s"
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in left_out.items())
    return f"{count:,} {counted}" + (f"; left out {reasons}" if reasons else "")
