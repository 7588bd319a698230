"""Writing decisions. An action is all that one key decides, and is undone as one."""

import json
import sqlite3
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ckbc.errors import CkbcError
from ckbc.formats.tables.splitter import Splitter
from ckbc.kb.text import normalise_space

# The decisions that are not undone, each with its candidate.
CURRENT_DECISIONS = """
    SELECT d.id, d.candidate, d.verdict, d.subject, c.relation, d.object, d.bulk, c.origin, c.cases,
        c.subject AS proposed_subject, c.object AS proposed_object, c.score AS proposed_score,
        c.confidence AS proposed_confidence, d.time AS accepted_at, c.run, c.cell,
        d.action, d.typed, d.more_objects, iif(d.bulk IS NULL, 'person', 'bulk') AS accepted_by,
        (SELECT precision FROM bulks WHERE id = d.bulk) AS promised_precision
    FROM decisions d CROSS JOIN candidates c ON c.id = d.candidate WHERE NOT d.undone
"""


class Decision(NamedTuple):
    candidate: int
    verdict: Literal["accepted", "rejected"]
    subject: str | None = None
    """It replaces the proposed one, as `object` does."""
    object: str | None = None
    replaces: int | None = None
    """A decision on this candidate that the person has seen, and overrules."""


class Undone(NamedTuple):
    decisions: list[sqlite3.Row]
    """Those that stood until now."""
    overruling: list[sqlite3.Row]
    """Other tabs' standing decisions on the same candidates or triples."""


def begin_action(database: sqlite3.Connection, request: str, tab: str) -> int | None:
    """Return the number of a new action, or None if the request was sent before."""
    query = "INSERT OR IGNORE INTO actions (request, tab) VALUES (?, ?) RETURNING id"
    return next((row[0] for row in database.execute(query, (request, tab)).fetchall()), None)


def record_decision(
    database: sqlite3.Connection, action: int, decision: Decision, splitters: Mapping[str, Splitter]
) -> sqlite3.Row | None:
    """Record a decision, or else return the one that stands in its way."""
    candidate, verdict, subject, typed, replaces = decision
    query = "SELECT * FROM candidates WHERE id = ?"
    if not (proposed := database.execute(query, [candidate]).fetchone()):
        raise CkbcError("The store has no such candidate. Go back to the candidates.")
    subject = normalise_space(proposed["subject"] if subject is None else subject)
    typed = normalise_space(proposed["object"] if typed is None else typed)
    if not (subject and typed):
        raise CkbcError("A triple needs a subject and an object. Fill in both, or reject it.")
    if standing := database.execute(
        f"{CURRENT_DECISIONS} AND d.candidate = ?", [candidate]
    ).fetchone():
        if standing["id"] != replaces:
            return standing
        database.execute("UPDATE decisions SET undone = 1 WHERE id = ?", [replaces])
    first, *more = _objects(typed, proposed["object"], splitters.get(proposed["relation"]))
    several = (typed, json.dumps(more)) if more else (None, None)
    database.execute(
        "INSERT INTO decisions (request, tab, action, candidate, verdict, subject, object, typed, "
        "more_objects) SELECT request || ' ' || ?1, tab, id, ?1, ?, ?, ?, ?, ? FROM actions "
        "WHERE id = ?",
        (candidate, verdict, subject, first, *several, action),
    )
    return None


def undo_decisions(
    database: sqlite3.Connection, column: Literal["id", "action", "bulk"], number: int
) -> Undone:
    """Undo the decisions that have this number in this column."""
    query = f"UPDATE decisions SET undone = 1 WHERE {column} = ? AND NOT undone RETURNING *"
    rows = database.execute(query, [number]).fetchall()
    return Undone(rows, [] if rows and rows[0]["bulk"] else _overruling(database, column, number))


def _overruling(database: sqlite3.Connection, column: str, number: int) -> list[sqlite3.Row]:
    undone = f"FROM decisions u JOIN candidates p ON p.id = u.candidate WHERE u.{column} = ?1"
    by_person = (
        f"{CURRENT_DECISIONS} AND d.bulk IS NULL AND d.tab != (SELECT u.tab {undone} LIMIT 1)"
    )
    return database.execute(
        f"{by_person} AND (d.candidate IN (SELECT u.candidate {undone}) OR "
        f"(d.subject, c.relation, d.object) IN (SELECT u.subject, p.relation, u.object {undone}))",
        [number],
    ).fetchall()


def _objects(typed: str, proposed: str, splitter: Splitter | None) -> list[str]:
    """Return the objects in an edit, with the proposed one first if it is among them."""
    objects = splitter.objects(typed) if splitter and typed != proposed else []
    return sorted(dict.fromkeys(objects or [typed]), key=lambda text: text != proposed)
