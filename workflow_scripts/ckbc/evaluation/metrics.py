"""Metrics of answers, runs and harvests. docs/method.md and docs/harvest-method.md define each."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa
from sacrebleu.metrics import BLEU, CHRF

from ckbc.evaluation.bleu import bleu2
from ckbc.kb.folding import folded
from ckbc.kb.triples import Query, Triple, to_triples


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


class RunScores(NamedTuple):
    queries: pa.Table
    metrics: dict[str, float]
    signatures: dict[str, str]


def score_run(
    predictions: pa.Table,
    references: Mapping[Query, Sequence[str]],
    full_train: Sequence[Triple],
    shown: Sequence[Triple],
) -> RunScores:
    """`shown` is all that the run was trained on, or could take cases from."""
    generated = to_triples(predictions)
    evaluation = evaluate({one.query: one.object for one in generated}, references, full_train)
    known, subjects = set(full_train), {triple.subject for triple in shown}
    cases = predictions["cases"].to_pylist()
    columns = {
        "references": [references[one.query] for one in generated],
        "bleu2": [evaluation.bleu2_by_query[one.query] for one in generated],
        "novel": [one not in known for one in generated],
        "seen": [one.subject in subjects for one in generated],
        "copied": [
            any(case["object"] == one.object for case in own)
            for one, own in zip(generated, cases, strict=True)
        ],
    }
    for name, values in columns.items():
        predictions = predictions.append_column(name, pa.array(values))
    rows = predictions.drop_columns("cases").to_pylist()
    metrics = _likelihood(rows) | evaluation.metrics
    if any(cases):
        metrics["copied"] = 100 * fmean(row["copied"] for row in rows)
    for group, seen in (("seen", True), ("unseen", False)):
        own = [row for row in rows if row["seen"] == seen]
        metrics[f"queries_{group}"] = len(own)
        if own:
            metrics[f"bleu2_{group}"] = fmean(row["bleu2"] for row in own)
            if scored := _likelihood(own):
                metrics[f"perplexity_{group}"] = scored["perplexity"]
    return RunScores(predictions, metrics, evaluation.signatures)


def _likelihood(rows: Sequence[dict[str, Any]]) -> dict[str, float]:
    if "reference_nats" not in rows[0]:  # A control gives no probabilities.
        return {}
    nats, tokens = (sum(row[f"reference_{unit}"] for row in rows) for unit in ("nats", "tokens"))
    return likelihood(nats, tokens, sum(len(row["references"]) for row in rows))


def harvest_metrics(
    kept: Sequence[Triple],
    accepted: Collection[Triple],
    queries: Collection[Query],
    train: Iterable[Triple],
    held_out: Iterable[Triple],
) -> dict[str, float]:
    """Shares are in per cent. One of nothing is left out."""
    known, found = set(train), set(kept)
    known_folded = set(map(folded, known))
    wanted = {triple for triple in held_out if triple.query in queries} - known
    shares = {
        "accuracy": [triple in accepted for triple in found],
        "accuracy_novel": [triple in accepted for triple in found - known],
        "novel_triples": [triple not in known for triple in found],
        "novel_triples_folded": [folded(triple) not in known_folded for triple in found],
        "recall": [triple in found for triple in wanted],
    }
    metrics = {name: 100 * fmean(flags) for name, flags in shares.items() if flags}
    if found:
        metrics["words_per_object"] = fmean(len(triple.object.split()) for triple in found)
    return metrics | {"quantity": len(found), "queries": len(queries), "held_out": len(wanted)}
