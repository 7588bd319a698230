import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbc.kb.triples import Query, Triple, to_triples, write_parquet
from ckbc.retrieval import index
from ckbc.retrieval.cases import Case, case_base_of, cases_table, read_cases, with_vectors
from ckbc.retrieval.index import CaseIndex

subjects = st.sampled_from(["a", "a", "a", "b", "c", "d"])
triples = st.builds(Triple, subjects, st.sampled_from("RS"), st.integers(0, 40).map(str))
queries = st.builds(Query, subjects | st.just("new"), st.sampled_from("RST"))


@given(
    triples=st.lists(triples, min_size=1, max_size=80),
    queries=st.lists(queries, min_size=1, max_size=30),
    count=st.integers(1, 12),
    scope=st.sampled_from(["relation", "all"]),
    seed=st.integers(0, 1000),
)
def test_search_equals_brute_force(triples, queries, count, scope, seed):
    base = case_base_of(triples)
    generator = np.random.default_rng(seed)
    case_vectors = generator.normal(size=(len(base), 4)).astype(np.float32)
    query_vectors = generator.normal(size=(len(queries), 4)).astype(np.float32)
    searched = CaseIndex.in_memory(with_vectors(base, case_vectors), scope)
    found = searched.search(queries, query_vectors, count)
    for query, vector, cases in zip(queries, query_vectors, found, strict=True):
        allowed = [
            Case(*triple, score)
            for triple, score in zip(to_triples(base), case_vectors @ vector, strict=True)
            if triple.subject != query.subject
            and (scope == "all" or triple.relation == query.relation)
        ]
        expected = sorted(allowed, key=lambda case: -case.similarity)[:count]
        assert cases == [(*case[:3], pytest.approx(case.similarity, abs=1e-5)) for case in expected]


def test_a_subject_with_hundreds_of_nearer_cases_still_gets_others(monkeypatch):
    monkeypatch.setattr(index, "_RESULTS_PER_BLOCK", 2000)
    own = [Triple("person", "R", str(number)) for number in range(700)]
    base = case_base_of([*own, Triple("x", "R", "1"), Triple("y", "R", "2")])
    vectors = np.array([[{"person": 9, "x": 1, "y": 2}[t.subject]] for t in to_triples(base)])
    searched = CaseIndex.in_memory(with_vectors(base, vectors), "relation")
    found = searched.search([Query("person", "R")] * 5, np.ones((5, 1), np.float32), 3)
    assert found == [[Case("y", "R", "2", 2), Case("x", "R", "1", 1)]] * 5


def test_cases_survive_their_file(tmp_path):
    cases = {
        Query("a", "R"): [Case("b", "R", "c", 0.5), Case("d", "R", "e", None)],
        Query("b", "S"): [],
    }
    write_parquet(cases_table(cases), tmp_path / "cases.parquet")
    assert read_cases([tmp_path / "cases.parquet"]) == cases
