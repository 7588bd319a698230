"""Rounds of sampling, and acceptances in bulk, in the store."""

import json
import sqlite3
from collections.abc import Callable

from ckbc.errors import CkbcError
from ckbc.review.precision import Round
from ckbc.review.stores.decisions import DecisionStore


class RoundStore(DecisionStore):
    def newest(self) -> tuple[int | None, int | None]:
        """Return the numbers of the last round and the last candidate."""
        query = "SELECT (SELECT max(id) FROM rounds), (SELECT max(id) FROM candidates)"
        return tuple(self._read(query)[0])

    def verified(self) -> list[sqlite3.Row]:
        """Return the candidates with a confidence, likeliest first, each with its round if any."""
        return self._read(
            "SELECT id, subject, relation, object, confidence, round FROM candidates "
            "LEFT JOIN ranked ON candidate = id WHERE confidence IS NOT NULL "
            "AND verdict IS NOT 'withdrawn' ORDER BY confidence DESC, score DESC, id"
        )

    def truths(self) -> dict[int, bool]:
        """Return whether a person accepted each candidate unedited, in the order of deciding."""
        rows = self._read(
            "SELECT c.id, d.verdict = 'accepted' AND (d.subject, d.object) = (c.subject, c.object) "
            "FROM decisions d CROSS JOIN candidates c ON c.id = d.candidate "
            "WHERE NOT d.undone AND d.bulk IS NULL ORDER BY d.id"
        )
        return {candidate: bool(true) for candidate, true in rows}

    def round(self, number: int) -> Round:
        query = "SELECT candidate, draw FROM ranked WHERE round = ? ORDER BY place"
        ranked, draws = zip(*self._read(query, number), strict=True)
        [(risks,)] = self._read("SELECT risks FROM rounds WHERE id = ?", number)
        return Round(ranked, draws, {int(size): risk for size, risk in json.loads(risks).items()})

    def has_withdrawn(self, number: int, size: int) -> bool:
        """Return whether a newer file has withdrawn a candidate from this top part of a round."""
        query = (
            "SELECT 1 FROM ranked JOIN candidates ON id = candidate "
            "WHERE round = ? AND place < ? AND verdict = 'withdrawn' LIMIT 1"
        )
        return bool(self._read(query, number, size))

    def add_round(self, round_: Round, after: int | None) -> None:
        """Add a round, unless another server has meanwhile added one after round `after`."""
        with self._transaction() as database:
            if database.execute("SELECT max(id) FROM rounds").fetchone()[0] == after:
                risks = json.dumps(round_.risks)
                number = database.execute(
                    "INSERT INTO rounds (risks) VALUES (?)", [risks]
                ).lastrowid
                rows = enumerate(zip(round_.ranked, round_.draws, strict=True))
                database.executemany(
                    "INSERT INTO ranked VALUES (?, ?, ?, ?)",
                    ((candidate, number, place, draw) for place, (candidate, draw) in rows),
                )

    def bulks(self) -> list[sqlite3.Row]:
        """Return the acceptances in bulk that stand, each with the `count` of its triples."""
        count = "SELECT count(*) FROM decisions WHERE bulk = bulks.id AND NOT undone"
        rows = self._read(f"SELECT *, ({count}) AS count FROM bulks ORDER BY id")
        return [row for row in rows if row["count"]]

    def accept_in_bulk(
        self,
        request: str,
        tab: str,
        round_: int,
        size: int,
        precision: float,
        is_on_offer: Callable[[], bool],
    ) -> None:
        """Accept the part's waiting candidates, checking the offer while nobody else can write."""
        with self._transaction() as database:
            if database.execute("SELECT 1 FROM bulks WHERE request = ?", [request]).fetchone():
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
                "INSERT INTO decisions (request, tab, bulk, candidate, verdict, subject, object) "
                "SELECT ? || ' ' || id, ?, ?, id, 'accepted', subject, object "
                "FROM ranked JOIN candidates ON id = candidate "
                "WHERE round = ? AND place < ? AND verdict IS NULL ORDER BY place",
                (request, tab, bulk, round_, size),
            )

    def take_back(self, bulk: int) -> None:
        with self._transaction() as database:
            database.execute(
                "UPDATE decisions SET undone = 1 WHERE bulk = ? AND NOT undone", [bulk]
            )
