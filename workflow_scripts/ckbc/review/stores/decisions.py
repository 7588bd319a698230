"""Candidates in the store, and what was decided about them.

A candidate has at most one decision that stands. Edits can bring several candidates to one triple;
then a person's latest verdict on that triple counts, and a person outranks an acceptance in bulk.
"""

import json
import logging
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.files import sha256
from ckbc.formats.merge_history import begin_history
from ckbc.formats.notes import (
    FORGOTTEN_CELL,
    Cell,
    KbNote,
    Note,
    cell_key,
    note_in,
    triple_key,
    with_note,
)
from ckbc.kb.text import Spellings, normalise_space
from ckbc.kb.triples import TRIPLE_SCHEMA, Triple
from ckbc.progress import counted, summarise
from ckbc.retrieval.cases import CASES_TYPE
from ckbc.review.stores.candidates import CASES, Candidate, read_candidates, source_of
from ckbc.review.stores.filters import Condition, Filter, Search, subjects_meant
from ckbc.review.stores.runs import insert_candidates, start_run, withdraw_outdated
from ckbc.review.stores.store import Store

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
        ("proposed_confidence", pa.float64()),
        ("accepted_by", pa.string()),
        ("promised_precision", pa.float64()),
    ]
)
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_LATEST_RUN = "SELECT coalesce(max(id), 0) FROM runs"
_KB_NOTE, _CELL = TypeAdapter(KbNote), TypeAdapter(Cell)
Stored = TypeVar("Stored")
_STANDING = """
    SELECT d.id, d.candidate, d.verdict, d.subject, c.relation, d.object, d.bulk, c.origin, c.cases,
        c.subject AS proposed_subject, c.object AS proposed_object, c.score AS proposed_score,
        c.confidence AS proposed_confidence, d.time AS accepted_at, c.run, c.cell,
        iif(d.bulk IS NULL, 'person', 'bulk') AS accepted_by,
        (SELECT precision FROM bulks WHERE id = d.bulk) AS promised_precision
    FROM decisions d CROSS JOIN candidates c ON c.id = d.candidate WHERE NOT d.undone
"""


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


class DecidedMeanwhileError(CkbcError):
    """Another decision on the candidate stands."""

    def __init__(self, standing: sqlite3.Row) -> None:
        super().__init__(
            "That candidate was decided in another window meanwhile, and that decision stands."
        )
        self.standing = standing


class DecisionStore(Store):
    """Candidates, and the decisions on them."""

    _subjects: tuple[int | None, Spellings] = (None, Spellings([]))

    @cached_property
    def id(self) -> str:
        return self._read("SELECT id FROM review")[0]["id"]

    @property
    def is_audit(self) -> bool:
        return bool(self._read("SELECT audit FROM review")[0]["audit"])

    def add_file(self, path: Path, options: ReadOptions, audit: bool = False) -> None:
        """Add all of a file's candidates or, if it is faulty, none.

        They replace the undecided ones of an earlier file of that name. Every decision stays.
        """
        left_out: Counter[str] = Counter()
        candidates = read_candidates(path, options, left_out)
        if not (first := list(islice(candidates, 1))):
            raise CkbcError(f"{path} has {summarise(0, 'candidate', left_out)}. Name another file.")
        note, checksum = note_in(path), sha256(path)
        if not self._read("SELECT 1 FROM candidates LIMIT 1"):
            begin_history(self.id)
        with self._transaction() as database:
            self._choose_job(database, audit, checksum)
            if not (run := start_run(database, path.name, checksum, note)):
                return
            log.info(f"Reading {path} into {self.path}")
            added = insert_candidates(database, chain(first, candidates), left_out, run, note.cells)
            withdrawn = withdraw_outdated(database, path.name, run)
            database.executemany("REPLACE INTO templates VALUES (?, ?)", note.templates.items())
            database.execute("ANALYZE")  # Or SQLite seeks a subject through a whole relation.
        log.info(f"{path.name}: {summarise(added, 'new candidate', left_out)}")
        if withdrawn:
            log.info(f"Withdrew {counted(withdrawn, 'undecided candidate')} that it no longer has.")

    def _choose_job(self, database: sqlite3.Connection, audit: bool, checksum: str) -> None:
        """Mark the store as an audit or not. They never mix: only an audit's rejections remove."""
        changed = database.execute("UPDATE review SET audit = ?1 WHERE audit != ?1", [audit])
        other_work = "SELECT 1 FROM decisions UNION ALL SELECT 1 FROM files WHERE sha256 != ?"
        if changed.rowcount and database.execute(other_work, [checksum]).fetchone():
            job, remedy = ("a review of candidates", "Leave out") if audit else ("an audit", "Add")
            raise CkbcError(f"{self.path} holds {job}. {remedy} --audit, or name another --store.")

    def add(self, candidates: Iterable[Candidate]) -> None:
        with self._transaction() as database:
            [run] = database.execute(_LATEST_RUN).fetchone()
            insert_candidates(database, candidates, Counter(), run, {})

    def noted_kb(self) -> KbNote | None:
        """Return how the knowledge base was read for the latest file that says so."""
        row = self._first_row("SELECT kb FROM runs WHERE kb IS NOT NULL ORDER BY id DESC LIMIT 1")
        return self._parsed(_KB_NOTE, row["kb"]) if row else None

    def note(self) -> Note:
        """Return what is remembered about the accepted triples."""
        [(latest,)] = self._read(_LATEST_RUN)
        note = Note(templates=self.templates(), kb=self.noted_kb(), id=self.id)
        for row in [] if self.is_audit else _accepted(self.verdicts()):
            triple = triple_of(row)
            keys = triple_key(triple), cell_key(*triple.query)
            if row["cell"] and keys[1] == cell_key(*proposed_in(row).query):
                note.cells.update(dict.fromkeys(keys, self._parsed(_CELL, row["cell"])))
            elif row["cases"] != "[]" and row["proposed_confidence"] is not None:
                note.cells[keys[0]] = FORGOTTEN_CELL
            if row["run"] < latest:
                note.of_earlier_runs.append(keys[0])
        return note

    def _parsed(self, kind: TypeAdapter[Stored], text: str) -> Stored:
        try:
            return kind.validate_json(text)
        except ValidationError:
            raise CkbcError(f"{self.path} is damaged. Go on with a copy of it.") from None

    def templates(self) -> dict[str, str]:
        return dict(map(tuple, self._read("SELECT relation, template FROM templates")))

    def has(self, column: Literal["score", "confidence"]) -> bool:
        """Return whether any candidate has a value in this column."""
        return bool(self._read(f"SELECT 1 FROM candidates WHERE {column} IS NOT NULL LIMIT 1"))

    def subjects(self) -> Spellings:
        """Return how the candidates write their subjects."""
        [(newest,)] = self._read("SELECT max(id) FROM candidates")
        if self._subjects[0] != newest:
            rows = self._read("SELECT DISTINCT subject FROM candidates")
            self._subjects = newest, Spellings(sorted(subject for (subject,) in rows))
        return self._subjects[1]

    def first_waiting(self, wanted: Filter, but: Collection[int] = ()) -> sqlite3.Row | None:
        """Return the likeliest candidate without a decision, or in an audit the least likely."""
        where, values = self._waiting(wanted)
        order = "confidence NULLS LAST, score" if self.is_audit else "confidence DESC, score DESC"
        query = (
            f"SELECT * FROM candidates WHERE {where} AND id NOT {_IN_LIST} "
            f"ORDER BY {order}, id LIMIT 1"
        )
        return self._first_row(query, *values, json.dumps(list(but)))

    def count_waiting(self, wanted: Filter) -> int:
        """Count the waiting candidates that pass the filter, up to `MOST_COUNTED`."""
        where, values = self._waiting(wanted)
        query = f"SELECT count(*) FROM (SELECT 1 FROM candidates WHERE {where} LIMIT ?)"
        return self._read(query, *values, MOST_COUNTED)[0][0]

    def _waiting(self, wanted: Filter) -> Condition:
        conditions = [Condition("verdict IS NULL", []), *wanted.on_candidates()]
        if wanted.subject is not None:
            meant = subjects_meant(wanted.subject, self.subjects())
            conditions.append(Condition(f"subject {_IN_LIST}", [json.dumps(meant)]))
        return Condition.all_of(conditions)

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

    def decide(
        self,
        request: str,
        tab: str,
        candidate: int,
        verdict: Literal["accepted", "rejected"],
        subject: str | None = None,
        object_: str | None = None,
        replaces: int | None = None,
    ) -> None:
        """Record a decision. A repeated request does nothing.

        A `subject` or `object_` replaces the proposed one. `replaces` is a decision on this
        candidate that the person has seen, and overrules.
        """
        edits = [text if text is None else normalise_space(text) for text in (subject, object_)]
        if "" in edits:
            raise CkbcError("A triple needs a subject and an object. Fill in both, or reject it.")
        with self._transaction() as database:
            if database.execute("SELECT 1 FROM decisions WHERE request = ?", [request]).fetchone():
                return
            query = f"{_STANDING} AND d.candidate = ?"
            if standing := database.execute(query, [candidate]).fetchone():
                if standing["id"] != replaces:
                    raise DecidedMeanwhileError(standing)
                database.execute("UPDATE decisions SET undone = 1 WHERE id = ?", [replaces])
            written = database.execute(
                "INSERT INTO decisions (request, tab, candidate, verdict, subject, object) "
                "SELECT ?, ?, id, ?, coalesce(?, subject), coalesce(?, object) FROM candidates "
                "WHERE id = ?",
                (request, tab, verdict, *edits, candidate),
            )
            if not written.rowcount:
                raise CkbcError(f"{self.path} has no such candidate. Go back to the candidates.")

    def undo(self, decision: int) -> int | None:
        """Undo a decision, and return the candidate that is waiting again."""
        with self._transaction() as database:
            query = "UPDATE decisions SET undone = 1 WHERE id = ? RETURNING candidate"
            return next((row[0] for row in database.execute(query, [decision]).fetchall()), None)

    def latest(self, tab: str, count: int) -> list[sqlite3.Row]:
        query = f"{_STANDING} AND d.bulk IS NULL AND tab = ? ORDER BY d.id DESC LIMIT ?"
        return self._read(query, tab, count)

    def decided(self, count: int, skip: int, wanted: Search | None = None) -> list[sqlite3.Row]:
        wanted = wanted or Search()
        where, values = Condition.all_of(wanted.on_decisions())
        order = "DESC" if wanted.order == "latest" else "ASC"
        query = f"{_STANDING} AND {where} ORDER BY d.id {order} LIMIT ? OFFSET ?"
        return self._read(query, *values, count, skip)

    def count_decided(self, wanted: Search) -> int:
        where, values = Condition.all_of(wanted.on_decisions())
        return self._read(f"SELECT count(*) FROM ({_STANDING} AND {where})", *values)[0][0]

    def progress(self) -> list[sqlite3.Row]:
        return self._read("SELECT * FROM progress WHERE total > 0 ORDER BY relation")

    def verdicts(self, subject: str | None = None) -> dict[Triple, sqlite3.Row]:
        """Return the decision that counts for each triple as it was decided, oldest first."""
        about = () if subject is None else (subject,)
        where = "AND d.subject = ?" if about else ""
        rows = self._read(f"{_STANDING} {where} ORDER BY d.bulk IS NULL, d.id", *about)
        counting = {triple_of(row): row for row in rows}
        return dict(sorted(counting.items(), key=lambda pair: pair[1]["id"]))

    def accepted(self, subject: str | None = None) -> set[Triple]:
        return set(map(triple_of, _accepted(self.verdicts(subject))))

    def labels(self, subject: str | None = None) -> dict[Triple, bool]:
        """Return people's labels, without bulk acceptances. An edited triple was false before."""
        about = () if subject is None else (subject,)
        where = "AND ? IN (d.subject, c.subject)" if about else ""
        rows = self._read(f"{_STANDING} AND d.bulk IS NULL {where} ORDER BY d.id", *about)
        decided = {triple_of(row): row["verdict"] == "accepted" for row in rows}
        return dict.fromkeys(map(proposed_in, rows), False) | decided

    def changes(self) -> Changes:
        accepted = {triple_of(row): row for row in _accepted(self.verdicts())}
        rows = self._read(f"{_STANDING} ORDER BY d.id") if self.is_audit else []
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
        rows = self._read(f"{_STANDING} ORDER BY d.id")
        key = proposed_in if self.is_audit else triple_of
        return {key(row): row["proposed_confidence"] for row in rows}

    def earlier_edits(self) -> dict[Triple, list[Triple]]:
        """Return what undone decisions had accepted instead, keyed as `confidences` is."""
        key, accepted = proposed_in if self.is_audit else triple_of, self.accepted()
        standing = {row["candidate"]: key(row) for row in self._read(_STANDING)}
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
        rows = _accepted(self.verdicts())
        unpacked = [dict(row, cases=CASES.validate_json(row["cases"])) for row in rows]
        return with_note(pa.Table.from_pylist(unpacked, EXPORT_SCHEMA), self.note())

    def _first_row(self, query: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self._read(query, *values)), None)


def triple_of(row: sqlite3.Row) -> Triple:
    return Triple(row["subject"], row["relation"], row["object"])


def proposed_in(decision: sqlite3.Row) -> Triple:
    return Triple(decision["proposed_subject"], decision["relation"], decision["proposed_object"])


def _accepted(verdicts: dict[Triple, sqlite3.Row]) -> list[sqlite3.Row]:
    return [row for row in verdicts.values() if row["verdict"] == "accepted"]


def _final_edits(decisions: list[sqlite3.Row]) -> dict[Triple, Triple]:
    """Return what each audited triple became, following an edit that a later audit edited again."""
    decision_on = {proposed_in(row): row for row in decisions}
    final = {}
    for old, row in decision_on.items():
        while (later := decision_on.get(triple_of(row))) and later["run"] > row["run"]:
            row = later
        final[old] = triple_of(row)
    return final
