"""False triples, made by corrupting true ones."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ckbc.config.settings import Corruption
from ckbc.kb.triples import Triple

# With their ends swapped, these stay true.
SYMMETRIC = {
    "Antonym",
    "DistinctFrom",
    "EtymologicallyRelatedTo",
    "LocatedNear",
    "RelatedTo",
    "SimilarTo",
    "Synonym",
}
_TRIES = 20


class Corrupter:
    """Takes the wrong parts from `pool`, and never returns a triple of `known`."""

    def __init__(self, pool: Sequence[Triple], known: Iterable[Triple]) -> None:
        self._pool, self._known = pool, {*pool, *known}
        self._by_relation: dict[str, list[Triple]] = defaultdict(list)
        for triple in pool:
            self._by_relation[triple.relation].append(triple)

    def any_kind(
        self, triple: Triple, weights: Mapping[Corruption, float], rng: random.Random
    ) -> Triple | None:
        """Return a corruption of a kind drawn by weight, or None if no draw gives one."""
        kinds = sorted(weights)
        for kind in rng.choices(kinds, [weights[kind] for kind in kinds], k=_TRIES):
            if false := self.of_kind(triple, kind, rng):
                return false
        return None

    def of_kind(self, triple: Triple, kind: Corruption, rng: random.Random) -> Triple | None:
        """Return a corruption of the given kind, or None if that kind gives no false triple."""
        if kind == "swapped" and triple.relation in SYMMETRIC:
            return None
        subject, relation, object_ = triple
        alike = self._by_relation[relation] if kind == "object_of_the_relation" else None
        for _ in range(_TRIES):
            other = rng.choice(alike or self._pool)
            false = {
                "random_subject": Triple(other.subject, relation, object_),
                "random_object": Triple(subject, relation, other.object),
                "object_of_the_relation": Triple(subject, relation, other.object),
                "other_relation": Triple(subject, other.relation, object_),
                "swapped": Triple(object_, relation, subject),
                "repeated": Triple(subject, relation, subject),
                "run_on": Triple(subject, relation, f"{object_} {other.subject} {other.object}"),
            }[kind]
            if false != triple and false not in self._known:
                return false
        return None
