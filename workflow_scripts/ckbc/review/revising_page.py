"""The app in which candidates are accepted, fixed or rejected, and then merged or retained."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from flask import Flask

from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.review.ask_page import add_model_pages
from ckbc.review.decisions_page import add_decisions, add_merging
from ckbc.review.known import Known
from ckbc.review.precision import RISK
from ckbc.review.queue_page import add_queue
from ckbc.review.server import new_app
from ckbc.review.stores.candidates import CASES
from ckbc.review.stores.cells import CellStore
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.table_page import add_table
from ckbc.review.visits import add_request_context

if TYPE_CHECKING:
    from ckbc.review.open_model import ReviewModel


def revising_app(
    store: DecisionStore,
    facts: Iterable[Triple],
    model: "ReviewModel | None",
    precision: float | None = None,
    phrases: Mapping[str, str] | None = None,
    templates: Mapping[str, str] | None = None,
    kb: KnowledgeBase | None = None,
) -> Flask:
    """Build the app. With a `precision` it asks about a sample, and offers the rest in bulk.

    `facts` are what is known. `kb` is their file, to lay out the table and to merge into.
    """
    store.upgrade()
    store, known = CellStore(store.path), Known(facts, kb)
    if not store.is_audit:
        store.leave_out_known(known.triples)
    # The user's words come first, then those that the candidates were made with, then the model's.
    made_with = (model.wording.templates if model else {}) | store.templates()
    wording = Wording.of_templates(made_with).including([*(phrases or ()), *(templates or ())])
    wording = wording.changed(phrases, templates)
    splitters = known.splitters([*store.relations(), *known.relations], store.noted_kb())
    review = None
    if precision:
        from ckbc.review.bulk import BulkReview  # Its libraries take a second to load.

        review = BulkReview(store, precision)

    app = new_app()
    app.config["STORE"] = store.path
    app.jinja_env.globals.update(
        model=model,
        wording=wording,
        splitters=splitters,
        cases_of=lambda candidate: CASES.validate_json(candidate["cases"]),
        details_of=lambda candidate: json.loads(candidate["details"]),
        audit=store.is_audit,
        review=review,
        risk=RISK,
        kb_file=kb and kb.path,
        has_confidences=store.has("confidence"),
        has_scores=store.has("score") or not store.has("confidence"),
    )
    add_request_context(app, store.id)
    add_queue(app, store, known, splitters, review)
    add_table(app, store, known, splitters, review)
    add_decisions(app, store, wording, model)
    if kb and kb.path:
        add_merging(app, store, kb)
    if model:
        add_model_pages(app, store, model, known)
    return app
