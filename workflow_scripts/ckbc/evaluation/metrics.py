"""Metrics of generated objects. docs/method.md defines each."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean

from sacrebleu.metrics import BLEU, CHRF

from ckbc.evaluation.bleu import bleu2
from ckbc.kb.triples import Query, Triple


def likelihood(nats: float, tokens: int, objects: int) -> dict[str, float]:
    """Perplexity depends on the tokenizer; the loss per object compares across models."""
    return {"perplexity": math.exp(nats / tokens), "nats_per_object": nats / objects}


def novelty(generated: Sequence[Triple], train: Iterable[Triple] | None) -> dict[str, float]:
    """Shares of the generations in per cent. Without a training set, only `unique_objects`."""
    counts = {}
    if train is not None:
        known_triples = set(train)
        known_objects = {triple.object for triple in known_triples}
        counts["novel_triples"] = sum(triple not in known_triples for triple in generated)
        counts["novel_objects"] = sum(triple.object not in known_objects for triple in generated)
    counts["unique_objects"] = len({triple.object for triple in generated})
    return {name: 100 * count / len(generated) for name, count in counts.items()}


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    signatures: dict[str, str]
    """sacreBLEU's, for its two metrics."""
    bleu2_by_query: dict[Query, float]


def evaluate(
    generations: Mapping[Query, str],
    references: Mapping[Query, Sequence[str]],
    train: Iterable[Triple] | None = None,
) -> Evaluation:
    """Score one generation for each query of the references; a missing one scores 0."""
    texts = [generations.get(query, "") for query in references]
    by_query = dict(zip(references, map(bleu2, texts, references.values()), strict=True))
    metrics = {"bleu2": fmean(by_query.values())}
    signatures = {}
    # sacreBLEU wants all first references, then all second ones, with None where there is none.
    streams = [list(stream) for stream in zip_longest(*references.values())]
    for name, metric in (("corpus_bleu", BLEU()), ("chrf", CHRF())):
        metrics[name] = metric.corpus_score(texts, streams).score
        signatures[name] = str(metric.get_signature())
    generated = [Triple(*query, generations[query]) for query in references if query in generations]
    if generated:
        metrics |= novelty(generated, train)
    return Evaluation(metrics | {"queries": len(references)}, signatures, by_query)
