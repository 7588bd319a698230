"""The owner's own table, with the candidates in their cells, a screenful of rows at a time."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from flask import Flask, abort, g, render_template
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Json

from ckbc.formats.tables.splitter import Splitter
from ckbc.kb.text import caseless, name_key
from ckbc.kb.triples import Query
from ckbc.progress import counted
from ckbc.review.known import Known
from ckbc.review.server import read_form, request_id
from ckbc.review.stores.actions import Decision
from ckbc.review.stores.cells import CellStore
from ckbc.review.visits import Number, go_back, notify

if TYPE_CHECKING:
    from ckbc.review.bulk import BulkReview

_ROWS_PER_PAGE = 40


class CellsForm(BaseModel):
    verdict: Literal["accepted", "rejected"]
    chosen: Json[list[tuple[Number, Number | None, str | None]]]
    """Each candidate, with the decision that it overrules and its edited object."""


@dataclass
class _Row:
    """A subject, in all of its spellings."""

    subject: str
    is_new: bool
    spellings: list[str] = field(default_factory=list)
    to_decide: int = 0
    waiting: int = 0


class _Cell(NamedTuple):
    objects: list[str]
    """What the knowledge base has there, without the candidates."""
    candidates: list[sqlite3.Row]


def add_table(
    app: Flask,
    store: CellStore,
    known: Known,
    splitters: Mapping[str, Splitter],
    review: "BulkReview | None",
) -> None:
    known_subjects = {caseless(name): name for name in reversed(known.subjects)}
    order = list(dict.fromkeys(map(caseless, known.subjects)))

    def all_rows() -> list[_Row]:
        """Return the knowledge base's rows in its order, and then those of new subjects."""
        rows: dict[str, _Row] = {}
        for subject, to_decide, waiting in store.rows(g.view):
            name = known_subjects.get(key := caseless(subject))
            row = rows.setdefault(key, _Row(name or subject, bool(order) and not name))
            row.spellings.append(subject)
            row.to_decide += int(to_decide)
            row.waiting += int(waiting)
        if g.view.rows == "all":
            rows |= {key: _Row(known_subjects[key], False) for key in order if key not in rows}
        else:
            rows = {key: row for key, row in rows.items() if row.to_decide}
        return [rows.pop(key) for key in order if key in rows] + list(rows.values())

    def first_shown(rows: Sequence[_Row]) -> int:
        """Return the start of the page with the candidate to show, as asked, or with work left."""
        wanted = store.candidate(g.view.show)
        places = [
            at for at, row in enumerate(rows) if wanted and wanted["subject"] in row.spellings
        ]
        if not places and g.view.row is not None:
            places = [max(min(g.view.row, len(rows) - 1), 0)]
        place = next(iter(places or (at for at, row in enumerate(rows) if row.waiting)), 0)
        return place - place % _ROWS_PER_PAGE

    def cells_of(rows: Sequence[_Row]) -> dict[tuple[str, str], _Cell]:
        """Return the filled cells, by subject and the key of their column."""
        subject_of = {spelling: row.subject for row in rows for spelling in row.spellings}
        candidates, objects = defaultdict(list), defaultdict(list)
        for one in store.in_rows(list(subject_of), g.view):
            candidates[subject_of[one["subject"]], name_key(one["relation"])].append(one)
        for row in rows:
            for _, relation, text in known.about(row.subject):
                key = row.subject, name_key(relation)
                if all(text != one["object"] for one in candidates.get(key, ())):
                    objects[key].append(text)
        return {key: _Cell(objects[key], candidates[key]) for key in {*objects, *candidates}}

    @app.get("/table")
    def table() -> str:
        rows, relations = all_rows(), store.relations()
        g.view.row = start = first_shown(rows)
        shown = rows[start : start + _ROWS_PER_PAGE]
        columns: dict[str, str] = {}
        for name in (*known.relations, *relations):
            columns.setdefault(name_key(name), name)
        return render_template(
            "table.html",
            rows=shown,
            columns=columns,
            cells=cells_of(shown),
            mark=lambda *query: known.mark(Query(*query)),
            start=start,
            per_page=_ROWS_PER_PAGE,
            total=len(rows),
            waiting=sum(row.waiting for row in rows),
            relations=relations,
            latest=store.latest(g.tab, 1),
            status=review.status() if review else None,
            bulks=store.bulks(),
        )

    @app.get("/table/<int:number>")
    def about_cell(number: int) -> str:
        candidate = store.candidate(min(number, 2**62)) or abort(404)
        return render_template("cell.html", candidate=candidate)

    @app.post("/table")
    def decide_cells() -> ResponseReturnValue:
        asked = read_form(CellsForm)
        decisions = [
            Decision(candidate, asked.verdict, None, edited, replaces)
            for candidate, replaces, edited in asked.chosen
        ]
        if theirs := store.decide_all(request_id(), g.tab, decisions, splitters):
            notify(
                f"Not saved: {counted(len(theirs), 'cell')} that a colleague decided meanwhile. "
                "The table shows their decisions, which you can overrule one at a time."
            )
        return go_back()
