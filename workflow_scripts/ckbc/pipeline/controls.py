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
    """Propose for each query its nearest case's object, or an empty one if it has no case."""
    objects = {
        query: [(cases[0].object if cases else "", None, False)] for query, cases in shown.items()
    }
    return candidate_table(objects, shown)


def propose_constants(shown: CasesByQuery, constants: Mapping[str, str]) -> pa.Table:
    """Propose for each query its relation's constant."""
    objects = {query: [(constants.get(query.relation, ""), None, False)] for query in shown}
    return candidate_table(objects, shown)


def best_constants(dev: Iterable[Triple], fallback: Iterable[Triple]) -> dict[str, str]:
    """Return for each relation the object or opening with the best BLEU-2 over all its queries.

    `fallback` stands in for the relations that `dev` lacks.
    """
    references = _by_relation(fallback) | _by_relation(dev)
    return {
        relation: max(
            _common_texts(object_lists),
            key=lambda text: sum(bleu2(text, objects) for objects in object_lists),
        )
        for relation, object_lists in references.items()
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
            split = (text.split() for text in objects)
            counts.update(
                sorted({" ".join(words[:length]) for words in split if len(words) >= (length or 1)})
            )
        texts.update(text for text, _ in counts.most_common(_TRIED_OF_EACH))
    return sorted(texts)
