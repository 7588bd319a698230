"""Guessing where a person's labels are best spent on the way to an acceptance in bulk.

A guess may use any label. A bad one costs decisions, and never the promise of `precision.py`.

The guesses weigh a grid of *worlds*, each of which gives every candidate a chance of being false.
In most, the confidences are about calibrated. In the others only their order means anything, and
those take over when the labels contradict the confidences.
"""

import random
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache
from itertools import permutations
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import binom, expit, log_expit, logit, ndtri, softmax

from ckbc.review.precision import BET_SHARES, BETS, MOST_DRAWS, RISK, Labels, Offer, Round

LEAST_TAUGHT, MOST_TAUGHT = 10, 40
"""Even a hundred labels hardly change the top of the ranking, so they are better spent on it."""
_PART_SHARES = (0.9, 0.75, 0.6, 0.45, 0.3, 0.2, 0.13, 0.08, 0.04, 0.02, 0.01)
_FIRST_RISK = 0.9 * RISK
"""Each later round gets half of what is left."""
_RISK_SPLITS = ((1,), (0.5, 0.5), (0.75, 0.25), (0.5, 0.25, 0.25))
_MOST_FALSE_DRAWN = 30
_PATIENCE = 100
"""A gain that is this many decisions away counts 1/e as much."""
_MOST_SAMPLED, _LEAST_CHANCE = 0.6, 0.05
"""A goal is given up if it takes more decisions than it saves, more than this share of its part,
or has less than this chance."""
_CALIBRATED = 0.85
"""The chance, before any label, that the confidences are about calibrated."""


def _grid(levels: np.ndarray, slopes: np.ndarray, means: tuple, spreads: tuple) -> np.ndarray:
    """Return each level and slope with its weight under a normal prior, as (worlds, 3)."""
    points = np.stack(np.meshgrid(levels, slopes), -1).reshape(-1, 2)
    return np.column_stack([points, softmax(-(((points - means) / spreads) ** 2).sum(1) / 2)])


_BY_CONFIDENCE = _grid(np.arange(-1.5, 1.6, 0.25), np.array([0.8, 1, 1.2]), (0, 1), (0.4, 0.15))
# A slope of 1.2 is an AUC of about 0.8.
_BY_ORDER = _grid(np.arange(-7, 3, 0.5), np.arange(0, 2.5, 0.6), (-2.5, 1.1), (2, 0.6))
PRIOR = np.concatenate([_CALIBRATED * _BY_CONFIDENCE[:, 2], (1 - _CALIBRATED) * _BY_ORDER[:, 2]])
"""A belief: the chance of each world."""


class Goal(NamedTuple):
    """A part to ask about, and what that is expected to bring."""

    size: int
    decisions: int
    """How many more decisions it takes if none of them finds a false candidate."""
    unread: int
    """How many unread candidates could be accepted then."""
    likely_decisions: int
    """How many it takes in the median of the cases where it succeeds."""
    chance: float
    worth: float
    """What it is expected to add to the offer, or 0 if it is to be given up."""

    @property
    def likely_unread(self) -> int:
        return self.unread - (self.likely_decisions - self.decisions)


def fewest_candidates(precision: float) -> int:
    """Return the fewest candidates worth a round. With fewer, the sample would be most of them."""
    return ceil(6 / (1 - precision) - 1e-9)


def next_risk(spent: float) -> float:
    """Return the risk for a new round, of which there is none if earlier ones have spent it."""
    return max(RISK - spent, 0) / 2 if spent else _FIRST_RISK


def features_of(confidences: Sequence[float]) -> np.ndarray:
    """Return what the worlds go by, as (candidates, 2), for confidences in falling order."""
    depths = (np.arange(len(confidences)) + 0.5) / max(len(confidences), 1)
    return np.column_stack([-logit(np.clip(confidences, 1e-3, 1 - 1e-3)), ndtri(depths)])


def belief_after(features: np.ndarray, true: Sequence[bool]) -> np.ndarray:
    """Return the chance of each world, given the labels of the candidates with these features."""
    signs = 1 - 2 * np.array(true[-MOST_DRAWS:], float)
    return softmax(np.log(PRIOR) + log_expit(_log_odds(features[-MOST_DRAWS:]) * signs).sum(1))


def to_teach(
    belief: np.ndarray, labels: Sequence[bool], waiting: int, precision: float, is_likely: bool
) -> int:
    """Return how many labels to teach with: more where they disagree with the confidences.

    `is_likely` tells whether an offer is likely as things stand.
    """
    many_false = labels.count(False) > 1.5 * (1 - precision) * len(labels)
    disagree = belief[: len(_BY_CONFIDENCE)].sum() < 0.5 if many_false else not is_likely
    most = min(MOST_TAUGHT, waiting // 10, waiting - fewest_candidates(precision))
    return most if disagree else min(LEAST_TAUGHT, most)


def forecast(
    features: np.ndarray, belief: np.ndarray, precision: float, risk: float
) -> Goal | None:
    """Return the best goal of a round over these candidates, or None if none repays its work."""
    goals = (
        _outlook(size, _rates(features[:size]), risk, precision).goal(belief)
        for size in _sizes(len(features), precision)
    )
    return max((goal for goal in goals if goal.worth), key=lambda goal: goal.worth, default=None)


def new_round(
    ranked: Sequence[int],
    features: np.ndarray,
    belief: np.ndarray,
    precision: float,
    risk: float,
    rng: random.Random,
) -> Round:
    """Plan a round. A further part costs some ten labels, so at most the best three get risk."""
    sizes = _sizes(len(ranked), precision)
    gains = {
        (size, share): _outlook(size, rates, risk * share, precision).gains
        for size in sizes
        for rates in [_rates(features[:size])]
        for share in {share for split in _RISK_SPLITS for share in split}
    }
    plans = [
        list(zip(parts, split, strict=True))
        for split in _RISK_SPLITS
        for parts in permutations(sizes, len(split))
    ]
    best = max(plans, key=lambda plan: belief @ np.max([gains[part] for part in plan], 0))
    draws = rng.sample(range(len(ranked)), len(ranked))
    return Round(ranked, draws, {size: risk * share for size, share in best})


def goals(
    round_: Round,
    features: np.ndarray,
    belief: np.ndarray,
    labels: Labels,
    held: Set[int],
    precision: float,
    offer: Offer | None,
) -> list[Goal]:
    """Return a goal for each part that could still add to the offer, the best one first."""
    found, offered = [], offer or Offer(0, 0)
    for size, risk in round_.risks.items():
        if size > offered.size and (more := round_.decisions_needed(size, labels, precision, held)):
            drawn = drawn_so_far(round_.sample(size), {**dict.fromkeys(held, False), **labels})
            unread = round_.unread(size, labels, held)
            so_far = _SoFar(len(drawn), drawn.count(False), more, unread, offered.unread)
            found.append(
                _outlook(size, _rates(features[:size]), risk, precision, so_far).goal(belief)
            )
    return sorted(found, key=lambda goal: (-goal.worth, goal.decisions))


def drawn_so_far(sample: Sequence[int], labels: Mapping[int, bool]) -> list[bool]:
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


def _sizes(total: int, precision: float) -> list[int]:
    sizes = {_rounded(round(total * share)) for share in _PART_SHARES}
    return sorted({total} | {size for size in sizes if size >= fewest_candidates(precision)})


def _rounded(size: int) -> int:
    """Round to two digits, so that estimates for about the same size are made once."""
    return round(size, 2 - len(str(size)))


def _log_odds(features: np.ndarray) -> np.ndarray:
    """Return the log-odds of being false, with shape (worlds, candidates)."""
    families = zip((_BY_CONFIDENCE, _BY_ORDER), features.T, strict=True)
    return np.vstack([worlds[:, :1] + np.outer(worlds[:, 1], by) for worlds, by in families])


def _rates(features: np.ndarray) -> np.ndarray:
    """Return the share of false ones in each world, from an even selection of the candidates."""
    places = len(features) * (np.arange(40) + 0.5) / 40
    return expit(_log_odds(features[places.astype(int)])).mean(1)


class _SoFar(NamedTuple):
    drawn: int
    false: int
    more: int
    """The decisions that are needed if all of them are true."""
    unread: int
    offered: int


class _Outlook(NamedTuple):
    """The ways in which a part's sample can end: with 0, 1, 2... further false ones."""

    size: int
    more: np.ndarray
    """For each end, the further decisions."""
    unread: np.ndarray
    added: np.ndarray
    """For each end, what it adds to the offer."""
    chances: np.ndarray
    """(worlds, ends)"""

    @property
    def gains(self) -> np.ndarray:
        """Return its worth in each world. The root prefers a likely gain to a larger gamble."""
        return self.chances @ (np.sqrt(self.added) * np.exp(-self.more / _PATIENCE))

    def goal(self, belief: np.ndarray) -> Goal:
        done = (belief @ self.chances * (self.added > 0)).cumsum()
        likely = self.more[np.searchsorted(done, done[-1] / 2)]
        worth = belief @ self.gains if done[-1] >= _LEAST_CHANCE else 0
        fewest, unread = int(self.more[0]), int(self.unread[0])
        return Goal(self.size, fewest, unread, int(likely), min(done[-1], 1), worth)


def _outlook(
    size: int, rates: np.ndarray, risk: float, precision: float, so_far: _SoFar | None = None
) -> _Outlook:
    needed = _draws_needed(_rounded(size), risk, precision)
    drawn, false, fewest, unread, offered = so_far or (0, 0, min(needed, default=size), size, 0)
    later = needed[false:] if false < len(needed) else np.zeros(1, int)
    more = fewest + later - later[0]
    added = unread - more - offered
    added[(added < more) | (drawn + more > _MOST_SAMPLED * size)] = 0
    # By the ballot theorem, this share of the ways to reach an end have passed no earlier one.
    ends = np.arange(len(more))
    log_ways = np.log(fewest / more * binom(more, ends))
    draws = np.outer(np.log(rates), ends) + np.outer(np.log1p(-rates), more - ends)
    return _Outlook(size, more, (unread - more).clip(0), added, np.exp(log_ways + draws))


@lru_cache(1024)
def _draws_needed(size: int, risk: float, precision: float) -> np.ndarray:
    """Estimate the draws that certify a part if 0, 1, 2... are false, while any number can."""
    draws, false = np.arange(1, min(size, MOST_DRAWS)), np.arange(_MOST_FALSE_DRAWN)[:, None]
    too_many = np.floor((1 - precision) * (size - draws) + 1e-9) + 1
    rates = ((too_many + false / 2) * np.log(size / (size - draws)) / draws).clip(max=0.999)
    stakes = sum(
        share * np.exp((false * np.log(bet) + (draws - false) * np.log(if_true)).clip(max=100))
        for bet, share in zip(BETS, BET_SHARES, strict=True)
        for if_true in [(1 - bet * rates) / (1 - rates)]
    )
    enough = (stakes * risk >= 1) & (draws > false)
    return np.array([draws[row.argmax()] for row in enough if row.any()], int)
