"""The page on which candidates are accepted, mended or rejected, and then retained."""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

from flask import Flask, Response, g, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from ckbc.api.arguments import Wording
from ckbc.errors import CkbcError
from ckbc.kb.reading import normalise_space
from ckbc.kb.triples import Triple
from ckbc.kb.writing import write_table
from ckbc.review.candidates import CASES, CUT_OFF
from ckbc.review.decisions import MOST_COUNTED, DecisionStore
from ckbc.review.filters import Filter
from ckbc.review.server import new_app, parsed, request_id

if TYPE_CHECKING:
    from ckbc.review.open_model import OpenModel

_LATEST_SHOWN = 3
_DECISIONS_PER_PAGE = 50
_YEAR_SECONDS = 365 * 24 * 3600

Number = Annotated[int, Field(ge=0, lt=2**62)]


class View(Filter):
    """A page's address. Forms pass it on, so that the filter lasts."""

    skip: Number = 0
    show: Number = 0
    """A candidate to show out of turn, after its decision was undone."""

    def url(self, page: str, **changes: Any) -> str:
        return url_for(page, **self.model_dump(exclude_defaults=True, exclude={"show"}) | changes)


class Decision(BaseModel):
    candidate: Number
    verdict: Literal["accepted", "rejected"]
    subject: str | None = None
    object_: str | None = Field(None, alias="object")


class Undoing(BaseModel):
    decision: Number


def revising_app(
    store: DecisionStore,
    kb: Iterable[Triple],
    model: "OpenModel | None",
    wording: Wording | None = None,
) -> Flask:
    store.upgrade()
    app = new_app()
    app.config["STORE"] = store.path
    app.jinja_env.globals.update(
        model=model, wording=model.wording if model else wording or Wording.given()
    )
    facts = defaultdict(set)
    for triple in kb:
        facts[triple.subject.casefold()].add(triple)

    @app.before_request
    def read_address() -> None:
        g.view = parsed(View, {name: value for name, value in request.args.items() if value})
        # So that undoing takes back one's own decision, and not a colleague's.
        g.browser = request.cookies.get("ckbc_browser") or secrets.token_hex(8)

    @app.after_request
    def mark_browser(response: Response) -> Response:
        if "browser" in g:
            response.set_cookie(
                "ckbc_browser", g.browser, _YEAR_SECONDS, httponly=True, samesite="Lax"
            )
        return response

    @app.get("/")
    def queue() -> str:
        candidate = store.first_waiting(g.view, skip=g.view.skip)
        waiting = store.count_waiting(g.view)
        candidate = store.undecided(g.view.show) or candidate
        about = {}
        if candidate:
            subject = candidate["subject"]
            about = {
                "cases": CASES.validate_json(candidate["cases"]),
                "known": facts.get(subject.casefold(), set()) | store.accepted(subject),
            }
        return render_template(
            "queue.html",
            candidate=candidate,
            waiting=waiting,
            or_more=waiting == MOST_COUNTED,
            has_kb=bool(facts),
            latest=store.latest(g.browser, _LATEST_SHOWN),
            progress=store.progress(),
            **about,
        )

    @app.post("/decide")
    def decide() -> ResponseReturnValue:
        store.decide(request_id(), g.browser, **dict(parsed(Decision, request.form.to_dict())))
        return redirect(g.view.url("queue"), 303)

    @app.post("/undo")
    def undo() -> ResponseReturnValue:
        candidate = store.undo(parsed(Undoing, request.form.to_dict()).decision)
        return redirect(g.view.url("queue", show=candidate), 303)

    @app.get("/decided")
    def decided() -> str:
        start = max(0, min(request.args.get("start", 0, type=int), 2**62))
        rows = store.decided(_DECISIONS_PER_PAGE + 1, start)
        return render_template(
            "decided.html",
            decisions=rows[:_DECISIONS_PER_PAGE],
            older=start + _DECISIONS_PER_PAGE if len(rows) > _DECISIONS_PER_PAGE else None,
            accepted=store.accepted(),
            retained=model.retained(store.id) if model else set(),
        )

    @app.get("/accepted.<any(parquet, tsv, jsonl, xlsx):suffix>")
    def export(suffix: str) -> ResponseReturnValue:
        with TemporaryDirectory() as folder:
            path = Path(folder, f"accepted.{suffix}")
            write_table(store.export(), path)
            content = BytesIO(path.read_bytes())
        return send_file(content, as_attachment=True, download_name=path.name)

    if model:
        _add_model_pages(app, store, model)
    return app


def _add_model_pages(app: Flask, store: DecisionStore, model: "OpenModel") -> None:
    @app.get("/ask")
    def ask() -> str:
        subject = g.view.subject
        found = model.complete(subject, g.view.relation) if subject else []
        return render_template("ask.html", completions=found, cut_off=CUT_OFF)

    @app.post("/ask")
    def review_completions() -> ResponseReturnValue:
        if not (subject := normalise_space(g.view.subject or "")):
            raise CkbcError("The subject is empty. Give a word or a phrase.")
        store.add(model.complete(g.view.subject, g.view.relation))
        return redirect(url_for("queue", subject=subject, relation=g.view.relation), 303)

    @app.post("/retain")
    def retain() -> ResponseReturnValue:
        model.retain(store.id, set() if "undo" in request.form else store.accepted())
        return redirect(g.view.url("decided"), 303)
