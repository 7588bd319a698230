from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbc.errors import CkbcError
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.sampling import hold_out_subjects, sample_per_relation, sample_queries
from ckbc.kb.splits import read_split, split_by_subject
from ckbc.kb.templates import phrase
from ckbc.kb.triples import Triple

kbs = st.lists(
    st.builds(Triple, st.sampled_from("abcdefghij"), st.sampled_from("RRRRSST"), st.text("xy")),
    min_size=1,
    max_size=60,
)
seeds = st.integers(0, 99)
LARGE = [Triple(f"s{number // 2}", "RS"[number % 2], str(number)) for number in range(1000)]


@given(kbs, st.integers(1, 12), seeds)
def test_n_shot_is_n_of_each_relation_topped_up(triples, shots, seed):
    sample = sample_per_relation(triples, shots, seed)
    available, taken = (Counter(t.relation for t in part) for part in (triples, sample))
    assert len(sample) == min(shots * len(available), len(triples))
    assert all(taken[relation] >= min(shots, count) for relation, count in available.items())
    assert Counter(sample) <= Counter(triples)


def test_the_seed_picks_the_sample_and_always_the_same_one():
    assert sample_per_relation(LARGE, 5, 1) != sample_per_relation(LARGE, 5, 2)
    assert [t.object for t in sample_per_relation(LARGE, 1, 1)] == ["503", "514"]


@given(kbs, st.integers(1, 30), seeds)
def test_a_sampled_query_keeps_all_its_objects(triples, count, seed):
    sample = sample_queries(triples, count, seed)
    queries = {triple.query for triple in sample}
    assert len(queries) == min(count, len({triple.query for triple in triples}))
    assert sample == [triple for triple in triples if triple.query in queries]


@given(kbs, st.floats(0.01, 0.9), seeds)
def test_holding_out_parts_subjects_and_loses_no_triple_and_no_relation(triples, share, seed):
    triples = [*triples, Triple("k", "R", "x"), Triple("l", "R", "x")]
    kept, held_out = hold_out_subjects(triples, share, seed)
    assert held_out
    assert Counter(kept + held_out) == Counter(triples)
    assert not {t.subject for t in kept} & {t.subject for t in held_out}
    assert {t.relation for t in kept} == {t.relation for t in triples}


def test_splitting_one_file_gives_the_shares_asked_for():
    splits = split_by_subject(LARGE, dev=0.1, test=0.2, seed=0)
    assert {name: len(part) for name, part in splits.items()} == {
        "train": 700,
        "dev": 100,
        "test": 200,
    }
    with pytest.raises(CkbcError, match="Add triples"):
        split_by_subject(LARGE[:2], dev=0.1, test=0.2, seed=0)


def test_only_closing_full_stops_are_stripped(tmp_path):
    objects = {"sky.": "sky", "u.f.o": "u.f.o", "3.5...": "3.5", "none": "none", "...": "..."}
    path = tmp_path / "train.txt"
    path.write_text("".join(f"IsA\tSt. John.\t{object_}\t1.5\n" for object_ in objects))
    triples, _ = read_split(path, ReadOptions(), strip_stops=True)
    assert triples == [Triple("St. John.", "IsA", object_) for object_ in objects.values()]


@pytest.mark.parametrize(
    ("relation", "words"),
    [
        ("HasFirstSubevent", "has first subevent"),
        ("NotHasA", "not has a"),
        ("xWant", "As a result, this person wants"),
        ("grows_in", "grows in"),
        ("hasURLPath", "has url path"),
        ("goes well with", "goes well with"),
    ],
)
def test_a_relations_phrase(relation, words):
    assert phrase(relation) == words
