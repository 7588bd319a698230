"""Greedy search, sampling and beam searches, from tokens to texts.

Samples or beams that agree so far are one branch of a tree, so the model computes each distinct
continuation once, and finished ones leave the batch.
"""

import math
import random
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import nlargest
from itertools import accumulate
from typing import NamedTuple, Protocol, TypeGuard

import torch

from ckbc.config.settings import DecodingSettings
from ckbc.models.interface import Generation
from ckbc.models.local.batches import Padded, Tokens
from ckbc.models.local.networks import Causal, Network, PromptCache

# Where ending is less probable than this, the text so far is a fragment and no object.
_LEAST_END = math.log(0.01)


class Branches(Protocol):
    def grow(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        """Make a branch from each parent and token, and return the logits that follow it.

        A parent is a place among the last call's branches, or at first among the prompts. One
        prompt's branches stand together, in the prompts' order. What gets no child is dropped.
        """


def shares_rows(network: Network) -> TypeGuard[Causal]:
    """Return whether a prompt's branches can share one row of the batch."""
    return isinstance(network, Causal) and network.plain_attention


def branches_of(network: Network, cache: PromptCache) -> Branches:
    if shares_rows(network):
        return SharedRows(network, cache)
    return OwnRows(network, cache)


class OwnRows:
    """For any model: each branch is a row of the batch, with its own copy of the cache."""

    def __init__(self, network: Network, cache: PromptCache) -> None:
        self._network, self._cache = network, cache
        self._still_to_feed = network.target_prefix

    def grow(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        if list(parents) != list(range(len(self._cache.mask))):
            self._cache.keep(torch.tensor(parents))
        grid = torch.tensor([[token, *self._still_to_feed] for token in tokens])
        self._still_to_feed = []
        last = torch.zeros_like(grid, dtype=torch.bool)
        last[:, -1] = True
        return self._network.feed(self._cache, Padded(grid, torch.ones_like(last)), last)


class SharedRows:
    """A prompt's branches share its row and its cache. A mask hides them from one another."""

    def __init__(
        self, network: Causal, cache: PromptCache, parts: torch.Tensor | None = None
    ) -> None:
        """With `parts`, (prompts, length), all prompts are in one row, and each sees its part."""
        self._network, self._cache = network, cache
        self._visible = cache.mask if parts is None else parts
        self._rows = torch.arange(len(self._visible)) * (parts is None)

    def grow(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        chosen = torch.tensor(parents)
        kept, self._rows, counts = self._rows[chosen].unique(
            return_inverse=True, return_counts=True
        )
        if len(kept) < len(self._cache.mask):
            self._cache.keep(kept)
        mask = torch.arange(int(counts.max())) < counts[:, None]
        itself = torch.eye(mask.shape[1], dtype=torch.bool).expand(len(kept), -1, -1)[mask]
        self._visible = torch.cat([self._visible[chosen], itself], dim=1)
        visible = torch.zeros(*mask.shape, self._visible.shape[1], dtype=torch.bool)
        visible[mask] = self._visible
        grid = torch.full(mask.shape, self._network.pad_id)
        grid[mask] = torch.tensor(tokens)
        return self._network.feed_apart(self._cache, Padded(grid, mask), visible)


class _Path(NamedTuple):
    """The tokens that some of a prompt's samples have in common so far."""

    prompt: int
    samples: int
    tokens: Tokens
    total: float
    needs_word: bool
    """It has no word yet, and may not stop without one."""


@torch.inference_mode()
def sample(
    network: Network,
    cache: PromptCache,
    prompts: Sequence[Tokens],
    settings: DecodingSettings,
    seeds: Sequence[str],
) -> list[Counter[Generation]]:
    """Return each prompt's samples, and how often each was drawn. This uses up the cache."""
    rngs = list(map(random.Random, seeds))
    limits = [_token_limit(network, prompt, settings) for prompt in prompts]
    branches = (OwnRows if settings.samples == 1 else branches_of)(network, cache)
    drawn: list[Counter[Generation]] = [Counter() for _ in prompts]
    parents, tokens = list(range(len(prompts))), cache.pending.tolist()
    paths = [_Path(row, settings.samples, [], 0.0, settings.require_word) for row in parents]
    while paths:
        log_probabilities = branches.grow(parents, tokens).log_softmax(-1)
        if needs_word := [[place] for place, path in enumerate(paths) if path.needs_word]:
            log_probabilities[torch.tensor(needs_word), network.banned_first_tokens()] = -torch.inf
        scores, options = log_probabilities.topk(min(settings.top_k, log_probabilities.shape[1]))
        forks = zip(paths, scores.tolist(), options.tolist(), strict=True)
        paths, parents = [], []
        for place, (path, top_scores, top_tokens) in enumerate(forks):
            for rank, samples in _systematic_sample(
                path.samples, top_scores, rngs[path.prompt]
            ).items():
                text, total = [*path.tokens, top_tokens[rank]], path.total + top_scores[rank]
                ended = text[-1] in network.stop_ids
                if ended or len(text) >= limits[path.prompt]:
                    generation = Generation(network.text_of(text), total / len(text), not ended)
                    drawn[path.prompt][generation] += samples
                else:
                    still_needs_word = path.needs_word and not network.text_of(text)
                    paths.append(_Path(path.prompt, samples, text, total, still_needs_word))
                    parents.append(place)
        tokens = [path.tokens[-1] for path in paths]
    return drawn


@torch.inference_mode()
def likeliest(
    network: Network, cache: PromptCache, prompts: Sequence[Tokens], settings: DecodingSettings
) -> list[Counter[Generation]]:
    """Return each prompt's most probable whole objects, best first. This uses up the cache.

    It is a beam search by total probability, so a beam is dropped once enough objects beat it.
    Any beams that reach the token limit come last, marked as cut off.
    """
    wanted = 3 * settings.beams - 1  # Some will be the subject, or reword another.
    width = wanted + 2
    limits = [_token_limit(network, prompt, settings) for prompt in prompts]
    stops, no_words = sorted(network.stop_ids), network.banned_first_tokens()
    branches = branches_of(network, cache)
    whole: list[dict[str, tuple[float, int]]] = [{} for _ in prompts]
    cut_off: list[list[Generation]] = [[] for _ in prompts]
    parents, tokens = list(range(len(prompts))), cache.pending.tolist()
    beams: list[tuple[int, Tokens, float]] = [(row, [], 0.0) for row in parents]
    while beams:
        log_probabilities = branches.grow(parents, tokens).log_softmax(-1)
        ends = log_probabilities[:, stops].amax(1).tolist()
        log_probabilities[:, no_words] = -torch.inf
        scores, options = log_probabilities.topk(min(width, log_probabilities.shape[1]))
        children: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
        forks = zip(beams, ends, scores.tolist(), options.tolist(), strict=True)
        for place, ((row, path, total), end, top_scores, top_tokens) in enumerate(forks):
            if end >= _LEAST_END and (text := network.text_of(path)):
                found = (total + end, len(path) + 1)
                whole[row][text] = max(found, whole[row].get(text, found))
            children[row] += [
                (total + score, place, token)
                for score, token in zip(top_scores, top_tokens, strict=True)
            ]
        before, beams, parents = beams, [], []
        for row, candidates in children.items():
            best = nlargest(wanted, whole[row].values())
            to_beat = best[-1][0] if len(best) == wanted else -math.inf
            for total, place, token in nlargest(width, candidates):
                if total <= to_beat:
                    break
                path = [*before[place][1], token]
                if len(path) >= limits[row]:
                    cut_off[row].append(Generation(network.text_of(path), total / len(path), True))
                else:
                    beams.append((row, path, total))
                    parents.append(place)
        tokens = [path[-1] for _, path, _ in beams]
    ranked = (sorted(objects.items(), key=lambda item: item[1], reverse=True) for objects in whole)
    return [
        Counter([Generation(text, total / length) for text, (total, length) in objects] + cut)
        for objects, cut in zip(ranked, cut_off, strict=True)
    ]


@torch.inference_mode()
def beam_search(
    network: Network, prompts: Sequence[Tokens], settings: DecodingSettings
) -> list[Counter[Generation]]:
    """Return, for each prompt, its beams' distinct texts, best first."""
    inputs, start = network.generate_inputs(prompts)
    output = network.model.generate(
        **{name: network.to_device(tensor) for name, tensor in inputs.items()},
        do_sample=False,
        eos_token_id=sorted(network.stop_ids),
        num_beams=settings.beams,
        num_return_sequences=settings.beams,
        no_repeat_ngram_size=0,
        length_penalty=1.0,
        early_stopping=False,
        begin_suppress_tokens=network.banned_first_tokens() if settings.require_word else None,
        max_new_tokens=min(_token_limit(network, prompt, settings) for prompt in prompts),
        output_scores=True,
        return_dict_in_generate=True,
    )
    beams = zip(output.sequences[:, start:].tolist(), output.sequences_scores.tolist(), strict=True)
    best: list[dict[str, Generation]] = [{} for _ in prompts]
    for number, (tokens, score) in enumerate(beams):
        beam = Generation(network.text_of(tokens), score, network.stop_ids.isdisjoint(tokens))
        best[number // settings.beams].setdefault(beam.text, beam)
    return [Counter(found.values()) for found in best]


def _token_limit(network: Network, prompt: Tokens, settings: DecodingSettings) -> int:
    room = network.target_limit(len(prompt)) - len(network.target_prefix) - 1
    return min(settings.max_new_tokens, room)


def _systematic_sample(samples: int, scores: Sequence[float], rng: random.Random) -> Counter[int]:
    """Return how many samples go to each of the likeliest tokens.

    The samples stand evenly apart from a random start, so each token gets its share to within one.
    """
    cumulative = list(accumulate(math.exp(score - scores[0]) for score in scores))
    start, stride = rng.random(), cumulative[-1] / samples
    return Counter(
        bisect_left(cumulative, (start + number) * stride, hi=len(scores) - 1)
        for number in range(samples)
    )
