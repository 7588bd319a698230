"""The page on which raters compare two systems without knowing which is which."""

import unicodedata
from collections.abc import Sequence

from flask import Flask, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ckbc.errors import CkbcError
from ckbc.evaluation.rating_tasks import Answers, Task
from ckbc.kb.reading import normalise_space
from ckbc.review.server import new_app, parsed, request_id
from ckbc.review.store import RatingStore


def rating_app(tasks: Sequence[Task], store: RatingStore) -> Flask:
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

    @app.get("/rate")
    def show() -> str:
        given = store.of_rater(_rater())
        done = [task_id for task_id in given if task_id in by_id]
        waiting = (task_id for task_id in by_id if task_id not in given)
        task_id = request.args.get("task") or next(waiting, "")
        earlier = done[: done.index(task_id)] if task_id in done else done
        return render_template(
            "rate.html",
            name=request.args["name"],
            task_id=task_id,
            # The template is never given the systems, so it cannot give them away.
            task=task_id and task_of(task_id).model_dump(exclude={"systems", "comparison"}),
            answers=given[task_id].model_dump() if task_id in given else {},
            previous=earlier[-1] if earlier else None,
            done=len(done),
            total=len(by_id),
        )

    @app.post("/rate")
    def save() -> ResponseReturnValue:
        task = task_of(request.form["task"])
        store.add(request_id(), _rater(), task, parsed(Answers, request.form.to_dict()))
        return redirect(url_for("show", name=request.args["name"]), 303)

    return app


def _rater() -> str:
    """Who comes back as "ann " is the "Ann" of yesterday."""
    name = normalise_space(unicodedata.normalize("NFKC", request.args.get("name", "")).casefold())
    if not name:
        raise CkbcError("Ratings are kept under a name. Go back, and give one.")
    return name
