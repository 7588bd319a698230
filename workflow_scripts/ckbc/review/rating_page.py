"""The page on which raters compare two systems without knowing which is which."""

import unicodedata
from collections.abc import Sequence

from flask import Flask, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ckbc.errors import CkbcError
from ckbc.evaluation.rating_tasks import Answers, Task
from ckbc.kb.text import normalise_space
from ckbc.kb.wording import Wording
from ckbc.review.server import new_app, parsed, request_id
from ckbc.review.stores.ratings import RatingStore, StaleRatingError


def rating_app(tasks: Sequence[Task], store: RatingStore) -> Flask:
    store.upgrade()
    app = new_app()
    app.config["STORE"] = store.path
    by_id = {task.id: task for task in tasks}

    def task_of(task_id: str) -> Task:
        if task_id not in by_id:
            raise CkbcError("The tasks were drawn anew, and that one is gone. Go on with the next.")
        return by_id[task_id]

    @app.get("/")
    def welcome() -> str:
        return render_template("welcome.html", total=len(by_id))

    def page(task_id: str | None, refused: Answers | None = None) -> str:
        """Render the page of this task, or else of the rater's next."""
        given = store.of_rater(_rater())
        done = [rated_id for rated_id in given if rated_id in by_id]
        task_id = task_id or next((other_id for other_id in by_id if other_id not in given), "")
        earlier = done[: done.index(task_id)] if task_id in done else done
        answers = refused or given.get(task_id)
        return render_template(
            "rate.html",
            name=request.args["name"],
            task_id=task_id,
            # The template is never given the systems, so it cannot give them away.
            task=task_id and task_of(task_id).model_dump(exclude={"systems", "comparison"}),
            wording=task_id and _wording_of(task_of(task_id)),
            tie=task_id and task_of(task_id).is_tie,
            answers=answers.model_dump() if answers else {},
            saved=given.get(task_id),
            refused=refused,
            version=store.version(_rater(), task_id),
            previous=earlier[-1] if earlier else None,
            done=len(done),
            total=len(by_id),
        )

    @app.get("/rate")
    def show() -> str:
        return page(request.args.get("task"))

    @app.post("/rate")
    def save() -> ResponseReturnValue:
        form, task = request.form.to_dict(), task_of(request.form["task"])
        if task.is_tie:
            form |= {
                f"{name[:-2]}_b": answer for name, answer in form.items() if name.endswith("_a")
            }
            form["preferred"] = "same"
        answers, replaces = parsed(Answers, form), request.form.get("replaces", type=int)
        try:
            store.add(request_id(), _rater(), task, answers, replaces)
        except StaleRatingError:
            return page(task.id, answers), 409
        return redirect(url_for("show", name=request.args["name"]), 303)

    return app


def _rater() -> str:
    """Return the rater's normalised name, so that "ann " is the same rater as "Ann"."""
    name = normalise_space(unicodedata.normalize("NFKC", request.args.get("name", "")).casefold())
    if not name:
        raise CkbcError("Ratings are kept under a name. Go back, and give one.")
    return name


def _wording_of(task: Task) -> Wording:
    return Wording.resolve([task.relation], {task.relation: task.phrase} if task.phrase else {})
