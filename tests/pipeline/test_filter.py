"""From what the searches found to the kept triples and their metrics."""

import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiny
from ckbc.evaluation.metrics import harvest_metrics
from ckbc.kb.english import folded
from ckbc.kb.triples import Query, Triple, to_table, write_parquet
from ckbc.models.interface import Generation
from ckbc.pipeline import select
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA, candidate_table
from ckbc.pipeline.propose_many import rank_objects
from ckbc.pipeline.select import filter_harvest
from ckbc.report.figures import curve
from ckbc.retrieval.cases import Case
from ckbc.steps import filter_candidates


def candidates(scores, cut_off=()):
    rows = [
        {
            "subject": "jar",
            "relation": "IsA",
            "object": text,
            "score": score,
            "cut_off": text in cut_off,
        }
        for text, score in scores.items()
    ]
    return pa.Table.from_pylist(rows, CANDIDATE_SCHEMA)


def filtered(table, known=(), **changes):
    blocks = [table.slice(start, 3) for start in range(0, len(table), 3)]
    kept = filter_harvest(blocks, tiny.harvest_settings(filter=changes).filter, known)
    return pa.Table.from_batches(kept.batches(), CANDIDATE_SCHEMA), kept.min_score, kept.left_out


def test_an_object_that_recurs_in_other_orders_rises():
    def found(text, chance):
        return Generation(text, math.log(chance), False)

    orders = [
        [found(" once", 0.5), found(" once", 0.5), found(" often", 0.3), found("", 0.9)],
        [found(" often ", 0.4), found(' "', 0.9), found("a\ufffd", 0.9)],
    ]
    scores = [(text, score) for text, score, _ in rank_objects(orders)]
    assert scores == [("often", pytest.approx(0.35)), ("once", pytest.approx(0.25))]


@given(st.lists(st.floats(0.001, 1), max_size=40), st.floats(0, 1))
def test_beta_keeps_the_best_scored_share_and_whatever_ties_with_it(scores, keep):
    table = candidates({str(number): score for number, score in enumerate(scores)})
    kept, beta, left_out = filtered(table, keep=keep)
    assert kept["score"].to_pylist() == sorted(scores, reverse=True)[: len(kept)]
    assert len(kept) + sum(left_out.values()) == len(scores)
    if wanted := round(keep * len(scores)):
        assert sum(score > beta for score in scores) < wanted <= len(kept)
        assert filtered(table, keep=0, min_score=beta)[0] == kept
    else:
        assert not len(kept)


def test_tidying_leaves_new_and_distinct_objects_and_counts_the_rest():
    objects = [
        "The Jars",
        "container",
        "containers",
        "house",
        "your house",
        "pot with a",
        "jam jar",
    ]
    table = candidates({text: 1 / rank for rank, text in enumerate(objects, 1)}, ["pot with a"])
    kept, _, left_out = filtered(table, [Triple("jar", "IsA", "container")], tidy=True)
    assert kept["object"].to_pylist() == ["house", "jam jar"]
    assert left_out == {
        "repeating the subject": 1,
        "known already": 1,
        "rewording a known or better one": 2,
        "cut off at the token limit": 1,
    }


def test_each_query_keeps_its_own_cases_and_is_tidied_by_itself():
    jar, cup = Query("jar", "IsA"), Query("cup", "IsA")
    shown = {jar: [Case("pot", "IsA", "thing", 0.5)], cup: []}
    objects = {
        jar: [("vessel", 0.9, False), ("vessels", 0.3, False)],
        cup: [("vessels", 0.5, False), ("jar", 0.4, False)],
    }
    table = candidate_table(objects, shown)
    assert filtered(table, tidy=True)[0] == table.take([0, 2, 3])


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("The Cities", "a city", True),
        ("boxes", "box", True),
        ("horses", "horse", True),
        ("glasses", "glass", True),
        ("movies", "movie", True),
        ("buses", "bus", True),
        ("running", "run", False),
        ("c++", "c", False),
        ("3.5", "3 5", False),
        ("a", "the", False),
    ],
)
def test_folding_ignores_case_articles_and_plurals_alone(one, other, alike):
    assert (folded(Triple("s", "R", one)) == folded(Triple("s", "R", other))) == alike


def test_the_metrics_of_a_worked_example():
    def jar(*objects):
        return [Triple("jar", "IsA", text) for text in objects]

    metrics = harvest_metrics(
        kept=jar("pot", "the pots", "glass thing", "fish"),
        accepted=set(jar("pot", "the pots", "glass thing", "not kept")),
        queries={Query("jar", "IsA"), Query("cup", "IsA")},
        train=jar("pot"),
        held_out=[*jar("pot", "glass thing"), Triple("cup", "IsA", "x"), Triple("pan", "IsA", "y")],
    )
    assert metrics == {
        "accuracy": 75,
        "accuracy_novel": pytest.approx(200 / 3),
        "novel_triples": 75,
        "novel_triples_folded": 50,
        "recall": 50,
        "words_per_object": 1.5,
        "quantity": 4,
        "queries": 2,
        "held_out": 2,
    }
    assert harvest_metrics([], set(), set(), [], []) == {"quantity": 0, "queries": 0, "held_out": 0}


def test_the_figures_curve_is_the_accuracy_at_each_beta():
    counts, accuracy = curve(np.array([0.1, 0.9, 0.5, 0.5]), np.array([False, True, True, False]))
    assert dict(zip(counts, accuracy.round(), strict=True)) == {3: 67, 4: 50}


def test_the_filter_holds_a_querys_cases_once(tmp_path, monkeypatch):
    queries = [Query(str(number), "IsA") for number in range(1000)]
    objects = {query: [(f"o{number}", 0.5, False) for number in range(50)] for query in queries}
    table = candidate_table(objects, {query: [Case("s" * 400, "IsA", "o", 1)] for query in queries})
    files = [tmp_path / name for name in ("candidates", "train", "triples.parquet", "summary")]
    write_parquet(table, files[0])
    write_parquet(to_table([Triple("a", "IsA", "b")]), files[1])
    before, held, best_scored = pa.total_allocated_bytes(), [], select._best_scored
    monkeypatch.setattr(
        select,
        "_best_scored",
        lambda *given: held.append(pa.total_allocated_bytes()) or best_scored(*given),
    )
    filter_candidates.main(*files, tiny.harvest_settings().filter)
    assert held[0] - before < table.nbytes / 2
