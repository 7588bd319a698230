"""Showing from a sample that candidates which nobody has read are mostly true.

The promise: whatever the verifier is worth, and whenever the person stops, the chance is at most
`RISK` that a review ever offers a set in which the true share is below the precision. Its rounds
share that risk.

A round fixes three things before its first label: a ranking, a few *parts* (the top so many of that
ranking) with a share of the risk each, and a random order. A part's candidates, in that order, are
a sample without replacement. Against the claim "this part holds F false ones" we bet on each label
in turn, at odds that are fair if the claim holds. By Ville's inequality the stake then ever grows
to 1 / risk with a chance of at most that risk, so it may be looked at after every label. The stake
grows with F, so refuting one F refutes all above it. A part is offered once the least F that would
spoil its unread rest is refuted. Candidates that are *held* back, as skipped or withdrawn, are not
in that rest, and may all be true: the rest must be able to bear every false one that is left.

Nothing depends on the order in which labels came, or on which part was being asked about. A label
that is missing, because it was skipped or undone, is bet on as false, which only lowers the stake.
Which parts to have, and which to ask about, is guessed in `planning.py`.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from math import floor
from typing import NamedTuple, TypeAlias

import numpy as np

Labels: TypeAlias = Mapping[int, bool]
"""By candidate: whether a person found it true as it stood."""

RISK = 0.1
MOST_DRAWS = 1000
# A bet expects false ones at this fraction of the claimed rate. The stake is split among them.
# Stored rounds are judged by these too, so changing them needs a new version of the store.
BETS = np.array([0.18, 0.45, 0.7])
BET_SHARES = np.array([0.8, 0.15, 0.05])


class Offer(NamedTuple):
    size: int
    """The size of the part."""
    unread: int


@dataclass(frozen=True)
class Round:
    ranked: Sequence[int]
    """The candidates, likeliest first. None had a label when the round was made."""
    draws: Sequence[int]
    """Each candidate's turn in the random order."""
    risks: Mapping[int, float]
    """Each part's risk, by the part's size. A review's add up to `RISK` at most."""

    def sample(self, size: int) -> list[int]:
        """Return the part's candidates, in the order in which to ask about them."""
        return self._samples[size]

    def offer(self, labels: Labels, precision: float, held: Set[int] = frozenset()) -> Offer | None:
        """Return the largest part whose unread candidates may be accepted now."""
        for size in sorted(self.risks, reverse=True):
            if self.shows(size, labels, precision, unread := self.unread(size, labels, held)):
                return Offer(size, unread)
        return None

    def shows(self, size: int, labels: Labels, precision: float, unread: int) -> bool:
        """Return whether any `unread` of the part's candidates without a label have this precision.

        A sample shows nothing once it has refuted a number of false ones that were found after all.
        """
        found = self.within(size, labels).count(False)
        false = np.array([not labels.get(candidate, False) for candidate in self.sample(size)])
        return bool(
            unread > 0
            and self._refutes(false, size, found + _too_many_false(unread, precision)).any()
            and not self._refutes(false, size, found).any()
        )

    def decisions_needed(
        self, size: int, labels: Labels, precision: float, held: Set[int]
    ) -> int | None:
        """Return how many more of the sample would show the part, if all were true and any can."""
        sample, found = self.sample(size), self.within(size, labels).count(False)
        asked = np.cumsum([one not in labels and one not in held for one in sample])
        false = np.array([not labels.get(one, one not in held) for one in sample])
        more, unread = 0, self.unread(size, labels, held)
        while more < unread:
            # Each decision leaves fewer unread, which can bear fewer false ones.
            enough = self._refutes(false, size, found + _too_many_false(unread - more, precision))
            if not enough.any():
                break
            if (needed := int(asked[enough.argmax()])) <= more:
                return more
            more = needed
        return None

    def unread(self, size: int, labels: Labels, held: Set[int]) -> int:
        """Count the part's candidates that have no label and are not held back."""
        return size - sum(self.places.get(one, size) < size for one in labels.keys() | held)

    def _refutes(self, false: np.ndarray, size: int, claimed: int) -> np.ndarray:
        return stakes(false, size, claimed) * self.risks[size] >= 1

    def within(self, size: int, labels: Labels) -> list[bool]:
        """Return the labels of the candidates among the top `size`."""
        return [
            true for candidate, true in labels.items() if self.places.get(candidate, size) < size
        ]

    @cached_property
    def places(self) -> dict[int, int]:
        return {candidate: place for place, candidate in enumerate(self.ranked)}

    @cached_property
    def _samples(self) -> dict[int, list[int]]:
        order = np.argsort(self.draws)
        return {
            size: [self.ranked[place] for place in order[order < size][:MOST_DRAWS]]
            for size in self.risks
        }


def _too_many_false(unread: int, precision: float) -> int:
    """Return the fewest false ones that put so many candidates below the precision."""
    # The small term keeps (1 - 0.9) * 50 from rounding down to 4.
    return floor((1 - precision) * unread + 1e-9) + 1


def stakes(false: np.ndarray, size: int, claimed: int) -> np.ndarray:
    """Return a unit stake's worth after each draw, against `claimed` false ones among `size`."""
    false_left = claimed - (np.cumsum(false) - false)
    rates = (false_left / (size - np.arange(len(false)))).clip(0, 1 - 1e-9)[:, None]
    # Under the claim each factor's mean is rate * bet + (1 - rate * bet) = 1.
    factors = np.where(false[:, None], BETS, (1 - rates * BETS) / (1 - rates))  # (draws, bets)
    return np.exp(np.log(factors).cumsum(0).clip(max=100)) @ BET_SHARES
