"""HTTP to an OpenAI-compatible server: its key, its waits, and trying again.

Threads may share a `Connection`. A wait that one is told of holds for all.
"""

import json
import logging
import os
import re
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ckbc.config.settings import without_login
from ckbc.errors import CkbcError
from ckbc.models.replies import Reply, failure_in, message_in, replies_in
from ckbc.progress import duration
from ckbc.terminal import printable

log = logging.getLogger(__name__)

_ATTEMPTS = 7
_SECONDS_FOR_A_LIST = 10
_OWN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}


class RefusedError(CkbcError):
    """The server found fault with the request itself."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Connection:
    """Sends requests to one address, and retries those that may succeed later."""

    def __init__(
        self, url: str, key_variable: str, remedy: str, timeout: float, interval: float = 0
    ) -> None:
        """Connect to `url`. `remedy` ends each error message; `interval` spaces the requests."""
        import openai

        parts = urlsplit(url)
        parts = parts._replace(path=parts.path.rstrip("/"))
        self.url = without_login(parts.geturl())
        """The address without any user and password, for messages and cache keys."""
        self._remedy, self._interval = remedy, interval
        self._key = os.environ.get(key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise CkbcError(f"${key_variable} holds a character that no key has. Set it again.")
        # These take the place of the environment's proxies.
        direct = dict.fromkeys(("http://", "https://", "all://")) if _is_loopback(url) else None
        connection = openai.DefaultHttpxClient(
            follow_redirects=False, event_hooks={"request": [self._set_headers]}, mounts=direct
        )
        # Its own retries ignore a wait of over two minutes, and would not hold other threads back.
        self._openai = openai.OpenAI(
            base_url=parts._replace(query="").geturl(),
            default_query=dict(parse_qsl(parts.query)),
            api_key="-",
            http_client=connection,
            timeout=timeout,
            max_retries=0,
        )
        self._not_before, self._answered = time.monotonic(), 0

    def post(self, request: dict[str, Any]) -> list[Reply]:
        """Return the replies to one request. It is sent again while the fault may pass."""
        import openai

        route = "/chat/completions" if "messages" in request else "/completions"
        failures, answered = 0, self._answered
        while True:
            time.sleep(max(0.0, self._not_before - time.monotonic()))
            try:
                body, wait = _parsed(self._openai.post(route, body=request, cast_to=bytes)), None
                if not (failure := failure_in(body)):
                    self._answered += 1
                    self._hold_back(self._interval)
                    return self._replies(body)
                fault, attempts = self._failed(*failure)
            except openai.APIStatusError as error:
                fault, attempts = self._failed(error.status_code, error.body)
                wait = _retry_after(error.response.headers)
            except openai.APIConnectionError as error:
                cause = self._without_key(str(error.__cause__ or error)).rstrip(".")
                fault, wait = CkbcError(self._about(f"gave no answer ({cause})")), None
                attempts = _ATTEMPTS if self._answered else 2  # Or the address is just wrong.
            # While other threads get through, the server is busy and not broken.
            failures, answered = (failures + 1 if answered == self._answered else 1), self._answered
            if failures >= attempts:
                raise fault
            if wait and wait > 10:
                log.info(f"The server asks for a wait of {duration(wait)}.")
            self._hold_back(2 ** (failures - 2) if wait is None else wait)

    def models(self) -> list[dict[str, Any]]:
        """Return the server's list of its models, which is empty if it gives none."""
        import openai

        try:
            content = self._openai.get(
                "/models", cast_to=bytes, options={"timeout": _SECONDS_FOR_A_LIST}
            )
            return [entry for entry in _parsed(content)["data"] if isinstance(entry, dict)]
        except (openai.APIError, LookupError, TypeError):
            return []

    def _set_headers(self, request: Any) -> None:
        """Send our key, and none of the keys and names that `openai` reads in the environment."""
        # `judge.url` may have a user and a password in it.
        allowed = _OWN_HEADERS | ({"authorization"} if request.url.userinfo else set())
        for name in set(request.headers) - allowed:
            del request.headers[name]
        if self._key and "api-version" in request.url.params:  # Azure's older addresses
            request.headers["api-key"] = self._key
        elif self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _failed(self, status: int, error: Any) -> tuple[CkbcError, int]:
        """Return the error for a status, and how many attempts the request is worth."""
        reason = self._without_key(message_in(error))[:500].rstrip(".") or "no message"
        message = self._about(f"answered with HTTP status {status}: {reason}")
        if status in (400, 403, 413, 422):
            return RefusedError(message, printable(reason)), 1
        return CkbcError(message), _ATTEMPTS if status in (408, 409, 429) or status >= 500 else 1

    def _hold_back(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _replies(self, body: Any) -> list[Reply]:
        if not (replies := replies_in(body)):
            excerpt = self._without_key(message_in(body))[:200] or "nothing"
            raise CkbcError(
                self._about(f"did not answer with a chat completion, but with: {excerpt}")
            )
        return [reply._replace(text=self._without_key(reply.text)) for reply in replies]

    def _without_key(self, text: str) -> str:
        # A short key is a local server's placeholder, and could be part of an answer.
        return text.replace(self._key, "[key]") if len(self._key) > 3 else text

    def _about(self, what: str) -> str:
        # A caller's traceback or a step's log shows this too, and not only the command.
        return f"The server at {self.url} {printable(what)}. {self._remedy}"


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        return content.decode(errors="replace")


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified  # Servers print 0.0.0.0 as their address.


def _retry_after(headers: Any) -> float | None:
    """Return the seconds to wait, from a header in milliseconds, in seconds or with a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d*)?", text := headers.get(name, "").strip()):
            return float(text) / per_second
    try:
        date = parsedate_to_datetime(text)
    except ValueError:
        return None
    return max(0.0, (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
