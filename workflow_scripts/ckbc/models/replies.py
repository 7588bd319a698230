"""Reading what an OpenAI-compatible server sends back: replies without thoughts, and errors."""

import json
import math
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

# A chat template may open the thought itself, and the token limit may come before its end.
_THOUGHTS = re.compile(r"(?s)^.*(?:</think>|\[/THINK\])|(?:<think>|\[THINK\]).*")


class Reply(NamedTuple):
    text: str
    score: float | None
    """The mean log-probability of its tokens, if the server gives them."""
    cut_off: bool
    first_tokens: Sequence[tuple[str, float]] = ()
    """The likeliest first tokens with their log-probabilities, if they were asked for and given."""
    thought: bool = False
    """The model thought first. The thought is not in the text."""
    filtered: bool = False
    """A content filter took the text away."""

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.first_tokens)


def encode_replies(replies: Sequence[Reply]) -> bytes:
    """Return the replies to a request as a cache holds them."""
    return json.dumps([reply[:4] for reply in replies]).encode()


def decode_replies(stored: bytes) -> list[Reply]:
    """Return the replies that `encode_replies` stored."""
    return [Reply(*reply) for reply in json.loads(stored)]


def replies_in(body: Any) -> list[Reply]:
    """Return the replies in a completion, and none if `body` is something else."""
    try:
        return list(map(_reply_in, body["choices"]))
    except (AttributeError, LookupError, TypeError, ValueError):
        return []


def failure_in(body: Any) -> tuple[int, Any] | None:
    """Return the status and the error that a server has sent inside a status 200, if any."""
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    for part in [body, *(choices if isinstance(choices, list) else ())]:
        if isinstance(part, dict):
            error = part.get("error")
            code = str(error.get("code")) if isinstance(error, dict) else ""
            if re.fullmatch(r"[45]\d\d", code):
                return int(code), error
            if part.get("finish_reason") == "error":
                return 502, error or "the reply broke off"
    return None


def message_in(body: Any) -> str:
    """Return an error's message, with that of the provider behind a router."""
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        try:
            body = json.loads(body)
        except ValueError:
            return " ".join(body.split())
    if isinstance(body, list) and len(body) == 1:
        return message_in(body[0])
    if not (isinstance(body, dict) and (inner := body.get("error") or body.get("message"))):
        return " ".join(str(body or "").split())
    message, metadata = message_in(inner), body.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        message += f": {message_in(metadata['raw'])}"
    if (parameter := str(body.get("param") or "")) and not mentions(message, parameter):
        message += f" ({parameter})"
    return message


def mentions(message: str, parameter: str) -> bool:
    """Return whether an error's message names a request's parameter."""
    return bool(re.search(rf"(?i)\b{re.escape(parameter)}\b", message))


def _reply_in(choice: dict[str, Any]) -> Reply:
    cut_off = choice.get("finish_reason") == "length"
    if choice.get("finish_reason") == "content_filter":
        return Reply("", None, False, filtered=True)
    message = choice["message"] if "message" in choice else {"content": choice["text"]}
    content = message.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    text, tags = _THOUGHTS.subn("", "".join(part.get("text", "") for part in parts))
    apart = message.get("reasoning") or message.get("reasoning_content")
    in_parts = any("thinking" in part for part in parts)
    if tags or apart or in_parts or (cut_off and not text.strip()):  # Some hide the thought.
        return Reply(text, None, cut_off, thought=True)  # The probabilities cover the thought.
    logprobs = choice.get("logprobs") or {}
    return Reply(text, _score_of(logprobs), cut_off, _first_tokens(logprobs))


def _score_of(logprobs: dict[str, Any]) -> float | None:
    """Return the mean log-probability, from either route's format: some servers mix them up."""
    tokens = logprobs.get("content") or []
    scores = logprobs.get("token_logprobs") or [token.get("logprob") for token in tokens]
    return fmean(scores) if scores and all(map(_is_number, scores)) else None


def _first_tokens(logprobs: dict[str, Any]) -> list[tuple[str, float]]:
    if tokens := logprobs.get("content"):
        pairs = [
            (top.get("token"), top.get("logprob")) for top in tokens[0].get("top_logprobs") or []
        ]
    else:
        pairs = list(((logprobs.get("top_logprobs") or [None])[0] or {}).items())
    # JSON has no minus infinity, so a server writes null for a token that cannot come.
    return [(token, score) for token, score in pairs if token and _is_number(score)]


def _is_number(score: Any) -> bool:
    return isinstance(score, int | float) and math.isfinite(score)
