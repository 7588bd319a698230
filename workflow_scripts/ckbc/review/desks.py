"""What each open tab is looking at, and has skipped. It lasts as long as the server."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from threading import Lock
from time import monotonic

HELD_SECONDS = 180
"""After this, whoever was shown a candidate may have left, and others are shown it too."""


class Desks:
    def __init__(self) -> None:
        self._lock = Lock()
        self._held: dict[str, tuple[int, float]] = {}
        self._skipped: dict[str, set[int]] = defaultdict(set)

    def take(
        self, tab: str, first_but: Callable[[set[int]], sqlite3.Row | None]
    ) -> sqlite3.Row | None:
        """The first candidate that this tab has not skipped and, if there is one, no other has."""
        with self._lock:
            now, skipped = monotonic(), self._skipped.get(tab, set())
            self._held = {
                other: (candidate, until)
                for other, (candidate, until) in self._held.items()
                if other != tab and until > now
            }
            held = {candidate for candidate, _ in self._held.values()}
            if found := first_but(skipped | held) or first_but(skipped):
                self._held[tab] = found["id"], now + HELD_SECONDS
            return found

    def skip(self, tab: str, candidate: int) -> None:
        with self._lock:
            self._skipped[tab].add(candidate)

    def forget_skips(self, tab: str) -> None:
        with self._lock:
            self._skipped.pop(tab, None)
