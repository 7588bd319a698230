"""How well confidences agree with true and false labels. Every measure is times 100.

- `auc`: the chance that a true triple has a higher confidence than a false one; a tie counts half.
- `f1`: of calling a triple true from a confidence of 0.5.
- `calibration_error`: the expected one. Triples are put in ten bins of equal width by confidence;
  it is the gap between a bin's mean confidence and its share of true triples, weighted by its size.

The measures take a weight for each triple, so one formula serves the bootstrap's draws too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ckbc.evaluation.intervals import Interval, interval_around, new_rng, resampled

BINS = 10


class Bin(NamedTuple):
    """A point of the reliability curve."""

    confidence: float
    """The mean confidence of its triples, from 0 to 1."""
    true_share: float
    triples: int


def measures(confidences: Sequence[float], labels: Sequence[bool]) -> dict[str, float]:
    """Return the defined measures: `auc` needs both kinds of label, and `f1` something true.

    Scores outside 0 to 1 are no confidences. They can only rank, and get `auc` alone.
    """
    values = _weighted(confidences, labels, np.ones((1, len(labels))))
    return {name: float(draws[0]) for name, draws in values.items() if np.isfinite(draws[0])}


def intervals(
    confidences: Sequence[float], labels: Sequence[bool], subjects: Sequence[str]
) -> dict[str, Interval]:
    """Return the measures with their 95% intervals, from a bootstrap over the triples' subjects."""
    names, places = np.unique(subjects, return_inverse=True)
    batches = [
        _weighted(confidences, labels, weights[:, places])
        for weights in resampled(len(names), new_rng())
    ]
    found = {}
    for name, value in measures(confidences, labels).items():
        draws = np.concatenate([batch[name] for batch in batches])
        found[name] = interval_around(value, draws[np.isfinite(draws)])
    return found


def reliability(confidences: Sequence[float], labels: Sequence[bool]) -> list[Bin]:
    """Return the bins that are not empty, least confident first."""
    scores, true = np.asarray(confidences, float), np.asarray(labels, bool)
    return [
        Bin(float(scores[inside].mean()), float(true[inside].mean()), int(inside.sum()))
        for inside in _in_bins(scores).T
        if inside.any()
    ]


def _in_bins(scores: np.ndarray) -> np.ndarray:
    """Return a (triples, bins) mask that is true where the triple falls."""
    return np.minimum((scores * BINS).astype(int), BINS - 1)[:, None] == np.arange(BINS)


def _weighted(
    confidences: Sequence[float], labels: Sequence[bool], weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each measure for each row of `weights`, (draws, triples); NaN where undefined."""
    scores, true = np.asarray(confidences, float), np.asarray(labels, bool)
    if not len(scores):
        return {}
    order = np.argsort(scores)
    _, starts = np.unique(scores[order], return_index=True)
    # For each distinct score, lowest first, the weight of its true and of its false triples.
    trues, falses = (
        np.add.reduceat((weights * mask)[:, order], starts, axis=1) for mask in (true, ~true)
    )
    with np.errstate(invalid="ignore"):
        wins = (trues * (falses.cumsum(1) - falses / 2)).sum(1)
        shares = {"auc": wins / (trues.sum(1) * falses.sum(1))}
        if scores.min() >= 0 and scores.max() <= 1:
            called = scores >= 0.5
            shares["f1"] = 2 * weights @ (called & true) / (weights @ called + weights @ true)
            gaps = (weights * (scores - true)) @ _in_bins(scores)
            shares["calibration_error"] = np.abs(gaps).sum(1) / weights.sum(1)
    return {name: 100 * share for name, share in shares.items()}
