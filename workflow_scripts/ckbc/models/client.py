"""Talking to an OpenAI-compatible server: its key, its limits, and what it refuses.

Threads may share a `Client`. What one learns of the server, such as a wait, holds for all.
"""

import json
import logging
import os
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from multiprocessing.pool import ThreadPool
from statistics import fmean
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ckbc.cache import Cache
from ckbc.errors import CkbcError
from ckbc.files import digest
from ckbc.progress import Progress, duration
from ckbc.terminal import printable

log = logging.getLogger(__name__)

_ATTEMPTS = 7
_OPTIONAL = ("logprobs", "top_logprobs", "temperature", "max_tokens", "seed", "stop")
# A model that refuses `max_tokens` reasons before it replies, and that counts against the limit.
_REASONING_TOKENS = 4096
_OWN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}


class Reply(NamedTuple):
    text: str
    score: float | None
    """The mean log-probability of its tokens, if the server gives them."""
    cut_off: bool
    first_tokens: Sequence[tuple[str, float]] = ()
    """The likeliest first tokens with their log-probabilities, if they were asked for and given."""


def packed(replies: Sequence[Reply]) -> bytes:
    """Return the replies to a request as a cache holds them."""
    return json.dumps(replies).encode()


class _RefusedError(CkbcError):
    """The server found fault with the request itself."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Client:
    def __init__(
        self, url: str, key_variable: str, remedy: str, timeout: float, interval: float = 0
    ) -> None:
        """Connect to `url`. `remedy` ends each error message; `interval` spaces the requests."""
        import openai

        self.url, self._remedy, self._interval = url.rstrip("/"), remedy, interval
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
            base_url=self.url, api_key="-", http_client=connection, timeout=timeout, max_retries=0
        )
        self._refused: set[str] = set()
        self._most_replies: int | None = None
        self._not_before, self._answered = time.monotonic(), 0

    def key(self, request: dict[str, Any]) -> str:
        """Return the key under which a cache has the answer to a request."""
        return digest(self.url, request)

    def ask_all(
        self,
        requests: Sequence[dict[str, Any]],
        cache: Cache,
        concurrency: int = 1,
        progress: Progress | None = None,
    ) -> list[list[Reply]]:
        """Return each request's replies. Those that the cache lacks join it as they arrive."""
        by_key = {self.key(request): request for request in requests}
        answers = cache.get(by_key)

        def ask(key: str) -> tuple[str, bytes]:
            answer = packed(self.ask(by_key[key]))
            cache.put({key: answer})
            return key, answer

        if progress:
            progress.count(len(answers))
        # Unlike an executor's, its threads do not keep an interrupted process waiting.
        with ThreadPool(concurrency) as pool:
            each = pool.imap_unordered if concurrency > 1 else map
            for key, answer in each(ask, [key for key in by_key if key not in answers]):
                answers[key] = answer
                if progress:
                    progress.advance(1)
        return [
            [Reply(*reply) for reply in json.loads(answers[self.key(request)])]
            for request in requests
        ]

    def ask(self, request: dict[str, Any]) -> list[Reply]:
        """Return all `n` replies, in as many requests as needed, without refused parameters."""
        route = "/chat/completions" if "messages" in request else "/completions"
        replies: list[Reply] = []
        while (wanted := request.get("n", 1) - len(replies)) > 0:
            sent = self._acceptable(request, wanted, len(replies))
            try:
                received = self._replies(self._post(route, sent))
            except _RefusedError as refusal:
                if not self._learn_from(refusal.reason, sent):
                    raise
                continue
            if len(received) < sent.get("n", 1):
                self._limit_replies(len(received))
            replies += received[:wanted]
        return replies

    def _set_headers(self, request: Any) -> None:
        """Send our key, and none of the keys and names that `openai` reads in the environment."""
        # `judge.url` may have a user and a password in it.
        allowed = _OWN_HEADERS | ({"authorization"} if request.url.userinfo else set())
        for name in set(request.headers) - allowed:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _acceptable(self, request: dict[str, Any], wanted: int, drawn: int) -> dict[str, Any]:
        sent = {name: value for name, value in request.items() if name not in {"n", *self._refused}}
        if (count := min(wanted, self._most_replies or wanted)) > 1:
            sent["n"] = count
        if "logprobs" not in sent:
            sent.pop("top_logprobs", None)
        if "seed" in sent:
            sent["seed"] += drawn
        if "max_tokens" in request and "max_tokens" not in sent:
            sent["max_completion_tokens"] = _REASONING_TOKENS + request["max_tokens"]
        return sent

    def _learn_from(self, reason: str, sent: dict[str, Any]) -> bool:
        """Note what the server refused, and return whether there is a plainer request to try."""
        named = {name for name in _OPTIONAL if name in sent and re.search(rf"\b{name}\b", reason)}
        if "n" in sent and (not named or re.search(r"\bn\b", reason)):
            self._limit_replies(sent["n"] // 2)
            return True
        if new := named - self._refused:
            self._refused = self._refused | new
            log.info(f"The server refuses {', '.join(sorted(new))}. Going on without.")
        return bool(named)

    def _limit_replies(self, most: int) -> None:
        if self._most_replies is None:
            log.info("The server limits the replies to one request, so it takes more requests.")
        self._most_replies = min(most, self._most_replies or most)

    def _post(self, route: str, body: dict[str, Any]) -> bytes:
        import openai

        failures, answered = 0, self._answered
        while True:
            time.sleep(max(0.0, self._not_before - time.monotonic()))
            try:
                content = self._openai.post(route, body=body, cast_to=bytes)
            except openai.APIStatusError as error:
                status, wait = error.status_code, _retry_after(error.response.headers)
                reason = self._without_key(_message_in(error.body))[:500].rstrip(".")
                fault = self._fault(f"answered with HTTP status {status}: {reason or 'no message'}")
                if status in (400, 403, 422):
                    raise _RefusedError(str(fault), f"{reason} {error.param}") from None
                attempts = _ATTEMPTS if status in (408, 409, 429) or status >= 500 else 1
            except openai.APIConnectionError as error:
                cause = self._without_key(str(error.__cause__ or error)).rstrip(".")
                fault, wait = self._fault(f"gave no answer ({cause})"), None
                attempts = _ATTEMPTS if self._answered else 2  # Or the address is just wrong.
            else:
                self._answered += 1
                self._hold_back(self._interval)
                return content
            # While other threads get through, the server is busy and not broken.
            failures, answered = (failures + 1 if answered == self._answered else 1), self._answered
            if failures >= attempts:
                raise fault
            if wait and wait > 10:
                log.info(f"The server asks for a wait of {duration(wait)}.")
            self._hold_back(2 ** (failures - 2) if wait is None else wait)

    def _hold_back(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _replies(self, content: bytes) -> list[Reply]:
        parsed: Any = content.decode(errors="replace")
        try:
            parsed = json.loads(content)
            replies = [
                Reply(
                    self._without_key(_text_of(choice)),
                    _score_of(choice.get("logprobs") or {}),
                    choice.get("finish_reason") == "length",
                    _first_tokens(choice.get("logprobs") or {}),
                )
                for choice in parsed["choices"]
            ]
        except (AttributeError, LookupError, TypeError, ValueError):
            replies = []
        if not replies:
            excerpt = self._without_key(_message_in(parsed))[:200] or "nothing"
            raise self._fault(f"did not answer with a chat completion, but with: {excerpt}")
        return replies

    def _without_key(self, text: str) -> str:
        # A short key is a local server's placeholder, and could be part of an answer.
        return text.replace(self._key, "[key]") if len(self._key) > 3 else text

    def _fault(self, what: str) -> CkbcError:
        # A caller's traceback or a step's log shows this too, and not only the command.
        return CkbcError(f"The server at {self.url} {printable(what)}. {self._remedy}")


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified  # Servers print 0.0.0.0 as their address.


def _text_of(choice: dict[str, Any]) -> str:
    text = (choice["message"].get("content") if "message" in choice else choice["text"]) or ""
    return text if isinstance(text, str) else "".join(part.get("text", "") for part in text)


def _score_of(logprobs: dict[str, Any]) -> float | None:
    """Return the mean log-probability, from either route's format: some servers mix them up."""
    tokens = logprobs.get("content") or []
    scores = logprobs.get("token_logprobs") or [token.get("logprob") for token in tokens]
    return fmean(scores) if scores and None not in scores else None


def _first_tokens(logprobs: dict[str, Any]) -> list[tuple[str, float]]:
    if tokens := logprobs.get("content"):
        return [(top["token"], top["logprob"]) for top in tokens[0].get("top_logprobs") or []]
    return list(((logprobs.get("top_logprobs") or [None])[0] or {}).items())


def _message_in(body: Any) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join(str(body or "").split())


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
