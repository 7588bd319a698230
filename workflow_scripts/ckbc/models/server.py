"""A `LanguageModel` behind an OpenAI-compatible address.

A server gives texts and no logits. So its likeliest object is the reply at temperature 0, and
every search is done by sampling. Each usable answer is cached as it arrives.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ckbc.cache import Cache, user_cache
from ckbc.config.settings import DecodingSettings, SearchSettings, Server
from ckbc.errors import CkbcError
from ckbc.files import digest
from ckbc.kb.breaks import first_break
from ckbc.models import statements as wording
from ckbc.models.client import Client, model_identity
from ckbc.models.connection import Connection
from ckbc.models.extraction import first_line_of, margin_in, object_in
from ckbc.models.interface import LIST_MARK, Answer, Generation, Guesses, Loss, Prompt, Question
from ckbc.models.replies import Reply
from ckbc.models.statements import Assessment, Statement
from ckbc.progress import Progress, counted

log = logging.getLogger(__name__)

KEY_VARIABLE = "CKBC_API_KEY"
_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_TURN = 5
_ROOM_FOR_CHAT = 16
"""Further tokens for a chat model, which may say the query again before it answers."""
_ROOM_FOR_VERDICT = 16
"""OpenRouter refuses less."""
_FIRST_TOKENS = 5
_GUESSING = DecodingSettings(
    method="generate",
    top_k=50,
    samples=6,
    beams=1,
    max_new_tokens=64,
    require_word=False,
    avoid_subject=False,
)


class ServerModel:
    """Answers the methods of `LanguageModel` by sending requests to a server."""

    # Neither limit is known. A server that is given too much says so.
    max_prompt_tokens = max_tokens = 100_000
    precision = None

    def __init__(self, name: str, server: Server) -> None:
        remedy = (
            f"Check the address, which mostly ends in /v1, the model's name, the key in "
            f"${KEY_VARIABLE}, and for a slow model `server.timeout_seconds`. Then run again: the "
            "answers so far are kept."
        )
        connection = Connection(server.url, KEY_VARIABLE, remedy, server.timeout_seconds)
        self._name, self._chat, self._concurrency = name, server.chat, server.concurrency
        self._url = connection.url
        self._cache = Cache(Path(server.cache or user_cache("answers.sqlite")))
        self._client = Client(
            connection, self._cache, model_identity(name, connection, self._cache)
        )
        self._announced: set[str] = set()

    def count_tokens(self, prompt: Prompt) -> int:
        """Estimate the prompt's tokens from its characters."""
        texts = [turn["content"] for turn in prompt.messages()] if self._chat else [prompt.text()]
        return sum(len(text) // _CHARACTERS_PER_TOKEN + _TOKENS_PER_TURN for text in texts)

    def score(self, prompts: Sequence[Prompt], objects: Sequence[Sequence[str]]) -> list[Loss]:
        raise CkbcError("A server does not score given objects. Name a local model.")

    def announce(
        self, asked: Iterable[tuple[Prompt, str]], settings: DecodingSettings | SearchSettings
    ) -> None:
        requests = {}
        for prompt, seed in asked:
            request = self._request(prompt, settings, seed)
            if (key := self._client.key(request)) not in self._announced:
                requests[key] = self.count_tokens(prompt), request["n"] * request["max_tokens"]
        self._announced |= requests.keys()
        cached = self._cache.having(requests)
        if due := [tokens for key, tokens in requests.items() if key not in cached]:
            sent, received = map(sum, zip(*due, strict=True))
            log.info(
                f"Sending {counted(len(due), 'request')} with cases from your triples to "
                f"{self._url}: about {sent:,} tokens in, and up to {received:,} out."
            )
        if cached:
            log.info(f"The cache has the answers to {counted(len(cached), 'request')}.")

    def generate(
        self,
        prompts: Sequence[Prompt],
        settings: DecodingSettings,
        seeds: Sequence[str],
        references: Sequence[Sequence[str]] | None = None,
        progress: Progress | None = None,
    ) -> list[Answer]:
        return [Answer(drawn, None) for drawn in self._sample(prompts, settings, seeds, progress)]

    def search(self, prompts: Sequence[Prompt], settings: SearchSettings) -> list[list[Generation]]:
        drawn = self._sample(prompts, settings, [""] * len(prompts), None)
        return [list(map(_up_to_a_break, generations)) for generations in drawn]

    def guess(self, questions: Sequence[Question]) -> list[Guesses]:
        """Estimate each object's chance by its share of some samples."""
        prompts = [question.prompt for question in questions]
        requests = [self._request(prompt, _GUESSING, "") for prompt in prompts]
        found = []
        answers = self._client.ask_all(requests, self._concurrency)
        for question, replies in zip(questions, answers, strict=True):
            guesses = Guesses(defaultdict(float), defaultdict(float))
            for answer, count in self._objects(question.prompt, replies).items():
                parts = answer.text.split(LIST_MARK) if question.takes_list else [answer.text]
                objects = list(dict.fromkeys(map(str.strip, parts[: len(parts) - answer.cut_off])))
                # However often a few samples agree, the next may not.
                share = count / (_GUESSING.samples + 0.5)
                for text in objects[:1]:
                    guesses.first[text] += share
                for text in filter(None, objects if question.takes_list else ()):
                    guesses.listed[text] += share
            found.append(Guesses(*map(dict, guesses)))
        return found

    def announce_statements(self, statements: Sequence[Statement]) -> None:
        by_key = {self._client.key(self._verdict_request(one)): one for one in statements}
        if due := [by_key[key] for key in by_key.keys() - self._cache.having(by_key)]:
            characters = sum(len(wording.before_question() + one.sentence) for one in due)
            turns = 2 * len(wording.WORKED_EXAMPLES) * len(due) if self._chat else 0
            log.info(
                f"Sending {counted(len(due), 'request')}, each with one of your triples, to "
                f"{self._url}: about "
                f"{characters // _CHARACTERS_PER_TOKEN + turns * _TOKENS_PER_TURN:,} tokens in."
            )

    def assess(self, statements: Sequence[Statement]) -> list[Assessment]:
        answers = self._client.ask_all(
            list(map(self._verdict_request, statements)),
            self._concurrency,
            is_clear=lambda reply: margin_in(reply) is not None,
        )
        margins = (margin_in(replies[0]) if replies else None for replies in answers)
        return [Assessment(math.nan if margin is None else margin) for margin in margins]

    def _verdict_request(self, statement: Statement) -> dict[str, Any]:
        request = {"model": self._name, "temperature": 0, "max_tokens": _ROOM_FOR_VERDICT}
        if self._chat:
            messages = wording.question_in_turns(statement)
            return request | {"messages": messages, "logprobs": True, "top_logprobs": _FIRST_TOKENS}
        text = wording.before_question() + statement.sentence + wording.STOP + wording.QUESTION
        return request | {"prompt": text, "logprobs": _FIRST_TOKENS}

    def _sample(
        self,
        prompts: Sequence[Prompt],
        settings: DecodingSettings | SearchSettings,
        seeds: Sequence[str],
        progress: Progress | None,
    ) -> list[Counter[Generation]]:
        """Return each prompt's distinct objects, the commonest first, or else an empty one."""
        asked = list(zip(prompts, seeds, strict=True))
        self.announce(asked, settings)
        requests = [self._request(prompt, settings, seed) for prompt, seed in asked]
        answers = self._client.ask_all(requests, self._concurrency, progress)
        found = map(self._objects, prompts, answers)
        return [objects or Counter([Generation("", None)]) for objects in found]

    def _objects(self, prompt: Prompt, replies: Sequence[Reply]) -> Counter[Generation]:
        first: dict[tuple[str, bool], Generation] = {}
        counts: Counter[Generation] = Counter()
        for reply in replies:
            found = object_in(reply, prompt) if self._chat else first_line_of(reply)
            counts[first.setdefault((found.text, found.cut_off), found)] += 1
        return Counter(
            dict(sorted(counts.items(), key=lambda item: (-item[1], -(item[0].score or 0))))
        )

    def _request(
        self, prompt: Prompt, settings: DecodingSettings | SearchSettings, seed: str
    ) -> dict[str, Any]:
        if isinstance(settings, SearchSettings):
            count, sampled = settings.beams, True
        elif settings.beams > 1:
            count, sampled = 4 * settings.beams, True  # Many will be the same.
        elif settings.choose == "likeliest":
            count, sampled = 1, False
        else:
            count, sampled = settings.samples, settings.top_k > 1
        request = {"model": self._name, "n": count, "temperature": 1 if sampled else 0}
        if sampled:
            request["seed"] = int(digest(seed, prompt)[:7], 16)
        if self._chat:
            limit = settings.max_new_tokens + _ROOM_FOR_CHAT
            return request | {"messages": prompt.messages(), "max_tokens": limit, "logprobs": True}
        limit = settings.max_new_tokens
        return request | {"prompt": prompt.text(), "max_tokens": limit, "logprobs": 1, "stop": "\n"}


def _up_to_a_break(found: Generation) -> Generation:
    end = first_break(found.text)
    return found if end is None else Generation(found.text[:end], found.score)
