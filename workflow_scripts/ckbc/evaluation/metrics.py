"""Metrics of answers, runs and harvests. The pages in docs/methods define each."""

import logging
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ckbc.errors import CkbcError
from ckbc.evaluation.intervals import Interval, interval_around, new_rng, resampled
from ckbc.evaluation.measures import MeanOf, Measure, Sacre, measures_for
from ckbc.kb.english import folded
from ckbc.kb.text import composed
from ckbc.kb.triples import Query, Triple, to_triples
from ckbc.own_code import load_callable

log = logging.getLogger(__name__)

# Thai and Lao, Tibetan and Burmese, Khmer, kana, and Chinese characters.
UNSPACED_SCRIPT = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}")

Texts = TypeVar("Texts", Query, Triple)


def composed_row(row: Texts) -> Texts:
    """Join each accent in a query or triple to its letter, since files store them both ways."""
    return type(row)(*map(composed, row))


def likelihood(nats: float, tokens: int, objects: int) -> dict[str, float]:
    """Return the perplexity, which depends on the tokenizer, and nats per object, which do not."""
    return {"perplexity": math.exp(nats / tokens), "nats_per_object": nats / objects}


class Evaluation:
    """One system's generations, scored against each query of the references.

    A query without a generation scores 0, and one with several has their mean. Texts that differ
    only in how their accents are stored count as the same.
    """

    def __init__(
        self,
        generations: Mapping[Query, Sequence[str]],
        references: Mapping[Query, Sequence[str]],
        train: Iterable[Triple] | None = None,
        all_metrics: bool = False,
    ) -> None:
        answers = {composed_row(query): texts for query, texts in generations.items()}
        wanted = [list(map(composed, texts)) for texts in references.values()]
        known = None if train is None else map(composed_row, train)
        self.queries = list(references)
        self.generations = [
            list(map(composed, generations.get(query) or answers.get(composed_row(query), ())))
            for query in references
        ]
        self._measures = measures_for(wanted, known, all_metrics)
        self._counts = [self._counted(measure, wanted) for measure in self._measures]
        _warn_of_unspaced_scripts(wanted)

    def metrics(self, rows: Sequence[int] | None = None) -> dict[str, float]:
        """Return the metrics of all queries, or of those at these places in `queries`."""
        rows = range(len(self.queries)) if rows is None else rows
        metrics = self.metrics_from([counts[rows].sum(0) for counts in self._counts])
        if texts := [text for row in rows for text in self.generations[row]]:
            metrics["unique_objects"] = 100 * len(set(texts)) / len(texts)
        return metrics | {"queries": len(rows)}

    def metrics_from(self, totals: Iterable[np.ndarray]) -> dict[str, float]:
        """Compute the metrics from each measure's summed counts."""
        pairs = zip(self._measures, totals, strict=True)
        return {k: v for measure, sums in pairs for k, v in measure.metrics(sums.tolist()).items()}

    def counts_by_subject(self, rows: Sequence[int]) -> list[np.ndarray]:
        """Return each measure's counts as (subjects, counts), with the subjects in sorted order."""
        names, subjects = np.unique(
            [self.queries[row].subject for row in rows], return_inverse=True
        )
        summed = [np.zeros((len(names), counts.shape[1])) for counts in self._counts]
        for totals, counts in zip(summed, self._counts, strict=True):
            np.add.at(totals, subjects, counts[rows])
        return summed

    def by_query(self) -> dict[str, list[float]]:
        """Return each query's value of the metrics that mean something for one query."""
        pairs = zip(self._measures, self._counts, strict=True)
        return {
            measure.name: counts[:, 0].tolist()
            for measure, counts in pairs
            if isinstance(measure, MeanOf)
        }

    def signatures(self) -> dict[str, str]:
        return {
            measure.name: measure.signature()
            for measure in self._measures
            if isinstance(measure, Sacre)
        }

    def _counted(self, measure: Measure, wanted: Sequence[Sequence[str]]) -> np.ndarray:
        """Return the measure's counts as (queries, counts), averaged over a query's generations."""

        def mean(query: Query, texts: Sequence[str | None], objects: Sequence[str]) -> np.ndarray:
            counts = [
                measure.counts(composed_row(query), text, objects) for text in texts or [None]
            ]
            return np.mean(counts, axis=0)

        return np.array(list(map(mean, self.queries, self.generations, wanted)))


def differences(
    first: Evaluation, second: Evaluation, rows: Sequence[int] | None = None
) -> dict[str, Interval]:
    """Return first minus second with its interval, for each metric that is a sum over queries."""
    rows = range(len(first.queries)) if rows is None else rows
    sides = [(side, side.counts_by_subject(rows)) for side in (first, second)]

    def gaps(weights: np.ndarray) -> dict[str, float]:
        one, other = (
            side.metrics_from(weights @ sums for sums in counts) for side, counts in sides
        )
        return {name: one[name] - other[name] for name in one if name in other}

    subjects = len(sides[0][1][0])
    draws = [gaps(weights) for batch in resampled(subjects, new_rng()) for weights in batch]
    return {
        name: interval_around(value, [draw[name] for draw in draws if name in draw])
        for name, value in gaps(np.ones(subjects)).items()
    }


def _warn_of_unspaced_scripts(references: Sequence[Sequence[str]]) -> None:
    unspaced = sum(
        any(map(UNSPACED_SCRIPT.search, texts)) and not any(" " in text for text in texts)
        for texts in references
    )
    if 10 * unspaced > len(references):
        log.warning(
            f"The references of {unspaced:,} of {len(references):,} queries are in a script that "
            "is written without spaces. BLEU counts words between spaces, so it takes each for one "
            "word; chrF does not. Go by chrf, or put spaces between the words in both files."
        )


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
    """Score a run. `shown` is all that it was trained on, or could take cases from."""
    generated = to_triples(predictions)
    answers = {triple.query: [triple.object] for triple in generated}
    evaluation = Evaluation(answers, references, full_train, all_metrics=True)
    places = {query: place for place, query in enumerate(references)}
    known, subjects = set(full_train), {triple.subject for triple in shown}
    known_objects = {composed(triple.object) for triple in known}
    cases = predictions["cases"].to_pylist()
    columns = {
        "references": [references[triple.query] for triple in generated],
        **{
            name: [scores[places[triple.query]] for triple in generated]
            for name, scores in evaluation.by_query().items()
        },
        "novel_objects": [100.0 * (composed(row.object) not in known_objects) for row in generated],
        "novel": [triple not in known for triple in generated],
        "seen": [triple.subject in subjects for triple in generated],
        "copied": [
            any(case["object"] == triple.object for case in its_cases)
            for triple, its_cases in zip(generated, cases, strict=True)
        ],
    }
    for name, values in columns.items():
        predictions = predictions.append_column(name, pa.array(values))
    rows = predictions.drop_columns("cases").to_pylist()
    metrics = _likelihood(rows) | evaluation.metrics()
    if any(cases):
        metrics["copied"] = 100 * fmean(row["copied"] for row in rows)
    for group, seen in (("seen", True), ("unseen", False)):
        members = [row for row in rows if row["seen"] == seen]
        metrics[f"queries_{group}"] = len(members)
        if members:
            metrics[f"bleu2_{group}"] = fmean(row["bleu2"] for row in members)
            if scored := _likelihood(members):
                metrics[f"perplexity_{group}"] = scored["perplexity"]
    return RunScores(predictions, metrics, evaluation.signatures())


def with_own_metric(
    scores: RunScores, name: str, code: str, parameters: Mapping[str, Any]
) -> RunScores:
    """Add a researcher's own metric: a column of each query's score, and their mean."""
    score, values = load_callable(code, parameters=parameters), []
    references = scores.queries["references"].to_pylist()
    for triple, objects in zip(to_triples(scores.queries), references, strict=True):
        value = score(triple.query, triple.object, objects)
        if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
            raise CkbcError(
                f"The metric {code} gave {value!r:.80} for {tuple(triple)}. It should return a "
                "finite number for every query."
            )
        values.append(float(value))
    signature = ", ".join([code, *(f"{key} {value}" for key, value in parameters.items())])
    return RunScores(
        scores.queries.append_column(name, pa.array(values)),
        scores.metrics | {name: fmean(values)},
        scores.signatures | {name: signature},
    )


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
    """Return a harvest's metrics. Shares are in per cent; a share of no triples is left out."""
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
