"""What both pages share: who is answered, how faults are shown, and listening."""

import logging
import secrets
import socket
from collections.abc import Iterable, Mapping
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import urlsplit

import waitress
from flask import Flask, Response, abort, render_template, request
from pydantic import BaseModel, ValidationError

from ckbc.errors import CkbcError
from ckbc.files import digest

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


def parsed(model: type[Fields], fields: Mapping[str, str]) -> Fields:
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
        log.warning("There is no login: whoever can reach this address can read and decide.")
    name = "localhost" if ip_address(address).is_unspecified else host
    app.config["TRUSTED_HOSTS"] = [*_LOOPBACK_NAMES, name, *(other_names or ())]
    print(f"http://{name}:{port}/", flush=True)
    log.info(f"Open that address in a browser. Work is saved in {app.config['STORE']} as you go.")
    log.info("Ctrl+C stops the page.")
    waitress.serve(app, sockets=[listener], threads=8)
