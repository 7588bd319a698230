"""From candidates' features to their chances of being right, learnt from cells that are known.

It is a logistic regression. Where a cell has one object, its candidates compete, with one another
and with an answer that nobody proposed. Its weights start from given ones, and some are shared by
all relations, so that a relation with few cells borrows from the others.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit


class Example(NamedTuple):
    """One known cell's candidates."""

    relation: str
    many: bool
    features: np.ndarray
    """(candidates, features)"""
    right: np.ndarray


class Prior(NamedTuple):
    """Where the weights start, and how far cells may move them, as standard deviations."""

    one: Sequence[float]
    many: Sequence[float]
    shared: Sequence[float]
    own: Sequence[float]


class Scale:
    """The weights that are likeliest, given a prior and some examples."""

    def __init__(self, prior: Prior, examples: Sequence[Example] = ()) -> None:
        self._start = {False: np.array(prior.one), True: np.array(prior.many)}
        self.shared, self._own = np.zeros(len(prior.one)), dict[str, np.ndarray]()
        if examples := [example for example in examples if len(example.right)]:
            relations = dict.fromkeys(example.relation for example in examples)
            numbers = {relation: number for number, relation in enumerate(relations, 1)}
            self.shared, *own = self._fit(prior, examples, numbers)
            self._own = dict(zip(relations, own, strict=True))

    def chances(self, relation: str, many: bool, features: np.ndarray) -> np.ndarray:
        """Return the chance of each of a cell's candidates."""
        weights = self._start[many] + self.shared + self._own.get(relation, 0)
        log_odds = (features @ weights).clip(-30, 30)
        return expit(log_odds) if many else np.exp(log_odds) / (1 + np.exp(log_odds).sum())

    def _fit(
        self, prior: Prior, examples: Sequence[Example], numbers: Mapping[str, int]
    ) -> np.ndarray:
        """Return the shared change to the weights, and then each relation's."""
        features = np.concatenate([one.features for one in examples])
        start = np.concatenate([one.features @ self._start[one.many] for one in examples])
        # Where several of a lone object's candidates are right, they share the credit.
        right = np.concatenate([one.right / (one.many or one.right.sum() or 1) for one in examples])
        contests = np.cumsum(
            [one.many or not at for one in examples for at in range(len(one.right))]
        )
        owners = np.array([numbers[one.relation] for one in examples for _ in one.right])
        members = sparse.csr_matrix((np.ones(len(owners)), (owners, np.arange(len(owners)))))
        deviations = np.array([prior.shared, *[prior.own] * len(numbers)])

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            changes = scaled.reshape(deviations.shape) * deviations
            log_odds = start + (features * (changes[0] + changes[owners])).sum(1)
            odds = np.exp(log_odds.clip(max=200))
            totals = 1 + np.bincount(contests, odds)
            gradient = members @ (features * (odds / totals[contests] - right)[:, None])
            gradient[0] = gradient.sum(0)
            value = np.log(totals).sum() - right @ log_odds + scaled @ scaled / 2
            return value, (gradient * deviations).ravel() + scaled

        found = minimize(loss, np.zeros(deviations.size), jac=True, method="L-BFGS-B").x
        return found.reshape(deviations.shape) * deviations
