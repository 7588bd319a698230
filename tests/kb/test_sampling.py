from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.files import digest
from ckbc.formats.datasets import read_split
from ckbc.formats.reading import read_kb
from ckbc.kb.sampling import hold_out_subjects, sample_per_relation, sample_queries
from ckbc.kb.splits import split_by_subject
from ckbc.kb.triples import Triple, to_triples
from ckbc.kb.wording import phrase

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


def about(subject, count):
    return [Triple(subject, "R", str(number)) for number in range(count)]


@pytest.mark.parametrize("hub_sizes", [[20_000], [20_000, 1_500], [3_000] * 3])
@pytest.mark.parametrize("most_triples", [None, 1_000])
def test_a_hub_is_kept_and_the_share_is_of_the_other_subjects(hub_sizes, most_triples):
    hubs = [triple for at, size in enumerate(hub_sizes) for triple in about(f"hub{at}", size)]
    others = [Triple(f"s{number // 2}", "RS"[number % 2], "x") for number in range(2_000)]
    for seed in range(5):
        rest, scored = hold_out_subjects(hubs + others, 0.12, seed, most_triples)
        train, dev = hold_out_subjects(rest, 0.05, seed, most_triples)
        assert (len(scored), len(dev)) == (240, 88)
        assert train[: len(hubs)] == hubs


@given(seeds)
def test_a_subject_with_most_of_the_triples_is_kept(seed):
    triples = about("hub", 200) + about("a", 30) + about("b", 30) + about("c", 30)
    assert len(hold_out_subjects(triples, 0.15, seed)[1]) == 30


def test_a_hub_is_held_out_where_nothing_else_can_be():
    triples = [*about("hub", 50), Triple("a", "R", "x"), Triple("a", "S", "x")]
    assert hold_out_subjects(triples, 0.1, 0)[1] == about("hub", 50)


def test_the_splits_of_ordinary_kbs_never_change():
    example = to_triples(read_kb(Path(__file__).parents[2] / "presets/example_kb.tsv").table)
    # Like ATOMIC in small: every subject has more triples than are to be held out.
    even = [triple for subject in "abcdefgh" for triple in about(subject, 30)]
    splits = [
        hold_out_subjects(triples, share, seed, most_triples)[1]
        for triples in (example, example[::8], example[::10], example[:40], even)
        for share in (0.05, 0.1, 0.12, 0.15)
        for most_triples in (None, 4)
        for seed in range(20)
    ]
    assert digest(splits) == "b2f3f4a94dae471a"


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
