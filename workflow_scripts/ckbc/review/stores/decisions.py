"""The decisions on candidates, and the changes and labels that follow from them.

A candidate has at most one decision that stands. Edits can bring several candidates to one triple;
then a person's latest verdict on that triple counts, and a person outranks an acceptance in bulk.
"""

import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa

from ckbc.formats.notes import FORGOTTEN_CELL, Note, cell_key, triple_key, with_note
from ckbc.formats.tables.splitter import Splitter
from ckbc.kb.triples import TRIPLE_SCHEMA, Triple
from ckbc.retrieval.cases import CASES_TYPE
from ckbc.review.precision import Round
from ckbc.review.stores.actions import (
    CURRENT_DECISIONS,
    Decision,
    Undone,
    begin_action,
    record_decision,
    undo_decisions,
)
from ckbc.review.stores.candidate_store import IN_LIST, CandidateStore, triple_of
from ckbc.review.stores.candidates import CASES, source_of
from ckbc.review.stores.filters import EDITED, Condition, Filter, Search
from ckbc.review.stores.samples import withdraw_unsupported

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
        ("proposed_confidence", pa.float64()),
        ("accepted_by", pa.string()),
        ("promised_precision", pa.float64()),
    ]
)


class Addition(NamedTuple):
    triple: Triple
    in_bulk: bool
    """Nobody read it: a sample vouches for it."""
    source: str
    """The name of the candidates' file, or the model that was asked."""


class Changes(NamedTuple):
    """What a review asks of the knowledge base. Only an audit removes and replaces."""

    added: list[Addition]
    removed: list[Triple]
    replaced: dict[Triple, Triple]
    """The knowledge base's triple, and what it was edited to."""


class DecisionStore(CandidateStore):
    """Candidates, and the decisions on them."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self._rounds: dict[int, Round] = {}
        super().__init__(path, create)

    def _restore_invariants(self, database: sqlite3.Connection) -> None:
        withdraw_unsupported(database, self._rounds)

    def note(self) -> Note:
        """Return what is remembered about the accepted triples."""
        latest = self._latest_run()
        note = Note(templates=self.templates(), kb=self.noted_kb(), id=self.id)
        for triple, row in () if self.is_audit else _accepted(self.verdicts()).items():
            keys = triple_key(triple), cell_key(*triple.query)
            if row["cell"] and keys[1] == cell_key(*proposed_in(row).query):
                note.cells.update(dict.fromkeys(keys, self._cell(row)))
            elif row["cases"] != "[]" and row["proposed_confidence"] is not None:
                note.cells[keys[0]] = FORGOTTEN_CELL
            if row["run"] < latest:
                note.of_earlier_runs.append(keys[0])
        return note

    def first_waiting(self, wanted: Filter, but: Collection[int] = ()) -> sqlite3.Row | None:
        """Return the likeliest candidate without a decision, or in an audit the least likely."""
        where, values = self._waiting(wanted)
        order = "confidence NULLS LAST, score" if self.is_audit else "confidence DESC, score DESC"
        query = (
            f"SELECT * FROM candidates WHERE {where} AND id NOT {IN_LIST} "
            f"ORDER BY {order}, id LIMIT 1"
        )
        return self._first_row(query, *values, json.dumps(list(but)))

    def count_waiting(self, wanted: Filter) -> int:
        """Count the waiting candidates that pass the filter, up to `MOST_COUNTED`."""
        where, values = self._waiting(wanted)
        query = f"SELECT count(*) FROM (SELECT 1 FROM candidates WHERE {where} LIMIT ?)"
        return self._read(query, *values, MOST_COUNTED)[0][0]

    def _waiting(self, wanted: Filter) -> Condition:
        return Condition.all_of([Condition("verdict IS NULL", []), *self._conditions(wanted)])

    def undecided(self, candidate: int) -> sqlite3.Row | None:
        return self._first_row(
            "SELECT * FROM candidates WHERE id = ? AND verdict IS NULL", candidate
        )

    def about(self, subject: str) -> set[Triple]:
        """Return this subject's accepted triples, and in an audit also those that wait."""
        query = "SELECT * FROM candidates WHERE subject = ? AND verdict IS NULL"
        waiting = self._read(query, subject) if self.is_audit else []
        return self.accepted(subject) | set(map(triple_of, waiting))

    def undone(self, candidate: int) -> sqlite3.Row | None:
        """Return the last decision on a candidate if it was undone, so that it waits again."""
        query = "SELECT * FROM decisions WHERE candidate = ? ORDER BY id DESC LIMIT 1"
        return last if (last := self._first_row(query, candidate)) and last["undone"] else None

    def decide_all(
        self,
        request: str,
        tab: str,
        decisions: Sequence[Decision],
        splitters: Mapping[str, Splitter],
    ) -> list[sqlite3.Row]:
        """Record decisions as one action, and return the others' decisions that were in the way.

        An edited object is split into several by its relation's splitter, if that has one.
        """
        with self._transaction() as database:
            if not (action := begin_action(database, request, tab)):
                return []
            found = [record_decision(database, action, one, splitters) for one in decisions]
            if all(found):
                database.execute("DELETE FROM actions WHERE id = ?", [action])
            return list(filter(None, found))

    def undo(self, decision: int) -> Undone:
        return self._undo("id", decision)

    def undo_action(self, action: int) -> Undone:
        return self._undo("action", action)

    def _undo(self, column: Literal["id", "action", "bulk"], number: int) -> Undone:
        with self._transaction() as database:
            return undo_decisions(database, column, number)

    def latest(self, tab: str, count: int) -> list[sqlite3.Row]:
        """Return a decision of each of the tab's latest actions, with the `count` that stand."""
        of_action = "FROM decisions WHERE action = actions.id AND undone = 0"
        return self._read(
            f"SELECT * FROM (SELECT (SELECT min(id) {of_action}) AS first, "
            f"(SELECT count(*) {of_action}) AS count FROM actions "
            "WHERE tab = ? AND first ORDER BY id DESC LIMIT ?) "
            f"CROSS JOIN ({CURRENT_DECISIONS}) ON id = first ORDER BY action DESC",
            tab,
            count,
        )

    def decided(
        self,
        count: int,
        skip: int,
        wanted: Search | None = None,
        frames: Mapping[str, tuple[str, str]] | None = None,
    ) -> list[sqlite3.Row]:
        wanted = wanted or Search()
        where, values = Condition.all_of(wanted.on_decisions(frames or {}))
        order = "DESC" if wanted.order == "latest" else "ASC"
        query = f"{CURRENT_DECISIONS} AND {where} ORDER BY d.id {order} LIMIT ? OFFSET ?"
        return self._read(query, *values, count, skip)

    def count_decided(self, wanted: Search, frames: Mapping[str, tuple[str, str]]) -> int:
        where, values = Condition.all_of(wanted.on_decisions(frames))
        return self._read(f"SELECT count(*) FROM ({CURRENT_DECISIONS} AND {where})", *values)[0][0]

    def progress(self) -> list[sqlite3.Row]:
        """Return each relation's counts. An edited candidate is decided, and not `accepted`."""
        return self._read(
            "SELECT relation, total, decided, accepted - coalesce(edited, 0) AS accepted "
            "FROM progress LEFT JOIN (SELECT c.relation, count(*) AS edited FROM decisions d "
            "CROSS JOIN candidates c ON c.id = d.candidate WHERE NOT d.undone AND d.bulk IS NULL "
            f"AND d.verdict = 'accepted' AND {EDITED} GROUP BY c.relation) USING (relation) "
            "WHERE total > 0 ORDER BY relation"
        )

    def verdicts(self, subject: str | None = None) -> dict[Triple, sqlite3.Row]:
        """Return the decision that counts for each triple as it was decided, oldest first."""
        about = () if subject is None else (subject,)
        where = "AND d.subject = ?" if about else ""
        rows = self._read(f"{CURRENT_DECISIONS} {where} ORDER BY d.bulk IS NULL, d.id", *about)
        counting = {triple: row for row in rows for triple in triples_of(row)}
        return dict(sorted(counting.items(), key=lambda pair: pair[1]["id"]))

    def accepted(self, subject: str | None = None) -> set[Triple]:
        return set(_accepted(self.verdicts(subject)))

    def labels(self, subject: str | None = None) -> dict[Triple, bool]:
        """Return people's labels, without bulk acceptances. An edited triple was false before."""
        about = () if subject is None else (subject,)
        where = "AND ? IN (d.subject, c.subject)" if about else ""
        rows = self._read(f"{CURRENT_DECISIONS} AND d.bulk IS NULL {where} ORDER BY d.id", *about)
        decided = {one: row["verdict"] == "accepted" for row in rows for one in triples_of(row)}
        return dict.fromkeys(map(proposed_in, rows), False) | decided

    def changes(self) -> Changes:
        accepted = _accepted(self.verdicts())
        rows = self._read(f"{CURRENT_DECISIONS} ORDER BY d.id") if self.is_audit else []
        audited = _final_edits(rows)
        # What was only a step on the way to a later edit is not accepted.
        for step in set(map(triple_of, rows)) - set(audited.values()):
            accepted.pop(step, None)
        gone = {old: new for old, new in audited.items() if old not in accepted}
        replaced = {old: new for old, new in gone.items() if new in accepted}
        present = {*audited, *replaced.values()}
        added = [
            Addition(triple, row["bulk"] is not None, source_of(row["origin"]))
            for triple, row in accepted.items()
            if triple not in present
        ]
        return Changes(added, [old for old in gone if old not in replaced], replaced)

    def confidences(self) -> dict[Triple, float | None]:
        """Return each decided candidate's confidence: in an audit by its triple before any edit."""
        rows = self._read(f"{CURRENT_DECISIONS} ORDER BY d.id")
        key = proposed_in if self.is_audit else triple_of
        return {key(row): row["proposed_confidence"] for row in rows}

    def details(self) -> dict[Triple, dict[str, str]]:
        """Return the evidence and the like that came with each proposed triple."""
        rows = self._read(
            "SELECT subject, relation, object, details FROM candidates WHERE details != '{}'"
        )
        return {Triple(*row[:3]): json.loads(row["details"]) for row in rows}

    def earlier_edits(self) -> dict[Triple, list[Triple]]:
        """Return what undone decisions had accepted instead, keyed as `confidences` is."""
        key, accepted = proposed_in if self.is_audit else triple_of, self.accepted()
        standing = {row["candidate"]: key(row) for row in self._read(CURRENT_DECISIONS)}
        edits: dict[Triple, list[Triple]] = {}
        for row in self._read(
            "SELECT d.*, c.relation FROM decisions d CROSS JOIN candidates c ON c.id = d.candidate "
            "WHERE d.undone AND d.verdict = 'accepted' ORDER BY d.id DESC"
        ):
            if row["candidate"] in standing and triple_of(row) not in accepted:
                edits.setdefault(standing[row["candidate"]], []).append(triple_of(row))
        return edits

    def export(self) -> pa.Table:
        """Return a table of each accepted triple once, with where it came from."""
        unpacked = [
            dict(row, object=triple.object, cases=CASES.validate_json(row["cases"]))
            for triple, row in _accepted(self.verdicts()).items()
        ]
        return with_note(pa.Table.from_pylist(unpacked, EXPORT_SCHEMA), self.note())


def triples_of(decision: sqlite3.Row) -> list[Triple]:
    """Return the triples of a decision, whose edit may have named several objects."""
    triple, more = triple_of(decision), decision["more_objects"]
    return [triple, *(Triple(*triple.query, text) for text in (json.loads(more) if more else ()))]


def proposed_in(decision: sqlite3.Row) -> Triple:
    return Triple(decision["proposed_subject"], decision["relation"], decision["proposed_object"])


def _accepted(verdicts: dict[Triple, sqlite3.Row]) -> dict[Triple, sqlite3.Row]:
    return {triple: row for triple, row in verdicts.items() if row["verdict"] == "accepted"}


def _final_edits(decisions: list[sqlite3.Row]) -> dict[Triple, Triple]:
    """Return what each audited triple became, following an edit that a later audit edited again."""
    decision_on = {proposed_in(row): row for row in decisions}
    final = {}
    for old, row in decision_on.items():
        while (later := decision_on.get(triple_of(row))) and later["run"] > row["run"]:
            row = later
        final[old] = triple_of(row)
    return final
