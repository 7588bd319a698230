"""What a request to the revising page brings along: its tab, its view, and its form's token."""

import secrets
from typing import Annotated, Any

from flask import Flask, Response, g, request, url_for
from pydantic import Field

from ckbc.errors import CkbcError
from ckbc.review.server import parsed
from ckbc.stores.filters import Filter, Search

Number = Annotated[int, Field(ge=0, lt=2**62)]

# keys.js uses the same two names.
_TAB_HEADER, _TAB_COOKIE = "X-Ckbc-Tab", "ckbc_tab"
_PROGRAM_COOKIE = "ckbc_browser"
_YEAR_SECONDS = 365 * 24 * 3600


class View(Filter, Search):
    """A page's address. Forms pass it on, so that the filter and the place last."""

    skip: Number = 0
    """Show the candidate that is this far down the queue, whoever else has it."""
    show: Number = 0
    """A candidate to show out of turn, after its decision was undone."""
    start: Number = 0
    """Of the decisions."""

    def url(self, page: str, **changes: Any) -> str:
        return url_for(page, **self.model_dump(exclude_defaults=True, exclude={"show"}) | changes)


def follow_visits(app: Flask, review: str) -> None:
    """Set `g.tab` and `g.view`, and refuse a form that was shown for another review."""
    app.jinja_env.globals["new_token"] = lambda: f"{review}:{secrets.token_hex(16)}"

    @app.before_request
    def read_request() -> None:
        g.program = request.cookies.get(_PROGRAM_COOKIE) or secrets.token_hex(8)
        # A browser that names no tab has opened a new one. A program is one tab, by its cookie.
        unnamed = secrets.token_hex(8) if _is_page_load() else g.program
        handed_on = request.cookies.get(_TAB_COOKIE) if _is_page_load() else None
        g.tab = request.headers.get(_TAB_HEADER) or handed_on or unnamed
        g.view = parsed(View, {name: value for name, value in request.args.items() if value})
        if request.form.get("token", "").rpartition(":")[0] not in ("", review):
            raise CkbcError(
                "This tab is from another review: the server has since been started on "
                f"{app.config['STORE'].name}. Nothing was changed. Go back to see this review."
            )

    @app.after_request
    def set_cookies(response: Response) -> Response:
        if _is_page_load():
            response.delete_cookie(_TAB_COOKIE)
        elif "program" in g:
            response.set_cookie(
                _PROGRAM_COOKIE, g.program, _YEAR_SECONDS, httponly=True, samesite="Lax"
            )
        return response


def _is_page_load() -> bool:
    return "text/html" in request.headers.get("Accept", "")
