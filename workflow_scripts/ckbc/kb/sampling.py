"""Seeded samples and splits. Each keeps the triples in their original order."""

import random
from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from ckbc.errors import CkbcError
from ckbc.kb.triples import Triple, distinct_queries

HUB_FACTOR = 10
"""Up to this many times the median subject's triples, a subject is of ordinary size."""


def shuffled(count: int, seed: int | str) -> list[int]:
    """Return a permutation made from `random()` alone, which is the same in every Python."""
    generator = random.Random(seed)
    keys = [generator.random() for _ in range(count)]
    return sorted(range(count), key=keys.__getitem__)


def sample_per_relation(triples: Sequence[Triple], count: int, seed: int) -> list[Triple]:
    """Draw up to `count` triples per relation, topped up uniformly to that many on average."""
    taken: Counter[str] = Counter()
    chosen = set()
    for row in shuffled(len(triples), seed):
        if taken[triples[row].relation] < count:
            taken[triples[row].relation] += 1
            chosen.add(row)
    # A new order: what the first one left over starts with the largest relations.
    rest = [row for row in shuffled(len(triples), f"{seed} top-up") if row not in chosen]
    chosen.update(rest[: count * len(taken) - len(chosen)])
    return [triples[row] for row in sorted(chosen)]


def sample_uniformly(triples: Sequence[Triple], count: int, seed: int) -> list[Triple]:
    return [triples[row] for row in sorted(shuffled(len(triples), seed)[:count])]


def sample_queries(triples: Sequence[Triple], count: int, seed: int) -> list[Triple]:
    """Draw `count` queries, and return all their triples."""
    queries = distinct_queries(triples)
    chosen = {queries[row] for row in shuffled(len(queries), seed)[:count]}
    return [triple for triple in triples if triple.query in chosen]


def hold_out_subjects(
    triples: Sequence[Triple], share: float, seed: int, most_triples: int | None = None
) -> tuple[list[Triple], list[Triple]]:
    """Split into (kept, held out), with about `share` of the triples held out by subject.

    No relation loses its last kept triple, so the model is asked nothing that it never saw. A hub,
    a subject so large that it would swamp the split, is kept, and the share is of the others.
    """
    relations_of: dict[str, Counter[str]] = {}
    for triple in triples:
        relations_of.setdefault(triple.subject, Counter())[triple.relation] += 1
    kept = Counter(triple.relation for triple in triples)
    sizes = Counter(triple.subject for triple in triples)
    hubs, wanted = _without_hubs(sizes, share, most_triples or len(triples))
    subjects = sorted(relations_of)
    order = [subjects[row] for row in shuffled(len(subjects), seed)]
    # Hubs come last, smallest first: one is held out only where no other subject can be.
    order.sort(key=lambda subject: sizes[subject] if subject in hubs else 0)
    held_out: set[str] = set()
    for subject in order:
        if held_out and (subject in hubs or len(triples) - kept.total() >= wanted):
            break
        relations = relations_of[subject]
        if all(kept[relation] > count for relation, count in relations.items()):
            held_out.add(subject)
            kept.subtract(relations)
    if not held_out:
        raise CkbcError(
            f"With {len(triples)} triples about {len(subjects)} subjects, no subject can be held "
            "out without losing a relation. Add triples, so that relations have several subjects."
        )
    return (
        [triple for triple in triples if triple.subject not in held_out],
        [triple for triple in triples if triple.subject in held_out],
    )


def _without_hubs(sizes: Counter[str], share: float, most_triples: int) -> tuple[set[str], float]:
    """Return the hubs, and how many of the other subjects' triples to hold out.

    A hub has more triples than are to be held out, and is large for this knowledge base: far above
    the median, or most of the whole.
    """
    others = sizes.total()
    ordinary = max(HUB_FACTOR, min(HUB_FACTOR * median_low(sizes.values() or [0]), others / 2))
    hubs = set()
    for subject, size in sizes.most_common():
        if size <= max(ordinary, min(share * others, most_triples)):
            break
        hubs.add(subject)
        others -= size
    return hubs, min(share * others, most_triples)
