"""Case sources: training and prediction ask one for each query's cases, and never know which."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ckbc.config.settings import CaseSettings
from ckbc.kb.triples import Query, Triple
from ckbc.retrieval.cases import Case, CasesByQuery, pool_of


class CaseSource(Protocol):
    def cases(self, query: Query, draw: str = "") -> Sequence[Case]:
        """Return the query's cases, nearest first.

        Random draws depend on the query and `draw` alone. Training names the epoch and the example
        there, so that it draws anew each epoch and a resumed run draws the same.
        """


class NoCases:
    def cases(self, query: Query, draw: str = "") -> Sequence[Case]:
        return ()


@dataclass(frozen=True)
class StoredCases:
    by_query: CasesByQuery

    def cases(self, query: Query, draw: str = "") -> Sequence[Case]:
        return self.by_query[query]


class RandomCases:
    """Distinct cases drawn uniformly, none with the query's subject."""

    def __init__(self, case_base: Iterable[Triple], settings: CaseSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self._pools: dict[str, list[Triple]] = defaultdict(list)
        self._cases_per_subject: Counter[tuple[str, str]] = Counter()
        for triple in sorted(set(case_base)):
            name = pool_of(triple.relation, settings.scope)
            self._pools[name].append(triple)
            self._cases_per_subject[triple.subject, name] += 1

    def cases(self, query: Query, draw: str = "") -> Sequence[Case]:
        name = pool_of(query.relation, self._settings.scope)
        pool = self._pools[name]
        count = min(self._settings.count, len(pool) - self._cases_per_subject[query.subject, name])
        rng = query_random(query, self._seed, f"cases {draw}")
        drawn: dict[Triple, None] = {}
        while len(drawn) < count:
            triple = pool[int(rng.random() * len(pool))]
            if triple.subject != query.subject:
                drawn[triple] = None
        return [Case(*triple, None) for triple in drawn]


@dataclass(frozen=True)
class MaskedCases:
    """Withholds another source's cases with some probability."""

    source: CaseSource
    probability: float
    seed: int

    def cases(self, query: Query, draw: str = "") -> Sequence[Case]:
        if query_random(query, self.seed, f"mask {draw}").random() < self.probability:
            return ()
        return self.source.cases(query, draw)


def case_source(
    settings: CaseSettings,
    case_base: Iterable[Triple],
    retrieved: CasesByQuery,
    seed: int,
) -> CaseSource:
    """Return the case source that the settings describe, before any masking."""
    if settings.count == 0:
        return NoCases()
    if settings.source == "random":
        return RandomCases(case_base, settings, seed)
    return StoredCases(retrieved)


def query_seed(query: Query, seed: int, purpose: str) -> str:
    """Return a seed for this query alone, so that its batch and file position change nothing."""
    return f"{seed}\t{purpose}\t{query.subject}\t{query.relation}"


def query_random(query: Query, seed: int, purpose: str) -> random.Random:
    return random.Random(query_seed(query, seed, purpose))
