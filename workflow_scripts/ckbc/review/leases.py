"""What each open tab is looking at, and has skipped. It lasts as long as the server."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from threading import Lock
from time import monotonic
from typing import NamedTuple

HELD_SECONDS = 180
"""After this, whoever was shown a candidate may have left, and others are shown it too."""


class _Held(NamedTuple):
    candidate: int
    showing: str
    until: float


class Leases:
    def __init__(self) -> None:
        self._lock = Lock()
        self._held: dict[str, _Held] = {}
        self._skipped: dict[str, set[int]] = defaultdict(set)

    def take(
        self, tab: str, showing: str, first_except: Callable[[set[int]], sqlite3.Row | None]
    ) -> sqlite3.Row | None:
        """Lease the first candidate that this tab has not skipped, preferring one no tab holds."""
        with self._lock:
            now, skipped = monotonic(), self._skipped.get(tab, set())
            self._held = {
                other: lease
                for other, lease in self._held.items()
                if other != tab and lease.until > now
            }
            held = {lease.candidate for lease in self._held.values()}
            if found := first_except(skipped | held) or first_except(skipped):
                self._held[tab] = _Held(found["id"], showing, now + HELD_SECONDS)
            return found

    def leave(self, showing: str) -> None:
        """End a lease by its showing, not its tab, which after a reload already holds a new one."""
        with self._lock:
            self._held = {
                tab: lease for tab, lease in self._held.items() if lease.showing != showing
            }

    def skip(self, tab: str, candidate: int) -> None:
        with self._lock:
            self._skipped[tab].add(candidate)

    def has_skipped(self, tab: str) -> bool:
        return tab in self._skipped

    def forget_skips(self, tab: str) -> None:
        with self._lock:
            self._skipped.pop(tab, None)
