"""A review at a promised precision: teach the verifier, certify it on a sample, accept the rest.

Decisions on candidates that are in no round teach. Then all such candidates that still wait are
ranked anew, and form a round; decisions on those certify, and never teach. A candidate is in one
round at most, so a round that fails cannot be tried again until one succeeds by luck.

Where the review stands is worked out from the store each time, so undoing and restarting need no
care of their own.
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from threading import Lock
from typing import Literal, NamedTuple

from ckbc.kb.triples import Triple
from ckbc.pipeline.learning import relearned
from ckbc.review import planning
from ckbc.review.planning import Goal, Seen
from ckbc.review.precision import Labels, Offer
from ckbc.review.rounds import RoundStore
from ckbc.review.stores.decisions import triple_of


@dataclass(frozen=True)
class ReviewStatus:
    stage: Literal["teaching", "certifying", "by hand", "accepted", "too few"]
    labels: Sequence[bool] = ()
    """The labels that were given in this stage."""
    to_ask: Iterable[int] = ()
    """The candidates to ask about first, if they still wait."""
    round: int | None = None
    offer: Offer | None = None
    goal: Goal | None = None
    in_doubt: bool = False
    """Decisions were changed after the acceptance, and no longer vouch for it."""


class _Fresh(NamedTuple):
    """A verified candidate that is in no round."""

    triple: Triple
    confidence: float
    depth: float


class BulkReview:
    def __init__(self, store: RoundStore, precision: float, rng: random.Random | None = None):
        self.precision = precision
        self.fewest = planning.fewest_candidates(precision)
        self._store, self._rng, self._lock = store, rng or random.SystemRandom(), Lock()
        self._round = lru_cache(1)(store.round)
        self._has_withdrawn = lru_cache(1)(store.has_withdrawn)
        self._fresh = lru_cache(1)(self._read_fresh)

    def standing(self) -> ReviewStatus:
        """Return the review's status, and start a round once the teaching is done."""
        with self._lock:
            number, _ = newest = self._store.newest()
            fresh, labels = self._fresh(newest), self._store.truths()
            taught = [
                (fresh[candidate].depth, true)
                for candidate, true in labels.items()
                if candidate in fresh
            ]
            waiting = len(fresh) - len(taught)
            last = self._in_round(number, labels, taught) if number else ReviewStatus("too few")
            if last.offer or last.goal or last.in_doubt or waiting < self.fewest:
                return last
            given = [true for _, true in taught]
            if not planning.taught_enough(given, waiting, self.precision):
                return ReviewStatus(
                    "teaching", given, (candidate for candidate in fresh if candidate not in labels)
                )
            ranked = _ranked_anew(fresh, labels)
            round_ = planning.new_round(ranked, self.precision, taught, self._rng)
            self._store.add_round(round_, after=number)
        return self.standing()

    def accept(self, request: str, tab: str, round_: int, size: int) -> None:
        def is_on_offer() -> bool:
            self._has_withdrawn.cache_clear()  # Another server may have read a newer file.
            if round_ != self._store.newest()[0]:
                return False
            offer = self._in_round(round_, self._store.truths(), ()).offer
            return offer is not None and offer.size == size

        self._store.accept_in_bulk(request, tab, round_, size, self.precision, is_on_offer)

    def _in_round(self, number: int, labels: Labels, taught: Seen) -> ReviewStatus:
        round_ = self._round(number)
        status = ReviewStatus("by hand", round_.within(len(round_.ranked), labels), round=number)
        for bulk in self._store.bulks():
            if bulk["round"] == number:
                holds = round_.shows(bulk["size"], labels, bulk["precision"])
                return replace(status, stage="accepted", in_doubt=not holds)
        if self._has_withdrawn(number, max(round_.risks, default=0)):
            return status  # A sample vouches for a whole part, and not for what is left of it.
        offer = round_.offer(labels, self.precision)
        goal = planning.next_goal(round_, labels, self.precision, taught, offer)
        # With nothing left to show, a person's time is best spent on what the offer leaves out.
        order = round_.sample(goal.size) if goal else round_.ranked[offer.size :] if offer else ()
        if part := offer or goal:
            drawn = planning.drawn_so_far(round_.sample(part.size), labels)
            status = replace(status, labels=drawn)
        to_ask = (candidate for candidate in order if candidate not in labels)
        stage: Literal["certifying", "by hand"] = "certifying" if goal else "by hand"
        return replace(status, stage=stage, to_ask=to_ask, offer=offer, goal=goal)

    def _read_fresh(self, newest: tuple[int | None, int | None]) -> dict[int, _Fresh]:
        """Read the candidates in no round, shuffled for teaching. `newest` is only a cache key."""
        rows = self._store.verified()
        fresh = [
            (row["id"], _Fresh(triple_of(row), row["confidence"], (place + 0.5) / len(rows)))
            for place, row in enumerate(rows)
            if row["round"] is None
        ]
        self._rng.shuffle(fresh)
        return dict(fresh)


def _ranked_anew(fresh: dict[int, _Fresh], labels: Labels) -> list[int]:
    """Return the waiting candidates, likeliest first by what the labelled ones have taught."""
    triples, confidences, _ = zip(*fresh.values(), strict=True)
    taught = {
        fresh[candidate].triple: true for candidate, true in labels.items() if candidate in fresh
    }
    learned = dict(zip(fresh, relearned(triples, confidences, taught), strict=True))
    waiting = (candidate for candidate in fresh if candidate not in labels)
    return sorted(waiting, key=lambda candidate: (-learned[candidate], fresh[candidate].depth))
