"""Guessing where a person's labels are best spent on the way to an acceptance in bulk.

A guess may use any label. A bad one costs decisions, and never the promise of `precision.py`.

The guesses weigh a grid of *worlds*. In each, a candidate's log-odds of being false are a level,
plus a slope times the normal score of its depth in the ranking. Only the ranking is trusted, since
the scale of the confidences may itself be a guess.
"""

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import permutations
from math import ceil
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, log_expit, ndtri, pdtr, softmax

from ckbc.review.precision import BET_SHARES, BETS, MOST_DRAWS, RISK, Labels, Offer, Round

Seen: TypeAlias = Sequence[tuple[float, bool]]
"""Labels, each with its candidate's depth in a ranking: above 0 at the top, below 1 at the end."""

LEAST_TAUGHT, MOST_TAUGHT = 10, 40
"""Even a hundred labels hardly change the top of the ranking, so they are better spent on it."""
_PART_SHARES = (1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.15, 0.08, 0.04, 0.02, 0.01)
_RISK_SPENT = 0.8 * RISK
"""The bound is tight: with no margin, a few hundred trials would often exceed it by chance."""
_RISK_SPLITS = ((1,), (0.5, 0.5), (0.75, 0.25), (0.5, 0.25, 0.25))
_MOST_FALSE_DRAWN = 30
_PATIENCE = 250
"""A gain that is this many decisions away counts 1/e as much."""
_LEAST_GAIN = 1.0

# A slope of 1.2 is an AUC of about 0.8.
_LEVELS, _SLOPES = map(np.ravel, np.meshgrid(np.arange(-7, 3, 0.33), np.arange(0, 2.5, 0.6)))
_LOG_PRIOR = -(((_LEVELS + 2.5) / 2) ** 2 + ((_SLOPES - 1.1) / 0.6) ** 2) / 2


class Goal(NamedTuple):
    size: int
    """The size of the part to ask about."""
    decisions: int
    """How many more decisions it takes if none of them finds a false candidate."""
    unread: int
    """How many unread candidates could be accepted then."""


def fewest_candidates(precision: float) -> int:
    """Return the fewest candidates worth a round. With fewer, the sample would be most of them."""
    return ceil(6 / (1 - precision) - 1e-9)


def taught_enough(labels: Iterable[bool], waiting: int, precision: float) -> bool:
    """Return whether to stop teaching. Choosing parts takes more labels where many are false."""
    given = list(labels)
    few_false = given.count(False) <= 1.5 * (1 - precision) * len(given)
    most = min(MOST_TAUGHT, waiting // 10, waiting - fewest_candidates(precision))
    return len(given) >= (min(LEAST_TAUGHT, most) if few_false else most)


def new_round(ranked: Sequence[int], precision: float, taught: Seen, rng: random.Random) -> Round:
    """Plan a round. A further part costs some ten labels, so at most the best three get risk."""
    total, belief = len(ranked), _belief(taught)
    sizes = {round(total * share) for share in _PART_SHARES}
    sizes = {total} | {size for size in sizes if size >= fewest_candidates(precision)}
    plans = [
        {size: _RISK_SPENT * share for size, share in zip(parts, split, strict=True)}
        for split in _RISK_SPLITS
        for parts in permutations(sorted(sizes), len(split))
    ]

    def worth(risks: dict[int, float]) -> float:
        gains = [_outlook(size, total, risk, precision).gains for size, risk in risks.items()]
        return belief @ np.max(gains, 0)

    return Round(ranked, rng.sample(range(total), total), max(plans, key=worth))


def next_goal(
    round_: Round, labels: Labels, precision: float, taught: Seen, offer: Offer | None
) -> Goal | None:
    """Return the part to ask about next, or None if none is likely to add enough to the offer."""
    total, places = len(round_.ranked), round_.places
    seen = [
        ((places[candidate] + 0.5) / total, true)
        for candidate, true in labels.items()
        if candidate in places
    ]
    belief, offered = _belief([*taught, *seen]), offer or Offer(0, 0)
    best, best_gain = None, _LEAST_GAIN
    for size, risk in round_.risks.items():
        drawn = drawn_so_far(round_.sample(size), labels)
        if size <= offered.size or len(drawn) == len(round_.sample(size)):
            continue
        so_far = len(drawn), drawn.count(False), offered.unread
        gains, more = _outlook(size, total, risk, precision, *so_far)
        if belief @ gains > best_gain:
            unread = size - len(round_.within(size, labels)) - more
            best, best_gain = Goal(size, more, max(unread, 0)), belief @ gains
    return best


def drawn_so_far(sample: Sequence[int], labels: Labels) -> list[bool]:
    """Return the labels at the sample's start. A few may be missing: colleagues may hold them.

    Labels from a smaller part lie scattered over the rest, and would flatter this one.
    """
    drawn, missing = [], 0
    for candidate in sample:
        if candidate in labels:
            drawn.append(labels[candidate])
        elif (missing := missing + 1) > 3 + len(drawn) // 20:
            break
    return drawn


def _log_odds(depths: np.ndarray) -> np.ndarray:
    """Return the log-odds of being false, with shape (worlds, depths)."""
    return _LEVELS[:, None] + np.outer(_SLOPES, ndtri(depths))


def _belief(seen: Seen) -> np.ndarray:
    """Return how likely each world is, given the labels seen."""
    depths, true = np.array(seen[-MOST_DRAWS:], float).reshape(-1, 2).T
    return softmax(_LOG_PRIOR + log_expit(_log_odds(depths) * (1 - 2 * true)).sum(1))


class _Outlook(NamedTuple):
    gains: np.ndarray
    """For each world, what the candidates beyond the offer are worth, less for a longer wait."""
    fewest_decisions: int


@lru_cache(1024)
def _outlook(
    size: int,
    total: int,
    risk: float,
    precision: float,
    drawn: int = 0,
    false: int = 0,
    offered: int = 0,
) -> _Outlook:
    more = (_draws_needed(size, risk, precision)[false:] - drawn).clip(1)
    rates = expit(_log_odds(size / total * (np.arange(20) + 0.5) / 20)).mean(1)
    # (worlds, further false ones): the chance of being done with no more of them than that.
    done = np.maximum.accumulate(pdtr(np.arange(len(more)), np.outer(rates, more)), 1)
    just_then = np.diff(done, prepend=0)
    # The root prefers a likely gain to a gamble on a larger one.
    worth = np.sqrt((size - drawn - more - offered).clip(0)) * np.exp(-more / _PATIENCE)
    return _Outlook(just_then @ worth, int(min(more, default=0)))


@lru_cache(256)
def _draws_needed(size: int, risk: float, precision: float) -> np.ndarray:
    """Estimate the draws that certify a part if 0, 1, 2... are false, while any number can."""
    draws, false = np.arange(1, min(size, MOST_DRAWS)), np.arange(_MOST_FALSE_DRAWN)[:, None]
    spoiling = np.floor((1 - precision) * (size - draws) + 1e-9) + 1
    rates = ((spoiling + false / 2) * np.log(size / (size - draws)) / draws).clip(max=0.999)
    stakes = sum(
        share * np.exp((false * np.log(bet) + (draws - false) * np.log(if_true)).clip(max=100))
        for bet, share in zip(BETS, BET_SHARES, strict=True)
        for if_true in [(1 - bet * rates) / (1 - rates)]
    )
    enough = (stakes * risk >= 1) & (draws > false)
    return np.array([draws[row.argmax()] for row in enough if row.any()], int)
