"""Candidates in the store, and what people decided about them."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel, FiniteFloat

from ckbc.errors import CkbcError
from ckbc.files import sha256
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import normalise_space
from ckbc.kb.reading.results import summarise
from ckbc.kb.triples import TRIPLE_SCHEMA, Triple
from ckbc.retrieval.cases import CASES_TYPE
from ckbc.review.candidates import CASES, Candidate, read_candidates
from ckbc.review.store import Store

log = logging.getLogger(__name__)

MOST_COUNTED = 10_000
EXPORT_SCHEMA = pa.schema(
    [
        *TRIPLE_SCHEMA,
        ("origin", pa.string()),
        ("proposed_subject", pa.string()),
        ("proposed_object", pa.string()),
        ("proposed_score", pa.float64()),
        ("cases", CASES_TYPE),
        ("accepted_at", pa.string()),
    ]
)
_CONDITIONS = {
    "relation": "relation = ?",
    "subject": "subject = ?",
    "min_score": "score >= ?",
    "max_score": "score <= ?",
}
_STANDING = """
    SELECT d.id, d.verdict, d.subject, c.relation, d.object, c.origin, c.cases,
        c.subject AS proposed_subject, c.object AS proposed_object, c.score AS proposed_score,
        d.time AS accepted_at
    FROM decisions d CROSS JOIN candidates c ON c.id = d.candidate WHERE NOT d.undone
"""
_ACCEPTED = f"{_STANDING} AND d.verdict = 'accepted'"


class Filter(BaseModel):
    relation: str | None = None
    subject: str | None = None
    min_score: FiniteFloat | None = None
    max_score: FiniteFloat | None = None

    def sql(self) -> tuple[str, list[Any]]:
        given = {name: value for name in _CONDITIONS if (value := getattr(self, name)) is not None}
        conditions = ["verdict IS NULL", *(_CONDITIONS[name] for name in given)]
        return " AND ".join(conditions), list(given.values())


class DecisionStore(Store):
    @property
    def id(self) -> str:
        return self._read("SELECT id FROM review")[0]["id"]

    def add_file(self, path: Path, options: ReadOptions) -> None:
        """All of a file's candidates or, if it is faulty, none."""
        left_out: Counter[str] = Counter()
        candidates = read_candidates(path, options, left_out)
        if not (first := list(islice(candidates, 1))):
            raise CkbcError(f"{path} has {summarise(0, 'candidate', left_out)}. Name another file.")
        with self._transaction() as database:
            if database.execute("INSERT OR IGNORE INTO files VALUES (?)", [sha256(path)]).rowcount:
                log.info(f"Reading {path} into {self.path}")
                added = _insert(database, chain(first, candidates), left_out)
                database.execute("ANALYZE")  # Or SQLite seeks a subject through a whole relation.
                log.info(f"{path.name}: {summarise(added, 'new candidate', left_out)}")

    def add(self, candidates: Iterable[Candidate]) -> None:
        with self._transaction() as database:
            _insert(database, candidates, Counter())

    def waiting(self, wanted: Filter, skip: int = 0) -> tuple[sqlite3.Row | None, int]:
        """The best-scored candidate without a decision, and their number up to `MOST_COUNTED`."""
        where, values = wanted.sql()
        query = f"SELECT * FROM candidates WHERE {where} ORDER BY score DESC, id LIMIT 1 OFFSET ?"
        counting = f"SELECT count(*) FROM (SELECT 1 FROM candidates WHERE {where} LIMIT ?)"
        [(count,)] = self._read(counting, *values, MOST_COUNTED)
        return next(iter(self._read(query, *values, skip)), None), count

    def undecided(self, candidate: int) -> sqlite3.Row | None:
        rows = self._read("SELECT * FROM candidates WHERE id = ? AND verdict IS NULL", candidate)
        return next(iter(rows), None)

    def decide(
        self,
        request: str,
        browser: str,
        candidate: int,
        verdict: Literal["accepted", "rejected"],
        subject: str | None = None,
        object_: str | None = None,
    ) -> None:
        """A subject or an object replaces the proposed one. A repeated request does nothing."""
        edits = [text if text is None else normalise_space(text) for text in (subject, object_)]
        if "" in edits:
            raise CkbcError("A triple needs a subject and an object. Fill in both, or reject it.")
        with self._transaction() as database:
            if database.execute("SELECT 1 FROM decisions WHERE request = ?", [request]).fetchone():
                return
            written = database.execute(
                "INSERT INTO decisions (request, browser, candidate, verdict, subject, object) "
                "SELECT ?, ?, id, ?, coalesce(?, subject), coalesce(?, object) FROM candidates "
                "WHERE id = ? AND verdict IS NULL",
                (request, browser, verdict, *edits, candidate),
            )
            if not written.rowcount:
                raise CkbcError(
                    "That candidate was decided in another window meanwhile, and that decision "
                    "stands. To share the work, give each person a relation to filter by."
                )

    def undo(self, decision: int) -> int | None:
        """The candidate that is waiting again."""
        with self._transaction() as database:
            query = "UPDATE decisions SET undone = 1 WHERE id = ? RETURNING candidate"
            return next((row[0] for row in database.execute(query, [decision]).fetchall()), None)

    def latest(self, browser: str, count: int) -> list[sqlite3.Row]:
        return self._read(f"{_STANDING} AND browser = ? ORDER BY d.id DESC LIMIT ?", browser, count)

    def decided(self, count: int, skip: int) -> list[sqlite3.Row]:
        return self._read(f"{_STANDING} ORDER BY d.id DESC LIMIT ? OFFSET ?", count, skip)

    def progress(self) -> list[sqlite3.Row]:
        return self._read("SELECT * FROM progress ORDER BY relation")

    def accepted(self, subject: str | None = None) -> set[Triple]:
        about = () if subject is None else (subject,)
        rows = self._read(f"{_ACCEPTED} AND d.subject = ?" if about else _ACCEPTED, *about)
        return {Triple(row["subject"], row["relation"], row["object"]) for row in rows}

    def export(self) -> pa.Table:
        """The accepted triples, with where each came from."""
        rows = self._read(f"{_ACCEPTED} ORDER BY d.id")
        unpacked = [dict(row, cases=CASES.validate_json(row["cases"])) for row in rows]
        return pa.Table.from_pylist(unpacked, EXPORT_SCHEMA)


def _insert(
    database: sqlite3.Connection, candidates: Iterable[Candidate], left_out: Counter[str]
) -> int:
    added = 0
    for subject, relation, object_, score, cases, origin in candidates:
        if database.execute(
            "INSERT INTO candidates (subject, relation, object, score, cases, origin) "
            "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (subject, relation, object_, score, CASES.dump_json(cases).decode(), origin),
        ).rowcount:
            added += 1
        else:
            left_out["that the store has already"] += 1
    return added
