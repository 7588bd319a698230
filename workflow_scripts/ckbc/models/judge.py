"""The second paper's "Score": ratings by a language model at an OpenAI-compatible address."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock

from ckbc.cache import Cache
from ckbc.config.settings import JudgeSettings
from ckbc.files import digest
from ckbc.migrations import earlier_judge_replies
from ckbc.models.client import Client, model_identity
from ckbc.models.connection import Connection
from ckbc.models.replies import Reply, encode_replies
from ckbc.progress import Progress

INSTRUCTION = (
    "Rate each statement as commonsense knowledge, from 0 (false or meaningless) to 100 (clearly "
    "true and informative). Overlook its grammar. Reply with the number alone."
)
# Model-written, as are their ratings.
EXAMPLES = {
    "kettle is used for boil water": 100,
    "You are likely to find umbrella in or at car": 70,
    "ladder is a kind of ladder": 10,
    "spoon can bark": 0,
}
_RATING = re.compile(
    r"[\s*]*(?:(?:score|rating)[\s*:]*)?(\d{1,3}(?:\.\d+)?)(?:\s*/\s*100)?[\s*.]*", re.I
)
_TIMEOUT_SECONDS = 120


def judge(sentences: Sequence[str], settings: JudgeSettings, cache: Path) -> dict[str, Any]:
    """Return the mean rating, and how many replies gave none. No rating is asked for twice."""
    remedy = (
        f"Check `judge.url`, `judge.model`, the key in ${settings.key_variable} and "
        "`judge.requests_per_minute`, then run again: the answers so far are kept."
    )
    interval = 60 / settings.requests_per_minute
    server = Connection(
        str(settings.url), settings.key_variable, remedy, _TIMEOUT_SECONDS, interval
    )
    cache.mkdir(0o700, parents=True, exist_ok=True)
    requests = [_request(sentence, str(settings.model)) for sentence in sentences]
    answers = Cache(cache / "answers.sqlite")
    # Jobs take turns, so that the rate limit holds for all of them together.
    with FileLock(cache / "lock"):
        identity = model_identity(str(settings.model), server, answers)
        # Earlier releases stored no identity. Their answers count as the first model's.
        if _is_first_model(identity, digest("first", server.url, settings.model), answers):
            client = Client(server, answers)
            keys = {digest(settings.url, request): client.key(request) for request in requests}
            _import_replies(cache, keys, answers)
        else:
            client = Client(server, answers, identity)
        progress = Progress("Asking the judge", len(set(sentences)))
        replies = client.ask_all(requests, progress=progress, is_clear=_is_rating)
    ratings = [rating_in(answer[0].text) if answer else None for answer in replies]
    rated = [rating for rating in ratings if rating is not None]
    return {
        "model": settings.model,
        "score": fmean(rated) if rated else None,
        "rated": len(rated),
        "unparsed": len(ratings) - len(rated),
    }


def rating_in(reply: str) -> float | None:
    """Return the rating if the reply is one number from 0 to 100; any other would be a guess."""
    found = _RATING.fullmatch(reply)
    return float(found[1]) if found and float(found[1]) <= 100 else None


def _is_first_model(identity: str, key: str, answers: Cache) -> bool:
    """Return whether no other model has been seen behind the same address and name."""
    first = answers.get([key]).get(key) or identity.encode()
    answers.put({key: first})  # Each time, since a full cache drops its oldest entries.
    return first == identity.encode()


def _import_replies(folder: Path, keys: Mapping[str, str], answers: Cache) -> None:
    """Copy ratings from files of their own into the cache. `keys` maps old keys to new ones."""
    earlier = earlier_judge_replies(folder, keys)
    stored = {keys[name]: Reply(text, None, False) for name, text in earlier.items()}
    answers.put(
        {key: encode_replies([reply]) for key, reply in stored.items() if _is_rating(reply)}
    )


def _is_rating(reply: Reply) -> bool:
    return not reply.cut_off and rating_in(reply.text) is not None


def _request(sentence: str, model: str) -> dict[str, Any]:
    turns = [("system", INSTRUCTION)]
    for example, rating in EXAMPLES.items():
        turns += [("user", example), ("assistant", str(rating))]
    messages = [{"role": role, "content": text} for role, text in [*turns, ("user", sentence)]]
    return {"model": model, "messages": messages, "temperature": 0}
