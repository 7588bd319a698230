"""Metrics of answers, runs and harvests. docs/method.md and docs/harvest-method.md define each."""

import logging
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
from sacrebleu.metrics import BLEU, CHRF

from ckbc.evaluation.bleu import bleu2
from ckbc.kb.folding import folded
from ckbc.kb.triples import Query, Triple, to_triples

log = logging.getLogger(__name__)

# Thai and Lao, Tibetan and Burmese, Khmer, kana, and Chinese characters.
UNSPACED_SCRIPT = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}")

Texts = TypeVar("Texts", Query, Triple)


def composed(row: Texts) -> Texts:
    """A query or triple with each accent joined to its letter, since files store them both ways."""
    return type(row)(*map(_composed_text, row))


def _composed_text(text: str) -> str:
    return unicodedata.normalize("NFC", text)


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
    """Score one generation for each query of the references; a missing one scores 0.

    Texts that differ only in how their accents are stored count as the same.
    """
    answers = {composed(query): text for query, text in generations.items()}
    corpus_scores = {"corpus_bleu": _CorpusScore(BLEU()), "chrf": _CorpusScore(CHRF())}
    by_query = {}
    generated = []
    unspaced = exact = 0
    for query, objects in references.items():
        answer = generations.get(query, answers.get(composed(query)))
        if answer is not None:
            generated.append(composed(Triple(*query, answer)))
        text, wanted = _composed_text(answer or ""), list(map(_composed_text, objects))
        by_query[query] = bleu2(text, wanted)
        exact += text in wanted
        for corpus_score in corpus_scores.values():
            corpus_score.add(text, wanted)
        if any(map(UNSPACED_SCRIPT.search, wanted)) and not any(" " in one for one in wanted):
            unspaced += 1
    if 10 * unspaced > len(references):
        log.warning(
            f"The references of {unspaced:,} of {len(references):,} queries are in a script that "
            "is written without spaces. BLEU counts words between spaces, so it takes each for one "
            "word; chrF does not. Go by chrf, or put spaces between the words in both files."
        )
    metrics = {"bleu2": fmean(by_query.values()), "exact": 100 * exact / len(references)}
    signatures = {}
    for name, corpus_score in corpus_scores.items():
        metrics[name], signatures[name] = corpus_score.value_and_signature()
    if generated:
        metrics |= novelty(generated, None if train is None else map(composed, train))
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


class _CorpusScore:
    """sacreBLEU's `corpus_score`, added up one query at a time.

    That method holds the n-grams of all references at once, and wants every query's list padded to
    the longest. chrF's counts have no public name, so this calls the two steps that it is made of.
    """

    def __init__(self, metric: BLEU | CHRF) -> None:
        self._metric = metric
        self._totals: list[int] = []
        self._reference_counts: set[int] = set()

    def add(self, text: str, references: Sequence[str]) -> None:
        [counts] = self._metric._extract_corpus_statistics([text], [[one] for one in references])
        self._totals = list(map(sum, zip_longest(self._totals, counts, fillvalue=0)))
        self._reference_counts.add(len(references))

    def value_and_signature(self) -> tuple[float, str]:
        if len(self._reference_counts) > 1:
            self._metric.num_refs = -1  # The signature's "nrefs:var".
        score = self._metric._compute_score_from_stats(self._totals).score
        return score, str(self._metric.get_signature())
