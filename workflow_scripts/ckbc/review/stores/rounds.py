"""Rounds of sampling, and acceptances in bulk, in the store."""

import json
import sqlite3
from collections.abc import Callable

from ckbc.errors import CkbcError
from ckbc.review.precision import Round
from ckbc.review.stores.actions import begin_action
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.samples import BULKS, is_disproved, read_labels, read_round


class RoundStore(DecisionStore):
    def newest(self) -> tuple[int | None, ...]:
        """Return the numbers of the last round, the last candidate and the last run."""
        last = (f"(SELECT max(id) FROM {table})" for table in ("rounds", "candidates", "runs"))
        return tuple(self._read(f"SELECT {', '.join(last)}")[0])

    def verified(self) -> list[sqlite3.Row]:
        """Return the candidates with a confidence, likeliest first, each with its round if any."""
        return self._read(
            "SELECT id, subject, relation, object, confidence, round FROM candidates "
            "LEFT JOIN ranked ON candidate = id WHERE confidence IS NOT NULL "
            "ORDER BY confidence DESC, score DESC, id"
        )

    def candidate_labels(self) -> dict[int, bool]:
        """Return whether a person accepted each decided candidate unedited."""
        with self._connection() as database:
            return read_labels(database)

    def held(self) -> tuple[set[int], set[int]]:
        """Return the candidates that were skipped and still wait, and those that are left out."""
        rows = self._read(
            "SELECT id, verdict FROM candidates WHERE skipped OR verdict IN ('withdrawn', 'known')"
        )
        skipped = {number for number, verdict in rows if verdict is None}
        return skipped, {number for number, verdict in rows if verdict in ("withdrawn", "known")}

    def rounds(self) -> dict[int, Round]:
        """Return the rounds that were not dropped, by number, oldest first."""
        with self._connection() as database:
            database.execute("BEGIN")  # Or another server might drop one between two queries.
            numbers = database.execute("SELECT id FROM rounds WHERE risks != '{}'").fetchall()
            return {number: read_round(database, number, self._rounds) for (number,) in numbers}

    def planned_for(self, number: int) -> float | None:
        return self._read("SELECT precision FROM rounds WHERE id = ?", number)[0][0]

    def is_disproved(self, number: int) -> bool:
        with self._connection() as database:
            return is_disproved(database, number)

    def add_round(self, round_: Round, precision: float, after: int | None) -> None:
        """Add a round, unless another server has meanwhile added one after round `after`."""
        with self._transaction() as database:
            if database.execute("SELECT max(id) FROM rounds").fetchone()[0] == after:
                query = "INSERT INTO rounds (risks, precision) VALUES (?, ?)"
                number = database.execute(query, (json.dumps(round_.risks), precision)).lastrowid
                rows = enumerate(zip(round_.ranked, round_.draws, strict=True))
                database.executemany(
                    "INSERT INTO ranked VALUES (?, ?, ?, ?)",
                    ((candidate, number, place, draw) for place, (candidate, draw) in rows),
                )

    def drop_if_unseen(self, number: int) -> bool:
        """Drop a round in which nothing was ever decided or skipped, and return whether it went."""
        with self._transaction() as database:
            if database.execute(
                "SELECT 1 FROM (SELECT candidate FROM decisions UNION ALL SELECT id FROM "
                "candidates WHERE skipped) CROSS JOIN ranked USING (candidate) WHERE round = ?",
                [number],
            ).fetchone():
                return False
            database.execute("DELETE FROM ranked WHERE round = ?", [number])
            database.execute("UPDATE rounds SET risks = '{}' WHERE id = ?", [number])
            return True

    def bulks(self) -> list[sqlite3.Row]:
        """Return each round's last acceptance in bulk, unless a person took it back.

        Each has the `count` of its triples, which is 0 if it was `withdrawn`.
        """
        last = {row["round"]: row for row in self._read(BULKS)}
        return [row for row in last.values() if row["count"] or row["withdrawn"]]

    def accept_in_bulk(
        self,
        request: str,
        tab: str,
        round_: int,
        size: int,
        precision: float,
        is_on_offer: Callable[[], bool],
    ) -> None:
        """Accept the part's unread candidates, checking the offer while nobody else can write."""
        with self._transaction() as database:
            if not (action := begin_action(database, request, tab)):
                return
            if not is_on_offer():
                raise CkbcError(
                    "That offer has changed since it was shown, so nothing was accepted. "
                    "Go back to see what can be accepted now."
                )
            bulk = database.execute(
                "INSERT INTO bulks (request, round, size, precision) VALUES (?, ?, ?, ?)",
                (request, round_, size, precision),
            ).lastrowid
            database.execute(
                "INSERT INTO decisions "
                "(request, tab, action, bulk, candidate, verdict, subject, object) "
                "SELECT ? || ' ' || id, ?, ?, ?, id, 'accepted', subject, object "
                "FROM ranked JOIN candidates ON id = candidate "
                "WHERE round = ? AND place < ? AND verdict IS NULL AND NOT skipped ORDER BY place",
                (request, tab, action, bulk, round_, size),
            )

    def undo_bulk(self, bulk: int) -> None:
        self._undo("bulk", bulk)
