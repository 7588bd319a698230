"""The page that shows one candidate at a time, and accepting in bulk."""

import secrets
import sqlite3
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Literal

from flask import Flask, g, render_template
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from ckbc.errors import CkbcError
from ckbc.formats.tables.splitter import Splitter
from ckbc.review.known import Known
from ckbc.review.leases import Leases
from ckbc.review.server import read_form, request_id
from ckbc.review.stores.actions import Decision
from ckbc.review.stores.candidate_store import triple_of
from ckbc.review.stores.decisions import MOST_COUNTED
from ckbc.review.stores.filters import Filter
from ckbc.review.stores.rounds import RoundStore
from ckbc.review.visits import Number, go_back, notify

if TYPE_CHECKING:
    from ckbc.review.bulk import BulkReview

_LATEST_SHOWN = 3


class DecisionForm(BaseModel):
    candidate: Number
    verdict: Literal["accepted", "rejected"]
    subject: str | None = None
    object: str | None = None
    replaces: Number | None = None


class SkipForm(BaseModel):
    candidate: Number | None = None
    """Without one, the skipped candidates come up again."""


class BulkForm(BaseModel):
    round: Number
    size: Number
    unread: Number
    precision: float


class UndoBulkForm(BaseModel):
    bulk: Number


def add_queue(
    app: Flask,
    store: RoundStore,
    known: Known,
    splitters: Mapping[str, Splitter],
    review: "BulkReview | None",
) -> None:
    leases = Leases()

    def next_candidate(showing: str, to_ask: Iterable[int]) -> sqlite3.Row | None:
        # A filter is the person's own choice, and goes before the sample.
        asked = [] if g.view.is_set else list(islice(to_ask, MOST_COUNTED))

        def first_except(others: set[int]) -> sqlite3.Row | None:
            sampled = next((candidate for candidate in asked if candidate not in others), 0)
            chosen = store.undecided(g.view.show) or store.undecided(sampled)
            return chosen or store.first_waiting(g.view, others)

        return leases.take(g.tab, showing, first_except)

    @app.get("/")
    def queue() -> str:
        status = review.status() if review else None
        showing = secrets.token_hex(8)
        candidate, about = next_candidate(showing, status.to_ask if status else ()), {}
        if candidate:
            facts = {*known.about(candidate["subject"]), *store.about(candidate["subject"])}
            about = {
                "known": facts - {triple_of(candidate)} if store.is_audit else facts,
                "undone": store.undone(candidate["id"]),
            }
        waiting = store.count_waiting(g.view)
        return render_template(
            "queue.html",
            candidate=candidate,
            showing=showing,
            has_skipped=leases.has_skipped(g.tab),
            waiting=waiting,
            or_more=waiting == MOST_COUNTED,
            has_kb=bool(known.triples),
            latest=store.latest(g.tab, _LATEST_SHOWN),
            progress=store.progress(),
            status=status,
            bulks=store.bulks(),
            **about,
        )

    @app.post("/decide")
    def decide() -> ResponseReturnValue:
        decision = Decision(**dict(read_form(DecisionForm)))
        for theirs in store.decide_all(request_id(), g.tab, [decision], splitters):
            return render_template("conflict.html", theirs=theirs, own=decision), 400
        return go_back()

    @app.post("/skip")
    def skip() -> ResponseReturnValue:
        if candidate := read_form(SkipForm).candidate:
            store.skip(candidate)
            leases.skip(g.tab, candidate)
        else:
            leases.forget_skips(g.tab)
        return go_back()

    @app.post("/leave/<showing>")
    def leave(showing: str) -> ResponseReturnValue:
        leases.leave(showing)
        return "", 204

    @app.post("/bulk")
    def accept_in_bulk() -> ResponseReturnValue:
        if not review:
            raise CkbcError("The server was started without --precision. Start it again with that.")
        offer = read_form(BulkForm)
        if offer.precision != review.precision:
            raise CkbcError("The server now has another --precision. Go back to see its offer.")
        if g.view.is_set:
            notify(
                "Nothing was accepted yet: accepting in bulk ignores the filter, which is now "
                "cleared. Press B again to accept all that are on offer."
            )
            return go_back(**dict.fromkeys([*Filter.model_fields, "row"]))
        review.accept(request_id(), g.tab, offer.round, offer.size, offer.unread)
        return go_back()

    @app.post("/bulk/undo")
    def undo_bulk() -> ResponseReturnValue:
        store.undo_bulk(read_form(UndoBulkForm).bulk)
        return go_back()
