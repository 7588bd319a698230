"""The page that asks the model about a subject, and retaining triples in that model."""

from typing import TYPE_CHECKING

from flask import Flask, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ckbc.errors import CkbcError
from ckbc.kb.text import caseless, normalise_space
from ckbc.review.known import Known
from ckbc.review.stores.candidates import CUT_OFF, Candidate
from ckbc.review.stores.decisions import DecisionStore

if TYPE_CHECKING:
    from ckbc.review.open_model import ReviewModel


def add_model_pages(app: Flask, store: DecisionStore, model: "ReviewModel", known: Known) -> None:
    def completions() -> list[Candidate]:
        """Complete the subject as spelled elsewhere, or the model would be shown its triples."""
        if not (typed := normalise_space(g.view.subject or "")):
            raise CkbcError("The subject is empty. Give a word or a phrase.")
        spellings = model.spellings(typed) or store.subjects().of(typed) or [typed]
        return model.complete(typed if typed in spellings else spellings[0], g.view.relation)

    def marks(subject: str) -> dict[tuple[str, str], str]:
        """Return the mark of each of the subject's triples, by relation and caseless object."""
        found = dict.fromkeys(known.about(subject), "in_kb")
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
