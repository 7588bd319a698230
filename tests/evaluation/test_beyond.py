"""Controls, subgroups, and intervals."""

import math

import numpy as np
import pyarrow as pa
import pytest

from ckbc.evaluation import intervals
from ckbc.evaluation.intervals import Interval, Term, paired_interval
from ckbc.evaluation.metrics import score_run
from ckbc.evaluation.record import Accuracy, read_accuracy
from ckbc.files import sha256, write_json
from ckbc.kb.triples import Query, Triple
from ckbc.pipeline.controls import best_constants
from ckbc.report.verdicts import verdict


def test_the_best_constant_may_be_an_opening_that_is_no_object():
    dev = [
        Triple(word, "xWant", text)
        for word in ("glad", "rich", "liked")
        for text in (f"to be {word}", "sleep")
    ]
    train = [Triple("a", "xWant", "never this"), Triple("a", "IsA", "red fruit")]
    assert best_constants(dev, train) == {"xWant": "to be", "IsA": "red fruit"}


def test_seen_and_unseen_queries_are_scored_apart_and_copies_are_counted():
    rows = [
        {
            "subject": "owl",
            "object": "wild bird",
            "cases": [{"object": "wild bird"}],
            "reference_nats": 2.0,
        },
        {"subject": "oak", "object": "fish", "cases": [{"object": "tree"}], "reference_nats": 6.0},
    ]
    table = pa.Table.from_pylist([row | {"relation": "IsA", "reference_tokens": 2} for row in rows])
    references = {Query("owl", "IsA"): ["wild bird"], Query("oak", "IsA"): ["tree"]}
    sample = [Triple("owl", "HasA", "beak")]
    metrics = score_run(table, references, [*sample, Triple("oak", "HasA", "leaf")], sample).metrics
    expected = {
        "bleu2": 50,
        "bleu2_seen": 100,
        "bleu2_unseen": 0,
        "perplexity": math.exp(2),
        "perplexity_seen": math.exp(1),
        "perplexity_unseen": math.exp(3),
        "queries_seen": 1,
        "copied": 50,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("seeds", "seed_spread"), [(1, 0), (3, 0), (3, 1), (5, 0.2)])
def test_the_interval_covers_the_true_difference(monkeypatch, seeds, seed_spread):
    """Subjects have several queries, and a hardness and a gain of their own in every run."""
    monkeypatch.setattr(intervals, "RESAMPLES", 400)
    chance, covered, widths = np.random.default_rng(1), [], []
    for _ in range(200):
        counts = np.tile(chance.integers(1, 6, 80), (seeds, 1))
        hardness, gain = chance.normal(20, 10, 80), chance.normal(2, 2, 80)
        luck = chance.normal(0, seed_spread, (seeds, 1)) + chance.normal(0, 1, (seeds, 80))
        terms = [
            Term(1, counts * (hardness + gain + luck), counts),
            Term(-1, counts * hardness, counts),
        ]
        _, low, high = paired_interval(terms, np.asarray)
        covered.append(low <= 2 <= high)
        widths.append(high - low)
    assert 0.91 <= np.mean(covered) < 1
    # Unpaired, the hardness alone would make it 7 wide.
    assert np.mean(widths) < 1.5 + 4 * seed_spread


@pytest.mark.parametrize(
    ("low", "high", "metric", "expected"),
    [
        (0.1, 2, "bleu2", "holds"),
        (-2, -0.1, "bleu2", "reversed"),
        (-2, -0.1, "perplexity", "holds"),
        (0.1, 2, "perplexity", "reversed"),
        (-0.1, 2, "bleu2", "undecided"),
        (0, 0, "perplexity", "undecided"),
    ],
)
def test_the_verdict(low, high, metric, expected):
    assert verdict(Interval((low + high) / 2, low, high), 3, metric == "perplexity") == expected


def test_an_accuracy_counts_only_beside_the_record_that_was_judged(tmp_path):
    record = tmp_path / "record.json"
    record.write_text("one run")
    assert read_accuracy(tmp_path / "accuracy.json", record) is None
    judged = Accuracy(record_sha256=sha256(record), accuracy=75, critic={})
    write_json(tmp_path / "accuracy.json", judged.model_dump())
    assert read_accuracy(tmp_path / "accuracy.json", record) == 75
    record.write_text("the run, redone")
    assert read_accuracy(tmp_path / "accuracy.json", record) is None
