"""The second paper's "Score": ratings by a language model at an OpenAI-compatible address."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from ckbc.files import digest, read_versioned, write_json
from ckbc.models.client import Client
from ckbc.progress import Progress
from ckbc.settings import JudgeSettings

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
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
_RETIRED_MODEL = "gpt-3.5-turbo"


class _Answer(BaseModel):
    format_version: int = FORMAT_VERSION
    reply: str


def judge(sentences: Sequence[str], settings: JudgeSettings, cache: Path) -> dict[str, Any]:
    """The mean rating, and how many replies gave none. No sentence is sent twice."""
    if settings.model == _RETIRED_MODEL:
        log.warning(
            f"The judge's default model, {_RETIRED_MODEL}, is the paper's, and has been retired. "
            "Name one that your server has in `judge.model`."
        )
    mend = (
        f"Check `judge.url`, `judge.model`, the key in ${settings.key_variable} and "
        "`judge.requests_per_minute`, then run again: the answers so far are kept."
    )
    interval = 60 / settings.requests_per_minute
    client = Client(str(settings.url), settings.key_variable, mend, _TIMEOUT_SECONDS, interval)
    cache.mkdir(parents=True, exist_ok=True)
    queries = [_request(sentence, settings.model) for sentence in sentences]
    files = [cache / f"{digest(settings.url, request)}.json" for request in queries]
    # Jobs take turns, so that the rate limit holds for all of them together.
    with FileLock(cache / "lock"):
        unasked = {file: one for file, one in zip(files, queries, strict=True) if not file.exists()}
        progress = Progress("Asking the judge", len(unasked))
        for file, request in unasked.items():
            write_json(file, _Answer(reply=client.ask(request)[0].text).model_dump())
            progress.advance(1)
    ratings = [rating_in(read_versioned(file, _Answer, FORMAT_VERSION).reply) for file in files]
    rated = [rating for rating in ratings if rating is not None]
    return {
        "model": settings.model,
        "score": fmean(rated) if rated else None,
        "rated": len(rated),
        "unparsed": len(ratings) - len(rated),
    }


def rating_in(reply: str) -> float | None:
    """Only a reply that is one number from 0 to 100 counts; any other would be a guess."""
    found = _RATING.fullmatch(reply)
    return float(found[1]) if found and float(found[1]) <= 100 else None


def _request(sentence: str, model: str) -> dict[str, Any]:
    turns = [("system", INSTRUCTION)]
    for example, rating in EXAMPLES.items():
        turns += [("user", example), ("assistant", str(rating))]
    messages = [{"role": role, "content": text} for role, text in [*turns, ("user", sentence)]]
    return {"model": model, "messages": messages, "temperature": 0}
