"""What is worked out from a knowledge base: kinds of relation, gaps, spellings and sentences."""

import pytest

import ckbc
import tiny
from ckbc.config.settings import check_template
from ckbc.kb.schema import common_relations, likely_gaps, relation_kinds
from ckbc.kb.triples import Query, Triple, to_triples
from ckbc.kb.wording import guess_template
from ckbc.pipeline.filling.values import Values

INSTRUMENTS = to_triples(ckbc.read_triples(tiny.EXAMPLE_KB.with_name("instruments_kb.tsv")))


def test_the_example_has_each_kind_of_relation():
    kinds = relation_kinds(INSTRUMENTS * 2, ["invented_by"])
    assert {name for name, kind in kinds.items() if kind.many} == {
        "made_of",
        "heard_in",
        "has_part",
    }
    assert {name for name, own in kinds.items() if own.closed} == {"instrument_family", "played_by"}
    assert not kinds["invented_by"].objects
    assert len(likely_gaps(INSTRUMENTS)) == 53


def test_a_gap_is_what_subjects_of_the_same_kind_have():
    kinds = {"animal": ("habitat", "diet"), "tool": ("made_of", "used_for")}
    triples = [
        Triple(f"{kind} {number}", relation, kind if relation == "IsA" else f"{relation} {number}")
        for kind, count in (("animal", 30), ("tool", 6))
        for number in range(count)
        for relation in ("IsA", *kinds[kind])
    ]
    triples.append(Triple("animal 9", "nickname", "Rex"))
    missing = [Query("animal 1", "diet"), Query("tool 2", "made_of")]
    assert likely_gaps([one for one in triples if one.query not in missing]) == missing
    assert common_relations(triples) == ["IsA", "habitat", "diet"]


@pytest.mark.parametrize(
    ("own", "proposed"),
    [
        ("savanna", "savannah"),
        ("savanna", "the Savannahs"),
        ("fibreglass", "fiberglass"),
        ("goatskin", "goat skin"),
        ("grey colour", "gray color"),
        ("synthesiser", "synthesizers"),
        ("cajón", "cajon"),
        ("anaemia", "anemia"),
        ("synth-pop", "synth pop"),
    ],
)
def test_another_spelling_becomes_the_knowledge_bases(own, proposed):
    assert Values({"s": [own]}, "words").spelled(proposed) == own


@pytest.mark.parametrize(
    ("own", "proposed"),
    [
        ("Austria", "Australia"),
        ("vitamin A", "vitamin B"),
        ("vitamin A", "vitamin"),
        ("type 1 diabetes", "type 2 diabetes"),
        ("four", "for"),
        ("organ", "organic"),
        ("C++", "C"),
        ("-5", "5"),
        ("1 2", "12"),
        ("O-", "O"),
        ("dessert", "desert"),
    ],
)
def test_another_word_stays(own, proposed):
    assert Values({"s": [own]}, "words").spelled(proposed) == proposed


@pytest.mark.parametrize(
    ("relation", "sentence"),
    [
        ("animal_class", "The animal class of S is O"),
        ("madeOf", "S is made of O"),
        ("lives_in", "S lives in O"),
        ("eats", "S eats O"),
        ("has_habitat", "The habitat of S is O"),
        ("has_a", "S has a O"),
        ("UsedFor", "S is used for O"),
        ("_", "The _ of S is O"),
    ],
)
def test_a_relations_name_becomes_a_sentence(relation, sentence):
    check_template(relation, guess_template(relation))
    assert guess_template(relation).format(subject="S", object="O") == sentence
