"""Proposing without a model. A score that these controls reach says nothing about one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from ckbc.evaluation.bleu import bleu2
from ckbc.kb.triples import Triple, objects_by_query
from ckbc.pipeline.candidates import candidate_table
from ckbc.retrieval.cases import CasesByQuery

# The texts tried for a relation are its commonest of each of these lengths, and whole objects.
_OPENING_WORDS = (1, 2, 3, None)
_TRIED_OF_EACH = 15


def propose_nearest(shown: CasesByQuery) -> pa.Table:
    """Each query's candidate is its nearest case's object, or empty if it has no case."""
    objects = {query: [(own[0].object if own else "", None, False)] for query, own in shown.items()}
    return candidate_table(objects, shown)


def propose_constants(shown: CasesByQuery, constants: Mapping[str, str]) -> pa.Table:
    """Each query's candidate is its relation's constant."""
    objects = {query: [(constants.get(query.relation, ""), None, False)] for query in shown}
    return candidate_table(objects, shown)


def best_constants(dev: Iterable[Triple], fallback: Iterable[Triple]) -> dict[str, str]:
    """For each relation, the object or opening with the best BLEU-2 as the answer to every query.

    `fallback` stands in for the relations that `dev` lacks.
    """
    references = _by_relation(fallback) | _by_relation(dev)
    return {
        relation: max(_common_texts(own), key=lambda text: sum(bleu2(text, one) for one in own))
        for relation, own in references.items()
    }


def _by_relation(triples: Iterable[Triple]) -> dict[str, list[list[str]]]:
    references = defaultdict(list)
    for query, objects in objects_by_query(triples).items():
        references[query.relation].append(objects)
    return references


def _common_texts(references: Sequence[Sequence[str]]) -> list[str]:
    texts: set[str] = set()
    for length in _OPENING_WORDS:
        counts: Counter[str] = Counter()
        for objects in references:
            words = (text.split() for text in objects)
            counts.update(
                sorted({" ".join(own[:length]) for own in words if len(own) >= (length or 1)})
            )
        texts.update(text for text, _ in counts.most_common(_TRIED_OF_EACH))
    return sorted(texts)
