"""Putting a run's candidates in the store, in place of those that its earlier run left waiting."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping

from ckbc.formats.notes import Cell, Note, cell_key
from ckbc.review.stores.candidates import CASES, Candidate, source_of

_SAME_TRIPLE = "(subject, relation, object) = (?, ?, ?)"


def start_run(database: sqlite3.Connection, name: str, checksum: str, note: Note) -> int | None:
    """Return the number of a new run, or None if the store has this file's candidates already."""
    is_new = database.execute("INSERT OR IGNORE INTO files VALUES (?)", [checksum]).rowcount
    query = "SELECT sha256 FROM runs WHERE name = ? ORDER BY id DESC LIMIT 1"
    [latest] = database.execute(query, [name]).fetchone() or [checksum]
    if not is_new and latest == checksum:
        return None
    # What is known is found anew, so that this run can take over or withdraw those too.
    database.execute("UPDATE candidates SET verdict = NULL WHERE verdict = 'known'")
    return database.execute(
        "INSERT INTO runs (name, sha256, kb) VALUES (?, ?, ?)",
        (name, checksum, note.kb and note.kb.model_dump_json()),
    ).lastrowid


def insert_candidates(
    database: sqlite3.Connection,
    candidates: Iterable[Candidate],
    left_out: Counter[str],
    run: int,
    cells: Mapping[str, Cell],
) -> int:
    """Add candidates, and return how many are new. An undecided one passes to this run."""
    added = 0
    for subject, relation, object_, score, cases, origin, confidence, details in candidates:
        triple = subject, relation, object_
        cell = cells.get(cell_key(subject, relation)) if cells else None
        of_run = origin, run, cell and json.dumps(cell), json.dumps(details)
        if database.execute(
            "INSERT INTO candidates (subject, relation, object, score, cases, confidence, origin, "
            "run, cell, details) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (*triple, score, CASES.dump_json(cases).decode(), confidence, *of_run),
        ).rowcount:
            added += 1
            continue
        left_out["that the store has already"] += 1
        database.execute(
            "UPDATE candidates "
            "SET verdict = NULL, origin = ?1, run = ?2, cell = coalesce(?3, cell), details = ?4 "
            f"WHERE {_SAME_TRIPLE} AND (verdict = 'withdrawn' OR verdict IS NULL AND run < ?2)",
            (*of_run, *triple),
        )
        if confidence is not None:  # They may have been verified since.
            query = f"UPDATE candidates SET confidence = ? WHERE {_SAME_TRIPLE}"
            database.execute(query, (confidence, *triple))
    return added


def withdraw_outdated(database: sqlite3.Connection, name: str, run: int) -> int:
    """Withdraw what still waits from an earlier file of this name, and return how many."""
    query = "SELECT id, origin FROM candidates WHERE verdict IS NULL AND run < ?"
    waiting = database.execute(query, [run]).fetchall()
    outdated = [[number] for number, origin in waiting if source_of(origin) == name]
    database.executemany("UPDATE candidates SET verdict = 'withdrawn' WHERE id = ?", outdated)
    return len(outdated)
