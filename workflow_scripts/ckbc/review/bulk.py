"""A review at a promised precision: certify the verifier on a sample, and accept the rest.

Decisions on candidates that are in no round teach, and are asked for only where the confidences
leave the plan in doubt. Then all such candidates that still wait are ranked anew, and form a round;
decisions on those certify. A candidate is in one round at most, and the rounds share one risk.

Where the review stands is worked out from the store each time, so undoing and restarting need no
care of their own.
"""

import random
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from threading import Lock
from typing import Literal, NamedTuple

import numpy as np

from ckbc.pipeline.learning import relearned
from ckbc.review import planning
from ckbc.review.planning import Goal
from ckbc.review.precision import Labels, Offer, Round
from ckbc.review.stores.candidate_store import triple_of
from ckbc.review.stores.rounds import RoundStore

_LOWER_PRECISIONS = (0.98, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5)
_WORTH_THE_RISK, _LIKELY, _NEARLY_SURE = 0.15, 0.5, 0.85
"""The chances of an offer at which a round starts, does so untaught, and is advised."""


class Advice(NamedTuple):
    """A lower precision, and how many could be accepted at it."""

    precision: float
    unread: int
    is_forecast: bool
    """It has no sample yet, so the confidences are all that speaks for it."""


@dataclass(frozen=True)
class ReviewStatus:
    stage: Literal[
        "teaching", "certifying", "skipped", "by hand", "disproved", "accepted", "spent", "too few"
    ]
    labels: Sequence[bool] = ()
    """The labels that were given in this stage."""
    to_ask: Iterable[int] = ()
    """The candidates to ask about first, if they still wait."""
    round: int | None = None
    offer: Offer | None = None
    goal: Goal | None = None
    """What is being asked for or, while teaching, what seems in reach."""
    given_up: Goal | None = None
    """The nearest goal, where it is not worth its work."""
    skipped: int = 0
    """How many of the sample were skipped, and count as false."""
    advice: Advice | None = None


class _Evidence(NamedTuple):
    labels: Labels
    skipped: Set[int]
    left_out: Set[int]

    @property
    def held(self) -> Set[int]:
        return self.skipped | self.left_out


class _Pool:
    """The candidates with a confidence, likeliest first."""

    def __init__(self, store: RoundStore, rng: random.Random) -> None:
        self.rows = {row["id"]: row for row in store.verified()}
        self.fresh = [number for number, row in self.rows.items() if row["round"] is None]
        self.shuffled = rng.sample(self.fresh, len(self.fresh))
        self._features = np.zeros((max(self.rows, default=0) + 1, 2))
        confidences = [row["confidence"] for row in self.rows.values()]
        self._features[list(self.rows)] = planning.features_of(confidences)
        self._of_round: dict[int, np.ndarray] = {}

    def features(self, candidates: Sequence[int]) -> np.ndarray:
        return self._features[np.array(candidates, int)]

    def features_in(self, number: int, round_: Round) -> np.ndarray:
        if number not in self._of_round:
            self._of_round[number] = self.features(round_.ranked)
        return self._of_round[number]

    def labelled(self, labels: Labels, *rounds: int | None) -> dict[int, bool]:
        """Return the labels of the candidates in these rounds. None stands for those in none."""
        return {
            number: true
            for number, true in labels.items()
            if number in self.rows and self.rows[number]["round"] in rounds
        }

    def belief(self, labels: Labels) -> np.ndarray:
        return planning.belief_after(self.features(list(labels)), list(labels.values()))

    def reranked(self, waiting: Sequence[int], taught: Labels) -> list[int]:
        """Return the waiting candidates, likeliest first by what the labelled ones have taught."""
        rows = [self.rows[number] for number in (*waiting, *taught)]
        labels = {triple_of(self.rows[number]): true for number, true in taught.items()}
        learned = relearned(list(map(triple_of, rows)), [row["confidence"] for row in rows], labels)
        order = np.argsort(-np.array(learned[: len(waiting)]), kind="stable")
        return [waiting[place] for place in order]


class BulkReview:
    def __init__(self, store: RoundStore, precision: float, rng: random.Random | None = None):
        self.precision = precision
        self.fewest = planning.fewest_candidates(precision)
        self._store, self._rng, self._lock = store, rng or random.SystemRandom(), Lock()
        self._lower = [lower for lower in _LOWER_PRECISIONS if lower < precision]
        # The argument is only a key, which changes with the candidates and the rounds.
        self._pool = lru_cache(1)(lambda _: _Pool(store, self._rng))

    def status(self) -> ReviewStatus:
        """Return the review's status, and start a round when it is time for one."""
        with self._lock:
            while not (status := self._status()):
                pass
            return status

    def accept(self, request: str, tab: str, round_: int, size: int, unread: int) -> None:
        """Accept an offer, unless it has changed so that it holds candidates not shown in it."""

        def is_on_offer() -> bool:
            found = self._store.rounds().get(round_)
            if not found or self._store.is_disproved(round_):
                return False
            seen = self._evidence()
            offer = found.offer(seen.labels, self.precision, seen.held)
            return offer is not None and offer.size == size and offer.unread <= unread

        self._store.accept_in_bulk(request, tab, round_, size, self.precision, is_on_offer)

    def _evidence(self) -> _Evidence:
        return _Evidence(self._store.candidate_labels(), *self._store.held())

    def _status(self) -> ReviewStatus | None:
        """Return the status, or None after adding or dropping a round."""
        newest, rounds, seen = self._store.newest(), self._store.rounds(), self._evidence()
        pool, taken = self._pool((newest, *rounds)), seen.labels.keys() | seen.held
        waiting = [number for number in pool.fresh if number not in taken]
        for number, round_ in rounds.items():
            is_outdated = self._is_outdated(number, round_, seen, has_more=bool(waiting))
            if is_outdated and self._store.drop_if_unseen(number):
                return None
        accepted = {bulk["round"] for bulk in self._store.bulks() if bulk["count"]}
        statuses = [
            self._in_round(number, round_, pool, seen)
            for number, round_ in rounds.items()
            if number not in accepted
        ]
        if going := [status for status in statuses if status.offer or status.goal]:
            return min(going, key=lambda status: (not status.offer, status.stage == "skipped"))
        risk = planning.next_risk(sum(sum(round_.risks.values()) for round_ in rounds.values()))
        if len(waiting) >= self.fewest:
            if not risk:
                return ReviewStatus("spent")
            return self._before_round(pool, waiting, seen, risk, after=newest[0])
        advised = max(reversed(statuses), key=lambda status: bool(status.advice), default=None)
        return advised or ReviewStatus("accepted" if accepted else "too few")

    def _is_outdated(self, number: int, round_: Round, seen: _Evidence, has_more: bool) -> bool:
        """Return whether a round without labels was planned for other candidates or precision."""
        if any(candidate in round_.places for candidate in (*seen.labels, *seen.skipped)):
            return False
        has_fewer = any(candidate in round_.places for candidate in seen.left_out)
        return has_more or has_fewer or self._store.planned_for(number) != self.precision

    def _before_round(
        self, pool: _Pool, waiting: list[int], seen: _Evidence, risk: float, after: int | None
    ) -> ReviewStatus | None:
        taught, features = pool.labelled(seen.labels, None), pool.features(waiting)
        belief, given = pool.belief(taught), list(taught.values())
        goal = planning.forecast(features, belief, self.precision, risk)
        likely = goal if goal and goal.chance >= _LIKELY else None
        wanted = planning.to_teach(belief, given, len(waiting), self.precision, bool(likely))
        needs_none = not given and likely and 2 * likely.size >= len(waiting)
        teaching = len(given) < wanted and not needs_none
        if goal and goal.chance >= _WORTH_THE_RISK and not teaching:
            ranked = pool.reranked(waiting, taught)
            plan = ranked, pool.features(ranked), belief, self.precision, risk, self._rng
            self._store.add_round(planning.new_round(*plan), self.precision, after)
            return None
        status = ReviewStatus("by hand", given)
        if teaching:
            left = set(waiting)
            status = ReviewStatus("teaching", given, (one for one in pool.shuffled if one in left))
        if likely:
            return replace(status, goal=likely)
        for lower in self._lower:
            goal = planning.forecast(features, belief, lower, risk)
            if goal and goal.chance >= _NEARLY_SURE:
                return replace(status, advice=Advice(lower, goal.likely_unread, is_forecast=True))
        return status

    def _in_round(self, number: int, round_: Round, pool: _Pool, seen: _Evidence) -> ReviewStatus:
        labels, features = seen.labels, pool.features_in(number, round_)
        if self._store.is_disproved(number):
            return ReviewStatus("disproved", round=number)
        offer = round_.offer(labels, self.precision, seen.held)
        belief = pool.belief(pool.labelled(labels, None, number))

        def best_goal(held: Set[int]) -> Goal | None:
            found = planning.goals(round_, features, belief, labels, held, self.precision, offer)
            return found[0] if found else None

        status = ReviewStatus("by hand", round=number, offer=offer)
        if (goal := best_goal(seen.held)) and goal.worth:
            status = replace(status, stage="certifying", goal=goal)
        elif seen.skipped and (if_decided := best_goal(seen.left_out)) and if_decided.worth:
            status = replace(status, stage="skipped", goal=if_decided)
        elif not offer:
            status = replace(status, given_up=goal, advice=self._advice(round_, seen))

        part = offer or status.goal or goal
        sample = round_.sample(part.size if part else max(round_.risks))
        drawn = planning.drawn_so_far(sample, {**dict.fromkeys(seen.held, False), **labels})
        start = sample[: len(drawn) + 3]
        # With nothing left to show, a person's time is best spent on what the offer leaves out.
        rest = round_.ranked[offer.size :] if offer else ()
        order = round_.sample(status.goal.size) if status.goal else rest
        return replace(
            status,
            labels=[labels[one] for one in start if one in labels],
            skipped=sum(one in seen.skipped for one in start),
            to_ask=(one for one in order if one not in labels and one not in seen.left_out),
        )

    def _advice(self, round_: Round, seen: _Evidence) -> Advice | None:
        """Return the highest lower precision at which the sample gives an offer as it stands."""
        for lower in self._lower:
            if offer := round_.offer(seen.labels, lower, seen.held):
                return Advice(lower, offer.unread, is_forecast=False)
        return None
