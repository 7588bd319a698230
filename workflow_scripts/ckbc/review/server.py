"""The web server under both pages: access control, error pages, and listening."""

import logging
import re
import secrets
import socket
from collections.abc import Iterable, Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import waitress
from flask import Flask, Response, abort, render_template, request
from pydantic import BaseModel, ValidationError

from ckbc.errors import CkbcError
from ckbc.files import digest
from ckbc.formats.state import recall_under, remember_under

log = logging.getLogger(__name__)

Fields = TypeVar("Fields", bound=BaseModel)

_PORT = 8765
_LOOPBACK_NAMES = ["localhost", "127.0.0.1"]
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def new_app() -> Flask:
    app = Flask(__name__)
    app.config.update(TRUSTED_HOSTS=_LOOPBACK_NAMES, MAX_CONTENT_LENGTH=2**20)
    app.jinja_env.globals.update(new_token=secrets.token_hex)
    app.jinja_env.filters.update(percent=percent, split_at=split_at)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True

    @app.before_request
    def refuse_other_sites() -> None:
        sender = request.origin or request.referrer
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") or (
            sender and urlsplit(sender).netloc != request.host
        ):
            abort(403, "This request came from another site. Paste the address in the address bar.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(CkbcError)
    def explain(error: CkbcError) -> tuple[str, int]:
        return render_template("error.html", error=error), 400

    return app


def percent(share: float) -> str:
    """Write a share in whole percent, with 0% and 100% only for none and all."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def read_form(model: type[Fields]) -> Fields:
    """Return the form that the request has posted."""
    return parsed(model, request.form.to_dict())


def parsed(model: type[Fields], fields: Mapping[str, str]) -> Fields:
    """Return the fields as `model`, or raise a `CkbcError` that names the first invalid one."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise CkbcError(f"{fault['loc'][0]}: {fault['msg']}. Go back, and fix it.") from error


def request_id() -> str:
    """Return an id that is equal for a form sent twice. Its token tells its showings apart."""
    return digest(request.full_path, request.form.to_dict())


def serve(
    app: Flask, host: str | None, port: int | None, other_names: Iterable[str] | None
) -> None:
    """Print the page's address, and answer requests until the process is stopped."""
    host, port = host or "127.0.0.1", _PORT if port is None else port
    try:
        listener = socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise CkbcError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    address, port = listener.getsockname()
    if not ip_address(address).is_loopback:
        log.warning("The connection is not encrypted: whoever can watch it learns the address.")
    name = "localhost" if ip_address(address).is_unspecified else host
    app.config["TRUSTED_HOSTS"] = [*_LOOPBACK_NAMES, name, *(other_names or ())]
    secret = _secret_of(app.config["STORE"])
    print(f"http://{name}:{port}/{secret}/", flush=True)
    log.info(f"Open that address in a browser. Work is saved in {app.config['STORE']} as you go.")
    log.info("Whoever has the address can read and decide. Ctrl+C stops the page.")
    waitress.serve(under_secret(app, secret), sockets=[listener], threads=8)


def under_secret(app: WSGIApplication, secret: str) -> WSGIApplication:
    """Serve an app only under `/secret/`. A cookie would also go to other users' local ports."""

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        given, _, path = environ["PATH_INFO"].removeprefix("/").partition("/")
        if not secrets.compare_digest(given.encode(), secret.encode()):
            text = "Open the whole address that `ckbc review` printed when it started.\n"
            return Response(text, 403, _HEADERS, "text/plain")(environ, start_response)
        return app(environ | {"SCRIPT_NAME": f"/{secret}", "PATH_INFO": f"/{path}"}, start_response)

    return answer


def _secret_of(store: Path) -> str:
    """Return this user's secret for a store. It lasts, so that open tabs outlive a restart."""
    key = f"secret {store.resolve().as_uri()}"
    if not (secret := recall_under(key)):
        remember_under(key, secret := secrets.token_hex(16))
    return secret


def split_at(text: str, words: str) -> tuple[str, str, str]:
    """Return a text before, at and after the place where it has these words, in any letter case."""
    found = re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", text)
    return (text[: found.start()], found[0], text[found.end() :]) if found else (text, "", "")
