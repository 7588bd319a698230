"""What a request to the revising page brings along: its tab, its view, and its form's token."""

import secrets
from typing import Annotated, Any

from flask import Flask, Response, g, request, url_for
from pydantic import Field

from ckbc.errors import CkbcError
from ckbc.review.server import parsed
from ckbc.review.stores.filters import Filter, Search

Number = Annotated[int, Field(ge=0, lt=2**62)]

# keys.js uses the same two names.
_TAB_HEADER, _TAB_COOKIE = "X-Ckbc-Tab", "ckbc_tab"


class View(Filter, Search):
    """A page's address. Forms pass it on, so that the filter and the place last."""

    show: Number = 0
    """A candidate to show out of turn, after its decision was undone."""
    start: Number = 0
    """How many decisions to skip before the first that is listed."""

    def url(self, page: str, **changes: Any) -> str:
        return url_for(page, **self.model_dump(exclude_defaults=True, exclude={"show"}) | changes)


def follow_visits(app: Flask, review: str) -> None:
    """Set `g.tab` and `g.view`, and refuse a form that was shown for another review."""
    app.jinja_env.globals["new_token"] = lambda: f"{review}:{secrets.token_hex(16)}"

    @app.before_request
    def read_request() -> None:
        # A page load cannot send a header, so the page hands its tab on in a cookie.
        handed_on = request.cookies.get(_TAB_COOKIE) if _is_page_load() else None
        g.tab = request.headers.get(_TAB_HEADER) or handed_on or secrets.token_hex(8)
        g.view = parsed(View, {name: value for name, value in request.args.items() if value})
        if request.form.get("token", "").rpartition(":")[0] not in ("", review):
            raise CkbcError(
                "This tab is from another review: the server has since been started on "
                f"{app.config['STORE'].name}. Nothing was changed. Go back to see this review."
            )

    @app.after_request
    def forget_cookie(response: Response) -> Response:
        if _is_page_load():
            response.delete_cookie(_TAB_COOKIE)
        return response


def _is_page_load() -> bool:
    return "text/html" in request.headers.get("Accept", "")
