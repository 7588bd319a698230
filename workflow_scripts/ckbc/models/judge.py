"""The second paper's "Score": ratings by a language model at an OpenAI-compatible address."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import requests
from filelock import FileLock
from pydantic import BaseModel
from requests.adapters import HTTPAdapter, Retry

from ckbc.errors import CkbcError
from ckbc.files import digest, read_versioned, write_json
from ckbc.progress import Progress
from ckbc.settings import JudgeSettings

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
RETRY = Retry(
    total=6,
    backoff_factor=1,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=["POST"],
    raise_on_status=False,
)


class _Answer(BaseModel):
    format_version: int = FORMAT_VERSION
    reply: str


def judge(sentences: Sequence[str], settings: JudgeSettings, cache: Path) -> dict[str, Any]:
    """The mean rating, and how many replies gave none. No sentence is sent twice."""
    cache.mkdir(parents=True, exist_ok=True)
    queries = [_request(sentence, settings.model) for sentence in sentences]
    files = [cache / f"{digest(settings.url, request)}.json" for request in queries]
    # Jobs take turns, so that the rate limit holds for all of them together.
    with FileLock(cache / "lock"), requests.Session() as session:
        client = _Client(session, settings)
        unasked = {file: one for file, one in zip(files, queries, strict=True) if not file.exists()}
        progress = Progress("Asking the judge", len(unasked))
        for file, request in unasked.items():
            write_json(file, _Answer(reply=client.ask(request)).model_dump())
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


class _Client:
    """Its messages quote nothing from the server or from `requests`: either can echo the key."""

    def __init__(self, session: requests.Session, settings: JudgeSettings) -> None:
        self._session, self._settings = session, settings
        self._url = f"{str(settings.url).rstrip('/')}/chat/completions"
        session.mount(self._url, HTTPAdapter(max_retries=RETRY))
        self._key = os.environ.get(settings.key_variable, "").strip()
        self._next_request = time.monotonic()

    def ask(self, request: dict[str, Any]) -> str:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            response = self._session.post(
                self._url,
                json=request,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except (requests.RequestException, UnicodeError) as error:
            raise self._fault(f"gave no answer ({type(error).__name__})") from None
        self._next_request = time.monotonic() + 60 / self._settings.requests_per_minute
        if response.status_code != 200:
            raise self._fault(f"answered with HTTP status {response.status_code}")
        try:
            reply = response.json()["choices"][0]["message"]["content"] or ""
        except (ValueError, LookupError, TypeError):
            raise self._fault("did not answer with a chat completion") from None
        # A short key is a local server's placeholder, and could be part of a rating.
        return str(reply).replace(self._key, "[key]") if len(self._key) > 3 else str(reply)

    def _fault(self, what: str) -> CkbcError:
        return CkbcError(
            f"The judge at {self._url} {what}. Check `judge.url`, `judge.model`, the key in "
            f"${self._settings.key_variable} and `judge.requests_per_minute`, then run again: the "
            "answers so far are kept."
        )
