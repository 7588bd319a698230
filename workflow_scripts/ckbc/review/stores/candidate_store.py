"""Candidates in the store: adding files of them, and leaving out those that are known."""

import json
import logging
import sqlite3
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.files import sha256
from ckbc.formats.merge_history import begin_history
from ckbc.formats.notes import Cell, KbNote, note_in, triple_key
from ckbc.kb.text import Spellings
from ckbc.kb.triples import Triple
from ckbc.progress import counted, summarise
from ckbc.review.stores.candidates import Candidate, read_candidates
from ckbc.review.stores.filters import Condition, Filter, matching_subjects
from ckbc.review.stores.runs import insert_candidates, start_run, withdraw_outdated
from ckbc.review.stores.store import Store

log = logging.getLogger(__name__)

IN_LIST = "IN (SELECT value FROM json_each(?))"
_LATEST_RUN = "SELECT coalesce(max(id), 0) FROM runs"
_KB_NOTE, _CELL = TypeAdapter(KbNote), TypeAdapter(Cell)
Stored = TypeVar("Stored")


class CandidateStore(Store):
    """A review's candidates."""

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
            self._set_mode(database, audit, checksum)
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

    def _set_mode(self, database: sqlite3.Connection, audit: bool, checksum: str) -> None:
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

    def leave_out_known(self, kb: Iterable[Triple]) -> None:
        """Leave out the undecided candidates that a merge would skip as being there already.

        Without a knowledge base, go by what their cells held when they were proposed.
        """
        subjects = self.subjects()
        relevant = [triple for triple in kb if subjects.of(triple.subject)]
        keys = set(map(triple_key, relevant))
        known_subjects = {name for triple in relevant for name in subjects.of(triple.subject)}

        def is_known(row: sqlite3.Row) -> bool:
            return row["subject"] in known_subjects and triple_key(triple_of(row)) in keys

        query = "SELECT * FROM candidates WHERE (verdict IS NULL OR verdict = 'known')"
        if keys:
            verdicts = [
                ("known" if is_known(row) else None, row["id"]) for row in self._read(query)
            ]
        else:
            verdicts = [
                ("known", row["id"])
                for row in self._read(f"{query} AND cell IS NOT NULL")
                if (had := self._cell(row).triples) and triple_key(triple_of(row)) in had
            ]
        with self._transaction() as database:
            database.executemany(
                "UPDATE candidates SET verdict = ?1 WHERE id = ?2 AND verdict IS NOT ?1 "
                "AND (verdict IS NULL OR verdict = 'known')",
                verdicts,
            )
        if known := sum(verdict == "known" for verdict, _ in verdicts):
            log.info(f"Left out {counted(known, 'candidate')} that the knowledge base has already.")

    def skip(self, candidate: int) -> None:
        """Keep a candidate out of every acceptance in bulk: a person had doubts about it."""
        with self._transaction() as database:
            database.execute("UPDATE candidates SET skipped = 1 WHERE id = ?", [candidate])

    def candidate(self, number: int) -> sqlite3.Row | None:
        return self._first_row("SELECT * FROM candidates WHERE id = ?", number)

    def _conditions(self, wanted: Filter) -> list[Condition]:
        conditions = wanted.on_candidates()
        if wanted.subject is not None:
            meant = matching_subjects(wanted.subject, self.subjects())
            conditions.append(Condition(f"subject {IN_LIST}", [json.dumps(meant)]))
        return conditions

    def _latest_run(self) -> int:
        return self._read(_LATEST_RUN)[0][0]

    def _cell(self, row: sqlite3.Row) -> Cell:
        return self._parsed(_CELL, row["cell"])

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


def triple_of(row: sqlite3.Row) -> Triple:
    return Triple(row["subject"], row["relation"], row["object"])
