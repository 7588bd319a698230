"""How requests must be put to one server: what it refuses, and whether its model thinks first."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from ckbc.models.replies import mentions

ROOM_TO_THINK = 4096
_LEAST_ROOM = 512
# Ollama and LM Studio heed the first, and vLLM and llama.cpp the second.
_NO_THINKING: dict[str, Any] = {
    "reasoning_effort": "none",
    "chat_template_kwargs": {"enable_thinking": False},
}
_OPTIONAL = ("logprobs", "top_logprobs", "temperature", "max_tokens", "seed", "stop", *_NO_THINKING)
_ABOUT_LENGTH = re.compile(r"(?i)context|too (?:large|long)|exceed|at most|less than|maximum")


class Dialect(NamedTuple):
    """The changes that a request needs. A plain server needs none."""

    refused: frozenset[str] = frozenset()
    most_replies: int | None = None
    thinks: bool = False
    """The model thinks by default, so it is asked not to."""
    room: int = 0
    """Further tokens, for a model that thinks whatever it is asked."""

    def adapt(self, request: dict[str, Any], wanted: int, drawn: int) -> dict[str, Any]:
        """Return the request for `wanted` more replies, after `drawn` of them."""
        whole = request | (_NO_THINKING if self.thinks else {})
        sent = {name: value for name, value in whole.items() if name not in {"n", *self.refused}}
        if (count := min(wanted, self.most_replies or wanted)) > 1:
            sent["n"] = count
        if "logprobs" not in sent:
            sent.pop("top_logprobs", None)
        if "seed" in sent:
            sent["seed"] += drawn
        if limit := request.get("max_tokens", 0) + self.room:
            sent["max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"] = limit
        return sent

    def after_refusal(self, reason: str, sent: dict[str, Any]) -> Self | None:
        """Return the dialect without what a refusal names, if it names anything."""
        if "n" in sent and mentions(reason, "n"):
            return self._replace(most_replies=sent["n"] // 2)
        named = {name for name in _OPTIONAL if name in sent and mentions(reason, name)}
        if _ABOUT_LENGTH.search(reason):
            named.discard("max_tokens")  # Its value is refused, and not the parameter.
            if not named and self.room > _LEAST_ROOM:
                return self._replace(room=self.room // 2)
        # A model that refuses `max_tokens` reasons before it replies.
        room = self.room or (ROOM_TO_THINK if "max_tokens" in named else 0)
        return self._replace(refused=self.refused | named, room=room) if named else None

    def simplified(self, sent: dict[str, Any]) -> Self | None:
        """Return the next dialect to try after a refusal that names nothing, if there is one."""
        if asked := _NO_THINKING.keys() & sent.keys():
            return self._replace(refused=self.refused | asked)
        if "n" in sent:
            return self._replace(most_replies=sent["n"] // 2)
        return self._replace(refused=self.refused | {"logprobs"}) if "logprobs" in sent else None

    def after_cut_off_thought(self) -> Self | None:
        """Return the next dialect to try after a thought took all tokens, if there is one."""
        if not self.thinks:
            return self._replace(thinks=True)
        return None if self.room else self._replace(room=ROOM_TO_THINK)

    def combined(self, other: Self) -> Self:
        """Return what both have learnt. Less room is not kept: one long prompt may cause that."""
        limits = filter(None, (self.most_replies, other.most_replies))
        return self._replace(
            refused=self.refused | other.refused,
            most_replies=min(limits, default=None),
            thinks=self.thinks or other.thinks,
            room=ROOM_TO_THINK if self.room or other.room else 0,
        )

    def describe_changes(self, before: Self) -> Iterator[str]:
        """Yield a sentence for each thing that has been learnt since `before`."""
        if new := sorted(self.refused - before.refused - _NO_THINKING.keys()):
            yield f"The server refuses {', '.join(new)}. Going on without."
        if self.most_replies and not before.most_replies:
            yield "The server limits the replies to one request, so it takes more requests."
        if self.room and not before.room:
            yield (
                f"The model thinks before it answers, so each reply may take {ROOM_TO_THINK:,} "
                "tokens more. That is slower, and on a hosted service it costs more."
            )
        elif self.thinks and not before.thinks:
            yield "The model thinks before it answers, so it is asked not to."
