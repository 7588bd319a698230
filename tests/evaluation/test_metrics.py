import math
import tracemalloc
from itertools import zip_longest
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu import BLEU, CHRF, corpus_chrf

from ckbc.evaluation.bleu import bleu2
from ckbc.evaluation.metrics import Evaluation, likelihood
from ckbc.formats.reading import read_kb, read_predictions
from ckbc.kb.triples import Query, Triple, objects_by_query, to_triples

INPUTS = Path(__file__).parents[1] / "kb/inputs"
texts = st.lists(st.sampled_from(["to", "go", "home", "out,", "é."]), max_size=6).map(" ".join)


def evaluate(generations, references, train=None, all_metrics=False):
    return Evaluation(
        {query: [text] for query, text in generations.items()}, references, train, all_metrics
    )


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
    references = {one.query: ["r"] for one in [*generated, Triple("unanswered", "R", "")]}
    metrics = evaluate({one.query: one.object for one in generated}, references, train).metrics()
    names = ("novel_triples", "novel_objects", "unique_objects")
    assert [metrics[name] for name in names] == [60, 20, 60]


def test_queries_with_unequal_numbers_of_references():
    first, second = Query("a", "R"), Query("b", "R")
    references = {first: ["one two three four"], second: ["x", "five six seven eight"]}
    perfect = evaluate({second: "five six seven eight", first: "one two three four"}, references)
    for name in ("bleu2", "corpus_bleu", "chrf"):
        assert perfect.metrics()[name] == pytest.approx(100)
    assert perfect.signatures()["corpus_bleu"].startswith("nrefs:var|")

    half = evaluate({first: "one two three four"}, references).metrics()
    assert (half["bleu2"], half["queries"]) == (50, 2)
    streams = [["one two three four", "x"], [None, "five six seven eight"]]
    assert half["chrf"] == corpus_chrf(["one two three four", ""], streams).score


@given(st.lists(st.tuples(texts, st.lists(texts, min_size=1, max_size=3)), min_size=1, max_size=5))
def test_corpus_scores_and_signatures_are_sacrebleus(rows):
    generations = {Query(str(at), "R"): text for at, (text, _) in enumerate(rows)}
    references = {Query(str(at), "R"): objects for at, (_, objects) in enumerate(rows)}
    evaluation = evaluate(generations, references)
    streams = list(zip_longest(*references.values()))
    for name, metric in ("corpus_bleu", BLEU()), ("chrf", CHRF()):
        expected = metric.corpus_score(list(generations.values()), streams)
        assert evaluation.metrics()[name] == expected.score
        assert evaluation.signatures()[name] == str(metric.get_signature())


words = st.lists(st.sampled_from(["to", "go", "home", "none", "Go", "it."]), min_size=1, max_size=7)
phrases = words.map(" ".join)


@given(
    st.lists(st.tuples(texts, st.lists(phrases, min_size=1, max_size=4)), min_size=1, max_size=6)
)
def test_the_atomic_2020_metrics_are_pycocoevalcaps(rows):
    generations = {Query(str(at), "R"): text for at, (text, _) in enumerate(rows)}
    references = {Query(str(at), "R"): objects for at, (_, objects) in enumerate(rows)}
    given_to_it = references, {query: [text] for query, text in generations.items()}
    expected = [*Bleu(4).compute_score(*given_to_it, verbose=0)[0]]
    expected += [scorer.compute_score(*given_to_it)[0] for scorer in (Rouge(), Cider())]
    metrics = evaluate(generations, references, all_metrics=True).metrics()
    names = [*(f"coco_bleu{order}" for order in range(1, 5)), "rouge_l", "cider"]
    assert [metrics[name] / 100 for name in names] == pytest.approx(expected, abs=1e-9)


def test_memory_holds_neither_all_n_grams_nor_padded_lists():
    references = {Query(str(at), "R"): ["to go home early"] for at in range(1_000)}
    references[Query("hub", "R")] = ["x"] * 500
    generations = dict.fromkeys(references, "to go")
    tracemalloc.start()
    try:
        evaluate(generations, references)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * 10**6  # Either would take 4 MB.


def score_files(name):
    predictions = to_triples(read_predictions(INPUTS / f"{name}_predictions.tsv"))
    references = to_triples(read_kb(INPUTS / f"{name}_references.tsv").table)
    generations = {triple.query: triple.object for triple in predictions}
    return evaluate(generations, objects_by_query(references)).metrics()


def test_an_accent_matches_however_it_is_stored(caplog):
    assert score_files("accents")["bleu2"] == 100
    query, apart = Query("a", "R"), "cafe\u0301 table"
    train = [Triple(*query, apart)]
    metrics = evaluate({query: "caf\xe9 table"}, {query: [apart]}, train).metrics()
    assert (metrics["bleu2"], metrics["chrf"], metrics["novel_triples"]) == (100, 100, 0)
    assert "WARNING" not in caplog.text


def test_text_without_spaces_gets_a_warning(caplog):
    metrics = score_files("chinese")
    assert metrics["bleu2"] == 0 < metrics["chrf"]
    assert "BLEU counts words between spaces" in caplog.text
    assert "chrF does not" in caplog.text
