"""Paired differences between runs, with bootstrap intervals over subjects and seeds."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 2000
_BATCH_SIZE = 100

Finish = Callable[[np.ndarray], np.ndarray]


class Term(NamedTuple):
    """A system's part in a difference. Its metric is `finish(sum of totals / sum of counts)`."""

    sign: int
    totals: np.ndarray
    """A row for each seed and a column for each subject, in the same order in every term."""
    counts: np.ndarray


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def paired_interval(terms: Sequence[Term], finish: Finish) -> Interval:
    """Return the mean difference over the seeds, and its 95% interval.

    Subjects are resampled, the same ones for every run. Resampling three seeds would give far too
    narrow an interval, so their part is drawn from Student's t. One seed has no such part.
    """
    seeds, subjects = terms[0].totals.shape
    batches, spread = _draws(subjects, seeds)
    observed = _by_seed(terms, finish, np.ones((1, subjects)))[:, 0]
    with np.errstate(invalid="ignore"):  # A draw can lack the few subjects that a metric counts.
        draws = np.concatenate([_by_seed(terms, finish, weights).mean(0) for weights in batches])
    if seeds > 1:
        draws += spread * observed.std(ddof=1) / seeds**0.5
    return interval_around(observed.mean(), draws[~np.isnan(draws)])


@lru_cache(maxsize=2)
def _draws(subjects: int, seeds: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the subjects' weights and the values of t, which a table's many intervals share."""
    rng = new_rng()
    batches = [weights.astype(np.uint8) for weights in resampled(subjects, rng)]
    return batches, rng.standard_t(max(1, seeds - 1), RESAMPLES)


def new_rng() -> np.random.Generator:
    """Return a generator with a fixed seed, so that the same scores give the same interval."""
    return np.random.default_rng(0)


def resampled(subjects: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield how often each subject is drawn, in batches of (draws, subjects)."""
    for _ in range(RESAMPLES // _BATCH_SIZE):
        yield rng.multinomial(subjects, np.full(subjects, 1 / subjects), _BATCH_SIZE)


def interval_around(value: float, draws: ArrayLike) -> Interval:
    low, high = np.quantile(np.asarray(draws), [0.025, 0.975])
    return Interval(float(value), float(low), float(high))


def mean_difference(terms: Sequence[Term], finish: Finish) -> float:
    """Add up the terms' metrics by their signs, and return the mean over the seeds."""
    return float(_by_seed(terms, finish, np.ones((1, terms[0].totals.shape[1]))).mean())


def _by_seed(terms: Sequence[Term], finish: Finish, weights: np.ndarray) -> np.ndarray:
    parts = [
        sign * finish(totals @ weights.T / (counts @ weights.T)) for sign, totals, counts in terms
    ]
    return np.sum(parts, axis=0)
