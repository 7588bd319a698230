"""Asking the model. Each answer is cached by its question, so no work is lost or done twice."""

import json
from collections.abc import Callable, Sequence

from ckbc.cache import Cache, user_cache
from ckbc.files import digest
from ckbc.models.interface import Guesses, Question
from ckbc.pipeline.preparing import LazyModel

# Raise it with any change to how a model answers a question.
_VERSION = 1
_QUESTIONS_BETWEEN_SAVES = 48

Ask = Callable[[Sequence[Question]], list[Guesses]]


def cached_asking(model: LazyModel) -> Ask:
    """Return a function that answers questions, and loads the model only for a new one."""
    if model.server_url:  # Its replies have a cache of their own.
        return lambda questions: model.load().guess(questions)
    cache = Cache(user_cache("guesses.sqlite"))
    made_by = model.pretrained.revision, model.precision, bool(model.prompt and model.prompt.chat)

    def ask(questions: Sequence[Question]) -> list[Guesses]:
        keys = [digest(_VERSION, made_by, question) for question in questions]
        stored = cache.get(keys)
        missing = {key: one for key, one in zip(keys, questions, strict=True) if key not in stored}
        waiting = sorted(missing, key=lambda key: missing[key].prompt)
        for start in range(0, len(waiting), _QUESTIONS_BETWEEN_SAVES):
            block = waiting[start : start + _QUESTIONS_BETWEEN_SAVES]
            answers = model.load().guess([missing[key] for key in block])
            new = {key: json.dumps(one).encode() for key, one in zip(block, answers, strict=True)}
            cache.put(new)
            stored |= new
        return [Guesses(*json.loads(stored[key])) for key in keys]

    return ask
