"""What a knowledge base's triples show of its shape: its relations' kinds, and its gaps."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from ckbc.kb.triples import Query, Triple, objects_by_query

_MANY_FROM = 0.1
"""The share of a relation's subjects that have several objects."""
_MOST_CLOSED_VALUES = 25
_CLOSED_UP_TO = 0.1
"""The share of its triples whose object occurs once: the chance that the next is a new one."""
_GAP_FROM = 0.5
_COMMON_FROM = 0.2


@dataclass(frozen=True)
class RelationKind:
    many: bool
    """A subject can have several objects."""
    closed: bool
    """Its objects come from a small vocabulary."""
    objects: Counter[str]


def relation_kinds(
    triples: Iterable[Triple], others: Iterable[str] = ()
) -> dict[str, RelationKind]:
    """Return each relation's kind, in order of first appearance.

    `others` are relations with no triple yet. They get a single object and an open vocabulary.
    """
    lists = defaultdict(list)
    for query, objects in objects_by_query(dict.fromkeys(triples)).items():
        lists[query.relation].append(objects)
    kinds = {}
    for relation, object_lists in lists.items():
        counts = Counter(object_ for objects in object_lists for object_ in objects)
        several = sum(len(objects) > 1 for objects in object_lists)
        once = sum(count == 1 for count in counts.values())
        closed = len(counts) <= _MOST_CLOSED_VALUES and once <= _CLOSED_UP_TO * counts.total()
        kinds[relation] = RelationKind(several >= _MANY_FROM * len(object_lists), closed, counts)
    return kinds | {
        name: RelationKind(False, False, Counter()) for name in others if name not in kinds
    }


def likely_gaps(triples: Collection[Triple]) -> list[Query]:
    """Return a query for each relation that a subject lacks, though most like it have it.

    A subject's traits are its relations, and its (relation, object) pairs. Each trait votes with
    the share of its other subjects that have the relation. A rare trait, which says more of what
    kind of thing the subject is, has more weight.
    """
    relations = {name: at for at, name in enumerate(dict.fromkeys(t.relation for t in triples))}
    traits: dict[str, dict[tuple[str, str], None]] = defaultdict(dict)
    for subject, relation, object_ in triples:
        traits[subject] |= {(relation, ""): None, (relation, object_): None}
    holders = Counter(trait for subject_traits in traits.values() for trait in subject_traits)
    has = {
        subject: [relations[relation] for relation, object_ in subject_traits if not object_]
        for subject, subject_traits in traits.items()
    }
    having = {trait: np.zeros(len(relations)) for trait, count in holders.items() if count > 1}
    for subject, subject_traits in traits.items():
        for trait in filter(having.__contains__, subject_traits):
            having[trait][has[subject]] += 1

    gaps, names = [], list(relations)
    for subject, subject_traits in traits.items():
        votes, weights = np.zeros(len(names)), 0.0
        for trait in filter(having.__contains__, subject_traits):
            others = holders[trait] - 1
            weight = others / (others + 2) * math.log(1 + len(traits) / others)
            votes, weights = votes + weight * having[trait] / others, weights + weight
        votes[has[subject]] = 0
        gaps += [Query(subject, names[at]) for at in np.flatnonzero(votes > _GAP_FROM * weights)]
    return gaps


def common_relations(triples: Iterable[Triple]) -> list[str]:
    """Return the relations to ask of a new subject: those a fifth of subjects have, else all."""
    queries = list(objects_by_query(triples))
    least = _COMMON_FROM * len({query.subject for query in queries})
    counts = Counter(query.relation for query in queries)
    return [relation for relation, count in counts.items() if count >= least] or list(counts)
