"""Getting usable replies from a server, each only once.

A reply that is refused, empty, unclear or only a thought is neither cached nor returned. Its prompt
is named, and if most are like it the work stops. Threads may share a `Client`.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

from ckbc.cache import Cache
from ckbc.errors import CkbcError, excerpt
from ckbc.files import digest
from ckbc.models.connection import Connection, RefusedError
from ckbc.models.dialect import ROOM_TO_THINK, Dialect
from ckbc.models.replies import Reply, decode_replies, encode_replies
from ckbc.progress import Progress

log = logging.getLogger(__name__)

Request = dict[str, Any]
IsClear = Callable[[Reply], bool]

_PROBE_PROMPT = "Say hello."
_PROMPTS_NAMED = 10
_GIVING_UP_LEAD = 20
"""With this many more unusable replies than usable ones, the rest are not waited for."""


class _Unusable(NamedTuple):
    """Why a request has no answer."""

    cause: str
    remedy: str = "Name a model that follows instructions, or check that it has its chat template."
    of_the_prompt: bool = False


def _refusal(cause: str) -> _Unusable:
    remedy = "The cause may be a row that is shown as a case. Leave it out, or use another server."
    return _Unusable(cause, remedy, True)


class Client:
    """Sends requests in the server's dialect, and caches the usable replies."""

    def __init__(self, connection: Connection, cache: Cache, *identity: Any) -> None:
        """`identity` joins the address in each cache key, to keep two models' answers apart."""
        self._connection, self._cache, self._identity = connection, cache, identity
        self._dialect, self._lock = Dialect(), threading.Lock()
        self._does_not_think = False
        """A cut-off reply has turned out to be talk, and no thought."""
        self._usable = self._unusable = 0
        self._named: set[str] = set()

    def key(self, request: Request) -> str:
        """Return the key under which the cache has the answer to a request."""
        return digest(self._connection.url, request, *self._identity)

    def ask_all(
        self,
        requests: Sequence[Request],
        concurrency: int = 1,
        progress: Progress | None = None,
        is_clear: IsClear = lambda reply: not reply.is_empty,
    ) -> list[list[Reply]]:
        """Return each request's usable replies. New ones join the cache as they arrive."""
        by_key = {self.key(request): request for request in requests}
        stored = {key: decode_replies(value) for key, value in self._cache.get(by_key).items()}
        answers = {key: replies for key, replies in stored.items() if all(map(is_clear, replies))}
        due = [key for key in by_key if key not in answers]
        self._usable += len(answers)

        def ask(key: str) -> tuple[str, list[Reply] | _Unusable]:
            answer = self._ask(by_key[key], is_clear)
            if isinstance(answer, list):
                self._cache.put({key: encode_replies(answer)})
            return key, answer

        if progress:
            progress.count(len(answers))
        # Unlike an executor's, its threads do not keep an interrupted process waiting.
        with ThreadPool(concurrency) as pool:
            each = pool.imap_unordered if concurrency > 1 else map
            for done, (key, answer) in enumerate(each(ask, due), 1):
                if isinstance(answer, list):
                    answers[key] = answer
                    self._usable += 1
                else:
                    self._skip(by_key[key], answer, len(due) - done)
                if progress:
                    progress.advance(1)
        return [answers.get(self.key(request), []) for request in requests]

    def _skip(self, request: Request, why: _Unusable, waiting: int) -> None:
        """Name a prompt that has no answer, or stop if most have none."""
        self._unusable += 1
        usable, unusable = self._usable, self._unusable
        # A few refused prompts that happen to come first must not stop every run.
        if why.of_the_prompt:
            most_allowed = max(usable + waiting, _PROMPTS_NAMED)
        else:
            most_allowed = usable + min(waiting, _GIVING_UP_LEAD)
        said = f"{_quote(request)}: {why.cause}."
        if unusable > most_allowed:
            self._usable = self._unusable = 0
            raise CkbcError(
                f"The server at {self._connection.url} gave no usable reply to {unusable:,} of "
                f"{usable + unusable:,} requests. The last was {said} {why.remedy} Then run "
                "again: only the usable replies are kept."
            )
        if said not in self._named and len(self._named) < _PROMPTS_NAMED:
            self._named.add(said)
            last = " Any further ones are not named." if len(self._named) == _PROMPTS_NAMED else ""
            log.warning(f"Going on without an answer to {said}{last}")

    def _ask(self, request: Request, is_clear: IsClear) -> list[Reply] | _Unusable:
        """Return the clear ones of the `n` replies, if they are at least half."""
        replies: list[Reply] = []
        while (wanted := request.get("n", 1) - len(replies)) > 0:
            received = self._negotiate(request, wanted, len(replies))
            if isinstance(received, _Unusable):
                return received
            replies += received[:wanted]
        clear = list(filter(is_clear, replies))
        if 2 * len(clear) >= len(replies):
            return clear
        reply = next(reply for reply in replies if not is_clear(reply))
        if reply.filtered:
            return _refusal("a content filter withheld the reply")
        if reply.thought and reply.cut_off:
            return _Unusable(
                "the model was still thinking at the token limit",
                "Turn its thinking off in the server, or name a model that does not think.",
            )
        said = reply.text.strip()
        return _Unusable(f"the reply {excerpt(said)} is unclear" if said else "the reply is empty")

    def _negotiate(self, request: Request, wanted: int, drawn: int) -> list[Reply] | _Unusable:
        """Change the request until it is answered. Only changes that led to an answer are kept."""
        dialect = self._dialect
        while True:
            sent = dialect.adapt(request, wanted, drawn)
            try:
                replies = self._connection.post(sent)
            except RefusedError as refusal:
                changed = dialect.after_refusal(refusal.reason, sent)
                if not changed and self._takes_another_prompt(sent):
                    return _refusal(f"the server refused this prompt ({refusal.reason})")
                if not (changed := changed or dialect.simplified(sent)):
                    raise
                dialect = changed
                continue
            if len(replies) < sent.get("n", 1):
                dialect = dialect._replace(most_replies=len(replies))
            if "messages" in request:
                replies = self._without_untagged_thoughts(request, dialect, replies)
                spent = any(reply.thought and reply.cut_off for reply in replies)
                if spent and (changed := dialect.after_cut_off_thought()):
                    dialect = changed
                    continue
            self._learn(dialect)
            return replies

    def _takes_another_prompt(self, sent: Request) -> bool:
        """Return whether a refusal was for the prompt, as by a filter or for its length."""
        turn = {"role": "user", "content": _PROBE_PROMPT}
        other = {"messages": [turn]} if "messages" in sent else {"prompt": _PROBE_PROMPT}
        try:
            self._connection.post(sent | other)
        except RefusedError:
            return False
        return True

    def _without_untagged_thoughts(
        self, request: Request, dialect: Dialect, replies: list[Reply]
    ) -> list[Reply]:
        """Empty the cut-off replies, if they are the start of a thought that has no opening tag.

        Only its closing tag tells such a thought from talk, so one reply is asked for in full.
        """
        doubtful = [reply.cut_off and not reply.thought for reply in replies]
        if not any(doubtful) or self._does_not_think:
            return replies
        if not dialect.room:
            in_full = self._in_full(request, dialect._replace(room=ROOM_TO_THINK))
            if not (in_full and (in_full.thought or in_full.cut_off)):
                self._does_not_think = bool(in_full)
                return replies
        return [
            Reply("", None, True, thought=True) if is_doubtful else reply
            for reply, is_doubtful in zip(replies, doubtful, strict=True)
        ]

    def _in_full(self, request: Request, dialect: Dialect | None) -> Reply | None:
        while dialect:
            sent = dialect.adapt(request, 1, 0)
            try:
                return self._connection.post(sent)[0]
            except RefusedError as refusal:
                dialect = dialect.after_refusal(refusal.reason, sent)
        return None

    def _learn(self, dialect: Dialect) -> None:
        with self._lock:
            before, self._dialect = self._dialect, self._dialect.combined(dialect)
            for message in self._dialect.describe_changes(before):
                log.info(message)


def model_identity(name: str, connection: Connection, cache: Cache) -> str:
    """Return a fingerprint of the model behind a name, from the server's list of its models.

    If the server does not say, return the fingerprint that it last gave, or else "".
    """
    key, listed = digest("identity", connection.url, name), connection.models()
    named = [entry for entry in listed if entry.get("id") in (name, f"{name}:latest")]
    # A server with one model may answer to any name.
    if len(entries := named or listed) != 1:
        return cache.get([key]).get(key, b"").decode()
    [entry] = entries
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    # Ollama gives the time at which the model was made, and others that of the request.
    created = entry.get("created") if entry.get("owned_by") == "library" else None
    identity = digest(entry.get("id"), entry.get("root"), meta.get("size"), created)
    if cache.get([key]).get(key, identity.encode()) != identity.encode():
        log.info(f"The server has another model under the name {name}, so it is asked anew.")
    cache.put({key: identity.encode()})
    return identity


def _quote(request: Request) -> str:
    """Quote the line that a request asks about. A shorter one after it only cues the answer."""
    text = request["messages"][-1]["content"] if "messages" in request else request["prompt"]
    lines = text.splitlines()
    return excerpt(next((line for line in reversed(lines) if " " in line.strip()), text))
