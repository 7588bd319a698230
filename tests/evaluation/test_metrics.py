import math

import pytest
from sacrebleu import corpus_chrf

from ckbc.evaluation.bleu import bleu2
from ckbc.evaluation.metrics import evaluate, likelihood, novelty
from ckbc.kb.triples import Query, Triple


@pytest.mark.parametrize(
    ("generation", "references", "expected"),
    [
        ("happy", ["happy", "happy to have x in their life"], 31.62),
        ("gains knowledge", ["prepares themselves", "gains knowledge"], 100),
        ("", ["happy"], 0),
        ("dedicated", ["diligent", "tired"], 0),
        ("Happy", ["happy"], 0),
        # Two of three words and one of two pairs.
        ("to go home", ["to go out"], 100 * math.sqrt(2 / 3 * 1 / 2)),
        # All words and pairs, but half the length.
        ("to go", ["to go out now"], 100 * math.exp(-1)),
    ],
)
def test_bleu2_on_worked_values(generation, references, expected):
    assert bleu2(generation, references) == pytest.approx(expected, abs=0.005)


def test_perplexity_is_per_token_and_nats_are_per_object():
    assert likelihood(6 * math.log(4), tokens=6, objects=2) == pytest.approx(
        {"perplexity": 4, "nats_per_object": 3 * math.log(4)}
    )


def test_novelty_shares():
    train = [Triple("a", "R", "x"), Triple("b", "R", "y")]
    generated = [
        Triple(subject, "R", object_) for subject, object_ in ("ax", "by", "cx", "dz", "ex")
    ]
    assert novelty(generated, train) == {
        "novel_triples": 60,
        "novel_objects": 20,
        "unique_objects": 60,
    }


def test_queries_with_unequal_numbers_of_references():
    first, second = Query("a", "R"), Query("b", "R")
    references = {first: ["one two three four"], second: ["x", "five six seven eight"]}
    perfect = evaluate({second: "five six seven eight", first: "one two three four"}, references)
    for name in ("bleu2", "corpus_bleu", "chrf"):
        assert perfect.metrics[name] == pytest.approx(100)
    assert perfect.signatures["corpus_bleu"].startswith("nrefs:var|")

    half = evaluate({first: "one two three four"}, references).metrics
    assert (half["bleu2"], half["queries"]) == (50, 2)
    streams = [["one two three four", "x"], [None, "five six seven eight"]]
    assert half["chrf"] == corpus_chrf(["one two three four", ""], streams).score
