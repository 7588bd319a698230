"""Holding subjects out of a fit, and scoring the model on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ckbc.bleu import bleu2
from ckbc.experiments.schema import Fit
from ckbc.kb.sampling import hold_out_subjects
from ckbc.kb.triples import Query, Triple, objects_by_query
from ckbc.retrieval.cases import Case


class HeldOut(NamedTuple):
    """Three parts with no subject in common."""

    train: list[Triple]
    dev: list[Triple]
    scored: list[Triple]


def hold_out(triples: Sequence[Triple], fit: Fit) -> HeldOut:
    distinct = list(dict.fromkeys(triples))
    rest, scored = hold_out_subjects(distinct, fit.scored_share, fit.seed, fit.most_held_out)
    train, dev = hold_out_subjects(rest, fit.dev_share, fit.seed, fit.most_held_out)
    return HeldOut(train, dev, scored)


def scores_by_relation(
    split: HeldOut, generations: Mapping[Query, str], nearest: Mapping[Query, Sequence[Case]]
) -> list[dict[str, Any]]:
    """A row for each relation, then one for all, whose `relation` is None.

    Beside the model's scores stand those of copying the nearest case's object.
    """
    scores = {}
    for query, references in objects_by_query(split.scored).items():
        copied = nearest[query][0].object if nearest[query] else ""
        scores[query] = {
            "bleu2": bleu2(generations[query], references),
            "copy_bleu2": bleu2(copied, references),
            "exact": 100.0 * (generations[query] in references),
            "copy_exact": 100.0 * (copied in references),
        }
    trained: Counter[str | None] = Counter(triple.relation for triple in split.train)
    rows = []
    for relation in [*sorted(filter(None, trained)), None]:
        own = [score for query, score in scores.items() if relation in (None, query.relation)]
        means = {
            name: fmean(score[name] for score in own) if own else None
            for name in next(iter(scores.values()))
        }
        count = trained[relation] or trained.total()
        rows.append({"relation": relation, "trained_on": count, "queries": len(own), **means})
    return rows
