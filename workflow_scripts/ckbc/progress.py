"""Progress as log lines, which read as well in a cluster's log file as in a terminal."""

import logging
import math
import time

log = logging.getLogger(__name__)

SECONDS_BETWEEN_REPORTS = 20.0


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            amount = seconds / size
            return f"{amount:.{1 if amount < 10 else 0}f} {unit}"
    return f"{seconds:.0f} s"


class Progress:
    """Reports how much of `total` is done and the time left, a few times a minute."""

    def __init__(self, task: str, total: int, done: int = 0) -> None:
        self.task, self.total, self.done = task, total, done
        self._done_at_start = done
        self._start = self._last_report = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last_report >= SECONDS_BETWEEN_REPORTS

    def advance(self, count: int) -> None:
        self.done += count
        if self.due:
            self.report()

    def report(self, detail: str = "", qualifier: str = "about", most: float = math.inf) -> None:
        self._last_report = time.monotonic()
        pace = (self._last_report - self._start) / max(self.done - self._done_at_start, 1)
        left = duration(min(most, pace * (self.total - self.done)))
        log.info(f"{self.task}: {self.done:,} of {self.total:,}{detail}, {qualifier} {left} left")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
