from collections import Counter

import pytest

import tiny
from ckbc.kb.triples import Query, Triple
from ckbc.retrieval.sources import MaskedCases, RandomCases

BASE = [
    *(Triple("own", "R", str(number)) for number in range(200)),
    *(Triple(subject, "R", "x") for subject in "abcdef"),
    Triple("g", "S", "x"),
]
QUERY = Query("own", "R")


def source(seed=1, **changes):
    return RandomCases(BASE, tiny.settings("random_retrieval", cases=changes).cases, seed)


def test_random_cases_are_uniform_within_the_relation_and_never_the_subjects_own():
    draws = [source().cases(QUERY, str(draw)) for draw in range(400)]
    assert {len(set(cases)) for cases in draws} == {3}
    seen = Counter(case.subject for cases in draws for case in cases)
    assert seen == {subject: pytest.approx(200, abs=35) for subject in "abcdef"}


def test_random_cases_depend_on_the_seed_and_the_draw_alone():
    assert source().cases(QUERY) == source().cases(QUERY)
    assert source().cases(QUERY) != source(seed=2).cases(QUERY)


def test_a_query_gets_as_many_cases_as_there_are():
    assert len(source().cases(Query("own", "S"))) == 1
    assert source().cases(Query("g", "S")) == source().cases(Query("own", "Other")) == []
    assert len(source(scope="all", count=9).cases(QUERY)) == 7


@pytest.mark.parametrize("probability", [0, 0.3, 1])
def test_the_mask_is_drawn_anew_with_its_probability(probability):
    masked = MaskedCases(source(), probability, seed=1)
    share = sum(not masked.cases(QUERY, str(epoch)) for epoch in range(1000)) / 1000
    assert share == pytest.approx(probability, abs=0.04 * (0 < probability < 1))
