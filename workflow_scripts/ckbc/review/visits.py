"""The context of a request to the revising page: its tab, its view, and its form's token."""

import secrets
from typing import Annotated, Any, Literal

from flask import Flask, current_app, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from ckbc.errors import CkbcError
from ckbc.review.server import parsed
from ckbc.review.stores.filters import Filter, Search

Number = Annotated[int, Field(ge=0, lt=2**62)]

_TAB_HEADER = "X-Ckbc-Tab"
"""navigation.js sends it. A request without it is a new tab."""


class View(Filter, Search):
    """A page's address. Forms pass it on, so that the filter and the place last."""

    show: Number = 0
    """A candidate to show out of turn, after its decision was undone."""
    start: Number = 0
    """How many decisions to skip before the first that is listed."""
    row: Number | None = None
    """The table's first row. Without one, it opens where candidates wait."""
    rows: Literal["all"] | None = None
    """Whether the table also has the rows with nothing to decide."""

    def url(self, page: str, **changes: Any) -> str:
        return url_for(page, **self.model_dump(exclude_defaults=True, exclude={"show"}) | changes)


def add_request_context(app: Flask, review: str) -> None:
    """Set `g.tab` and `g.view`, and refuse a form that was shown for another review."""
    notices = app.extensions["notices"] = {}
    app.jinja_env.globals["new_token"] = lambda: f"{review}:{secrets.token_hex(16)}"
    app.jinja_env.globals["take_notice"] = lambda: notices.pop(g.tab, None)

    @app.before_request
    def read_request() -> None:
        g.tab = request.headers.get(_TAB_HEADER) or secrets.token_hex(8)
        g.view = parsed(View, {name: value for name, value in request.args.items() if value})
        if request.form.get("token", "").rpartition(":")[0] not in ("", review):
            raise CkbcError(
                "This tab is from another review: the server has since been started on "
                f"{app.config['STORE'].name}. Nothing was changed. Go back to see this review."
            )


def notify(notice: str) -> None:
    """Show a notice on this tab's next page."""
    current_app.extensions["notices"][g.tab] = notice


def go_back(**changes: Any) -> ResponseReturnValue:
    """Return to the page that a form names as `then`, or else to the candidates."""
    page = request.form.get("then")
    return redirect(g.view.url(page if page in ("table", "decided") else "queue", **changes), 303)
