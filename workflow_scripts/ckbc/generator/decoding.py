"""Generating objects: greedy search and sampling, which drop finished rows, and beam search."""

import math
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch

from ckbc.engine.batches import Tokens
from ckbc.generator.branches import OwnRows, branches_of
from ckbc.generator.families import LanguageModel, Reading
from ckbc.generator.prompts import Prompt
from ckbc.retrieval.sources import query_random
from ckbc.settings import DecodingSettings


class Generation(NamedTuple):
    text: str
    score: float
    """The mean log-probability of its tokens, the closing one included."""


class _Path(NamedTuple):
    """The tokens that some of a prompt's samples have in common so far."""

    prompt: int
    samples: int
    tokens: Tokens
    total: float
    wordless: bool
    """It has no word yet, and may not stop without one."""


@torch.inference_mode()
def decode(
    model: LanguageModel,
    reading: Reading,
    prompts: Sequence[Prompt],
    settings: DecodingSettings,
    seed: int,
) -> list[Counter[Generation]]:
    """Each prompt's samples, and how often each was drawn. This uses up the reading."""
    chances = [query_random(prompt.query, seed, "decoding") for prompt in prompts]
    limits = [_token_limit(model, prompt.tokens, settings) for prompt in prompts]
    branches = (OwnRows if settings.samples == 1 else branches_of)(model, reading)
    drawn: list[Counter[Generation]] = [Counter() for _ in prompts]
    parents, tokens = list(range(len(prompts))), reading.pending.tolist()
    paths = [_Path(row, settings.samples, [], 0.0, settings.require_word) for row in parents]
    while paths:
        log_probabilities = branches.grow(parents, tokens).log_softmax(-1)
        if wordless := [[place] for place, path in enumerate(paths) if path.wordless]:
            log_probabilities[torch.tensor(wordless), model.wordless_tokens()] = -torch.inf
        scores, options = log_probabilities.topk(min(settings.top_k, log_probabilities.shape[1]))
        forks = zip(paths, scores.tolist(), options.tolist(), strict=True)
        paths, parents = [], []
        for place, (path, own_scores, own_options) in enumerate(forks):
            for rank, samples in _spread(path.samples, own_scores, chances[path.prompt]).items():
                text, total = [*path.tokens, own_options[rank]], path.total + own_scores[rank]
                if text[-1] in model.ends or len(text) >= limits[path.prompt]:
                    generation = Generation(model.text_of(text), total / len(text))
                    drawn[path.prompt][generation] += samples
                else:
                    still_wordless = path.wordless and not model.text_of(text)
                    paths.append(_Path(path.prompt, samples, text, total, still_wordless))
                    parents.append(place)
        tokens = [path.tokens[-1] for path in paths]
    return drawn


@torch.inference_mode()
def beam_search(
    model: LanguageModel, prompts: Sequence[Prompt], settings: DecodingSettings
) -> list[list[Generation]]:
    """For each prompt its beams' distinct texts, best first."""
    inputs, given = model.generate_inputs([prompt.tokens for prompt in prompts])
    output = model.model.generate(
        **{name: model.to_device(tensor) for name, tensor in inputs.items()},
        do_sample=False,
        eos_token_id=sorted(model.ends),
        num_beams=settings.beams,
        num_return_sequences=settings.beams,
        no_repeat_ngram_size=0,
        length_penalty=1.0,
        early_stopping=False,
        begin_suppress_tokens=model.wordless_tokens() if settings.require_word else None,
        max_new_tokens=min(_token_limit(model, prompt.tokens, settings) for prompt in prompts),
        output_scores=True,
        return_dict_in_generate=True,
    )
    texts = map(model.text_of, output.sequences[:, given:].tolist())
    best: list[dict[str, float]] = [{} for _ in prompts]
    for beam, (text, score) in enumerate(zip(texts, output.sequences_scores.tolist(), strict=True)):
        best[beam // settings.beams].setdefault(text, score)
    return [[Generation(*item) for item in found.items()] for found in best]


def _token_limit(model: LanguageModel, prompt: Tokens, settings: DecodingSettings) -> int:
    room = model.target_limit(len(prompt)) - len(model.target_prefix) - 1
    return min(settings.max_new_tokens, room)


def _spread(samples: int, scores: Sequence[float], chance: random.Random) -> Counter[int]:
    """How many samples go to each of the likeliest tokens.

    They stand evenly apart from a random start, so each token gets its share to within one.
    """
    cumulative = list(accumulate(math.exp(score - scores[0]) for score in scores))
    start, stride = chance.random(), cumulative[-1] / samples
    return Counter(
        bisect_left(cumulative, (start + number) * stride, hi=len(scores) - 1)
        for number in range(samples)
    )
