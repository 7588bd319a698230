"""The page on which candidates are accepted, fixed or rejected, and then retained."""

import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from io import BytesIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from flask import Flask, g, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from ckbc.errors import CkbcError
from ckbc.formats.notes import keep_note
from ckbc.formats.writing import write_own_file
from ckbc.kb.text import caseless, normalise_space
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.review.bulk import BulkReview
from ckbc.review.leases import Leases
from ckbc.review.precision import RISK
from ckbc.review.rounds import RoundStore
from ckbc.review.server import new_app, parsed, request_id
from ckbc.review.stores.candidates import CASES, CUT_OFF, Candidate
from ckbc.review.stores.decisions import (
    MOST_COUNTED,
    DecidedMeanwhileError,
    DecisionStore,
    triple_of,
)
from ckbc.review.visits import Number, follow_visits

if TYPE_CHECKING:
    from ckbc.review.open_model import OpenModel

_LATEST_SHOWN = 3
_DECISIONS_PER_PAGE = 50


class Decision(BaseModel):
    candidate: Number
    verdict: Literal["accepted", "rejected"]
    subject: str | None = None
    object_: str | None = Field(None, alias="object")
    replaces: Number | None = None


class Skipping(BaseModel):
    candidate: Number | None = None
    """Without one, the skipped candidates come up again."""


class Undoing(BaseModel):
    decision: Number
    then: Literal["queue", "decided"] = "queue"


class Accepting(BaseModel):
    round: Number
    size: Number


class TakingBack(BaseModel):
    bulk: Number


def revising_app(
    store: DecisionStore,
    kb: Iterable[Triple],
    model: "OpenModel | None",
    precision: float | None = None,
    phrases: Mapping[str, str] | None = None,
    templates: Mapping[str, str] | None = None,
) -> Flask:
    """Build the app. With a `precision` it asks about a sample, and offers the rest in bulk."""
    store.upgrade()
    app = new_app()
    app.config["STORE"] = store.path
    # The user's words come first, then those that the candidates were made with, then the model's.
    made_with = (model.wording.templates if model else {}) | store.templates()
    wording = Wording.of_templates(made_with).including([*(phrases or ()), *(templates or ())])
    wording = wording.changed(phrases, templates)
    app.jinja_env.globals.update(model=model, wording=wording, audit=store.is_audit)
    follow_visits(app, store.id)
    facts = defaultdict(set)
    for triple in kb:
        facts[caseless(triple.subject)].add(triple)
    _add_queue(app, RoundStore(store.path), dict(facts), precision)
    _add_decisions(app, store, model)
    if model:
        _add_model_pages(app, store, model, dict(facts))
    return app


def _add_queue(
    app: Flask, store: RoundStore, facts: dict[str, set[Triple]], precision: float | None
) -> None:
    leases, review = Leases(), BulkReview(store, precision) if precision else None
    has_scores, has_confidences = store.has("score"), store.has("confidence")

    def next_candidate(showing: str, to_ask: Iterable[int]) -> sqlite3.Row | None:
        # A filter is the person's own choice, and goes before the sample.
        asked = [] if g.view.is_set else list(islice(to_ask, MOST_COUNTED))

        def first_but(others: set[int]) -> sqlite3.Row | None:
            sampled = next((candidate for candidate in asked if candidate not in others), 0)
            chosen = store.undecided(g.view.show) or store.undecided(sampled)
            return chosen or store.first_waiting(g.view, others)

        return leases.take(g.tab, showing, first_but)

    @app.get("/")
    def queue() -> str:
        standing = review.standing() if review else None
        showing = secrets.token_hex(8)
        candidate, about = next_candidate(showing, standing.to_ask if standing else ()), {}
        if candidate:
            subject = candidate["subject"]
            known = facts.get(caseless(subject), set()) | store.about(subject)
            about = {
                "cases": CASES.validate_json(candidate["cases"]),
                "known": known - {triple_of(candidate)} if store.is_audit else known,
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
            has_kb=bool(facts),
            has_scores=has_scores or not has_confidences,
            has_confidences=has_confidences,
            latest=store.latest(g.tab, _LATEST_SHOWN),
            progress=store.progress(),
            review=review,
            standing=standing,
            bulks=store.bulks(),
            risk=RISK,
            **about,
        )

    @app.post("/decide")
    def decide() -> ResponseReturnValue:
        decision = parsed(Decision, request.form.to_dict())
        try:
            store.decide(request_id(), g.tab, **dict(decision))
        except DecidedMeanwhileError as error:
            return render_template("conflict.html", error=error, own=decision), 400
        return redirect(g.view.url("queue"), 303)

    @app.post("/skip")
    def skip() -> ResponseReturnValue:
        if candidate := parsed(Skipping, request.form.to_dict()).candidate:
            leases.skip(g.tab, candidate)
        else:
            leases.forget_skips(g.tab)
        return redirect(g.view.url("queue"), 303)

    @app.post("/leave/<showing>")
    def leave(showing: str) -> ResponseReturnValue:
        leases.leave(showing)
        return "", 204

    @app.post("/bulk")
    def accept_in_bulk() -> ResponseReturnValue:
        if not review:
            raise CkbcError("The server was started without --precision. Start it again with that.")
        offer = parsed(Accepting, request.form.to_dict())
        if request.form.get("precision", type=float) != precision:
            raise CkbcError("The server now has another --precision. Go back to see its offer.")
        review.accept(request_id(), g.tab, offer.round, offer.size)
        return redirect(g.view.url("queue"), 303)

    @app.post("/bulk/undo")
    def take_back() -> ResponseReturnValue:
        store.take_back(parsed(TakingBack, request.form.to_dict()).bulk)
        return redirect(g.view.url("queue"), 303)


def _add_decisions(app: Flask, store: DecisionStore, model: "OpenModel | None") -> None:
    @app.post("/undo")
    def undo() -> ResponseReturnValue:
        undoing = parsed(Undoing, request.form.to_dict())
        return redirect(g.view.url(undoing.then, show=store.undo(undoing.decision)), 303)

    @app.get("/decided")
    def decided() -> str:
        verdicts = store.verdicts()
        accepted = {triple: row for triple, row in verdicts.items() if row["verdict"] == "accepted"}
        return render_template(
            "decided.html",
            decisions=store.decided(_DECISIONS_PER_PAGE, g.view.start, g.view),
            found=store.count_decided(g.view),
            per_page=_DECISIONS_PER_PAGE,
            verdicts=verdicts,
            accepted=set(accepted),
            in_bulk=sum(row["bulk"] is not None for row in accepted.values()),
            changes=store.changes() if store.is_audit else None,
            reopened=store.undecided(g.view.show),
            undone=store.undone(g.view.show),
            retained=model.retained(store.id) if model else set(),
        )

    @app.get("/accepted.<any(parquet, tsv, csv, jsonl, xlsx):suffix>")
    def export(suffix: str) -> ResponseReturnValue:
        with TemporaryDirectory() as folder:
            path = Path(folder, f"accepted.{suffix}")
            table = store.export()
            write_own_file(table.schema, table.to_batches(), path)
            keep_note(table.schema, path)
            content = BytesIO(path.read_bytes())
        return send_file(content, as_attachment=True, download_name=path.name)


def _add_model_pages(
    app: Flask, store: DecisionStore, model: "OpenModel", facts: dict[str, set[Triple]]
) -> None:
    def completions() -> list[Candidate]:
        """Complete the subject as spelled elsewhere, or the model would be shown its triples."""
        if not (typed := normalise_space(g.view.subject or "")):
            raise CkbcError("The subject is empty. Give a word or a phrase.")
        spellings = model.spellings(typed) or store.subjects().of(typed) or [typed]
        return model.complete(typed if typed in spellings else spellings[0], g.view.relation)

    def marks(subject: str) -> dict[tuple[str, str], str]:
        """Return the mark of each of the subject's triples, by relation and caseless object."""
        found = dict.fromkeys(facts.get(caseless(subject), ()), "in_kb")
        for spelling in {subject, *store.subjects().of(subject)}:
            labels = dict.fromkeys(store.accepted(spelling), True) | store.labels(spelling)
            found |= {triple: "accepted" if true else "rejected" for triple, true in labels.items()}
        return {
            (triple.relation, caseless(triple.object)): mark
            for triple, mark in found.items()
            if caseless(triple.subject) == caseless(subject)
        }

    @app.get("/ask")
    def ask() -> str:
        found = completions() if g.view.subject else []
        marked = marks(found[0].subject) if found else {}
        return render_template(
            "ask.html",
            completions=found,
            marks={
                candidate[:3]: marked.get((candidate.relation, caseless(candidate.object)))
                for candidate in found
            },
            cut_off=CUT_OFF,
        )

    @app.post("/ask")
    def review_completions() -> ResponseReturnValue:
        store.add(completions())
        return redirect(url_for("queue", subject=g.view.subject, relation=g.view.relation), 303)

    @app.post("/retain")
    def retain() -> ResponseReturnValue:
        model.retain(store.id, set() if "undo" in request.form else store.accepted())
        return redirect(g.view.url("decided"), 303)
