"""The backtest, filling and the audit, on a made-up world and a model of known reliability."""

import random
import re
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbc.config.overlays import check_config, default_config
from ckbc.kb.schema import relation_kinds
from ckbc.kb.triples import Query, Triple
from ckbc.kb.wording import Wording
from ckbc.models.interface import Guesses
from ckbc.pipeline.filling.filler import Filler
from ckbc.pipeline.filling.questions import Style
from ckbc.pipeline.filling.rows import Rows
from ckbc.pipeline.filling.values import NO_OBJECT, Values, are_names
from ckbc.pipeline.preparing import LazyModel
from ckbc.pretrained import Pretrained

TOWNS = [f"Town {number}" for number in range(120)]
REGIONS = ["North", "South", "East", "West"]


def truth(town):
    number = int(town.split()[1])
    return {
        "state": [f"State{number % 12}"],
        "region": [REGIONS[number % 12 % 4]],
        "mayor": [f"Mayor{number}"],
        "founded": [str(1000 + 7 * number)],
        "rivers": [f"River{(number * step) % 150}" for step in (1, 7, 11, 13, 17)],
    }


def world(without=(), changed=()):
    cells = {(town, name): cell for town in TOWNS for name, cell in truth(town).items()}
    cells = {query: cell for query, cell in (cells | dict(changed)).items() if query not in without}
    return [Triple(*query, text) for query, cell in cells.items() for text in dict.fromkeys(cell)]


class Model:
    """Is sure of all that it says. It knows states, rivers and most mayors, and no dates."""

    def __init__(self):
        self.asked = []

    def guess(self, questions):
        self.asked += questions
        return [self.answer(question.prompt.asked) for question in questions]

    def answer(self, asked):
        if not (found := re.search(r"(\w+) of (Town (\d+))", asked)):
            return Guesses({"same" if asked == "eggplant | brinjal:" else "different": 0.9}, {})
        relation, town, number = found.groups()
        objects = list(dict.fromkeys(truth(town).get(relation, ["N/A"])))
        if relation in ("founded", "region") or (relation == "mayor" and int(number) % 5 == 0):
            objects = {"founded": ["1492"], "region": ["North"], "mayor": [f"Nobody{number}"]}[
                relation
            ]
        return Guesses({objects[0]: 0.95}, dict.fromkeys(objects, 0.7) if len(objects) > 1 else {})


class Verifier:
    def confidences(self, triples, revise=None):
        log_odds = np.full(len(triples), 2.5)
        return (1 / (1 + np.exp(-(revise(triples, log_odds) if revise else log_odds)))).tolist()


def embed(names):
    # Every two names are somewhat alike.
    seeds = (zlib.crc32(name.encode()) for name in names)
    return np.stack([np.random.default_rng(seed).normal(1.5, 1, 32) for seed in seeds])


def filler_of(triples, model, inapplicable=(), about="", **changes):
    kinds = relation_kinds(triples, ["motto"])
    fill = check_config(default_config()).fill.model_copy(update=changes)
    lazy = LazyModel(Pretrained(name="m", revision="1"), None, "float32", None, lambda: model)
    rows = Rows(triples, inapplicable, {}, embed)
    return Filler(rows, kinds, Style(Wording.resolve(kinds), about, fill), lazy, Verifier)


def filled(filler, queries):
    rows = filler.candidates(queries, filler.backtest(queries)).to_pylist()
    return {(row["subject"], row["relation"], row["object"]): row["confidence"] for row in rows}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_CACHE_DIR", str(tmp_path))


def gaps_in(*relations):
    return [Query(town, relation) for town in TOWNS[:20] for relation in relations]


def test_confidence_is_how_often_each_relation_is_right_and_not_how_sure_the_model_is():
    model, gaps = Model(), gaps_in("region", "mayor", "founded", "rivers")
    filler = filler_of(world(without=gaps), model, tested=60)
    found = filled(filler, gaps)
    of = {name: [p for (_, one, _), p in found.items() if one == name] for name in truth("Town 0")}
    assert 0.7 < np.mean(of["mayor"]) < 0.9
    assert not of["founded"]
    assert {triple for triple in found if triple[1] == "region"} == {
        (town, "region", *truth(town)["region"]) for town in TOWNS[:20]
    }
    likely = {
        triple for triple, p in found.items() if triple[:2] == ("Town 3", "rivers") and p > 0.7
    }
    assert {triple[2] for triple in likely} == set(truth("Town 3")["rivers"])

    table = {row["relation"]: row for row in filler.backtest(gaps).table().to_pylist()}
    assert (table["founded"]["tested"], table["founded"]["expected"]) == (10, 0)
    assert table["founded"]["note"].startswith("skipped")
    assert (table["region"]["right"], table["region"]["expected"]) == (60, 20)
    assert table["region"]["commonest"] < 30
    # A lookup is always right, and a skipped relation costs only its first tests.
    asked = [question.prompt.asked for question in model.asked]
    assert [sum(f"{name} of" in text for text in asked) for name in ("region", "founded")] == [
        0,
        10,
    ]


@settings(max_examples=8)
@given(st.sampled_from(TOWNS), st.sampled_from(["state", "mayor", "rivers"]), st.booleans())
def test_nothing_that_answers_a_hidden_cell_depends_on_it(town, relation, is_new):
    seen = []
    for cell in (truth(town)[relation], ["State5", "Secret"][: 1 + (relation == "rivers")]):
        filler = filler_of(world(changed={(town, relation): cell}), Model())
        solver = filler._solver(relation)
        [hidden] = solver.cheaply([town], is_new)
        row = solver.rows.others(town, relation)
        question = solver.fold_of(town).questions.ask(town, row, hidden.prediction.similar, [])
        seen.append((hidden.prediction, question))
    assert seen[0] == seen[1]


def test_answers_are_cached_by_what_they_were_made_from():
    gaps = gaps_in("mayor")
    first, again, edited = Model(), Model(), Model()
    found = filled(filler_of(world(without=gaps), first), gaps)
    assert filled(filler_of(world(without=gaps), again, min_confidence=0.2), gaps) == found
    filled(filler_of(world(without=gaps[1:]), edited), gaps[1:])
    assert (len(first.asked), len(again.asked)) == (44, 0)
    assert len(edited.asked) < 8


def test_a_new_subjects_later_cells_see_its_earlier_ones():
    model, queries = Model(), [Query("Town 1001", name) for name in ("mayor", "state")]
    found = filled(filler_of(world(), model, about="Towns of Ruritania"), queries)
    assert found["Town 1001", "state", "State5"] > 0.8
    first, second = (one.prompt for one in model.asked if "Town 1001" in one.prompt.asked)
    assert ("(" in first.asked, "(" in second.asked) == (False, True)
    assert first.text().startswith("Towns of Ruritania\n")


def test_a_gap_stays_empty_in_the_kind_of_row_that_never_has_the_cell():
    unincorporated = [Query(town, "mayor") for town in TOWNS if truth(town)["state"] == ["State1"]]
    gaps = [*unincorporated, Query("Town 2", "mayor")]
    found = filled(filler_of(world(without=gaps), Model()), gaps)
    assert [triple for triple, p in found.items() if p > 0.3] == [("Town 2", "mayor", "Mayor2")]


def test_rows_that_their_owner_has_only_begun_are_filled():
    begun = [town for town in TOWNS if truth(town)["state"] == ["State1"]]
    gaps = [Query(town, name) for town in begun for name in ("mayor", "founded", "rivers")]
    found = filled(filler_of(world(without=gaps), Model()), gaps)
    assert found["Town 1", "mayor", "Mayor1"] > 0.6


def test_no_answer_is_no_object_and_an_untested_relation_errs_low():
    model = Model()
    assert not filled(filler_of(world(), model), [Query("Town 1", "motto")])
    few = [triple for triple in world() if triple.relation != "mayor" or triple.subject == "Town 9"]
    query = [Query("Town 1", "mayor")]
    [with_few], [with_many] = (
        filled(filler_of(kb, model), query).values() for kb in (few, world(query))
    )
    assert with_few <= min(with_many - 0.1, 0.75)


def test_synonyms_are_one_answer():
    class Cook(Model):
        def answer(self, asked):
            if "|" in asked:
                return super().answer(asked)
            return Guesses({"eggplant": 0.4, "brinjal": 0.3, "onion": 0.2, "stew": 0.1}, {})

    rng = random.Random(0)
    triples = [
        Triple(f"dish {at}", "contains", f"spice{rng.randrange(99)}") for at in [*range(20)] * 2
    ]
    found = filled(filler_of(triples, Cook()), [Query("stew", "contains")])
    assert [text for *_, text in found if "spice" not in text] == ["eggplant", "onion"]


def test_an_audit_finds_planted_errors_and_says_why():
    planted = {("Town 4", "region"): ["West"], ("Town 7", "mayor"): ["Mayor8"]}
    rows = filler_of(world(changed=planted), Model()).audit().sort_by("confidence").to_pylist()
    assert len(rows) == len(world())
    worst = {(row["subject"], row["relation"]): row for row in rows[:2]}
    assert worst.keys() == planted.keys()
    assert [worst["Town 4", "region"][name] for name in ("suggestion", "reason")] == [
        "North",
        'every other row with the state "State4" has the region "North"',
    ]
    assert worst["Town 7", "mayor"]["reason"] == 'the model answers "Mayor7"'


def test_an_audit_doubts_another_rows_own_value_though_the_model_has_no_idea():
    class Unsure(Model):
        def answer(self, asked):
            unknown = re.search(r"mayor of Town \d*[05]\b", asked)
            return Guesses({"Nobody": 0.01}, {}) if unknown else super().answer(asked)

    audit = filler_of(world(changed={("Town 10", "mayor"): ["Mayor8"]}), Unsure()).audit()
    mayors = {row["subject"]: row for row in audit.to_pylist() if row["relation"] == "mayor"}
    planted = mayors.pop("Town 10")
    assert planted["confidence"] <= 0.5
    assert planted["reason"] == "another row has this value too"
    assert min(row["confidence"] for row in mayors.values()) > 0.9


@pytest.mark.parametrize(("relation", "subject"), [("UsedFor", "whisk"), ("purpose", "tool 3")])
def test_one_listed_use_does_not_make_another_false(relation, subject):
    model, kb = Model(), [Triple(f"tool {at}", relation, f"task {at}") for at in range(20)]
    triples = [Triple(subject, relation, "mixing")]
    assert filler_of(kb, model).confidences(triples) == Verifier().confidences(triples)
    assert not model.asked


def test_given_triples_get_the_confidence_that_fill_would_give_them():
    gaps = gaps_in("mayor")
    filler = filler_of(world(without=gaps), Model())
    triples = [Triple("Town 1", "mayor", text) for text in ("Mayor1", "Someone")]
    right, wrong, untested = filler.confidences([*triples, Triple("Town 1", "motto", "Onward")])
    assert right == pytest.approx(filled(filler, gaps)[triples[0]], abs=0.02)
    assert wrong < 0.05
    assert untested < Verifier().confidences(triples)[0]


@pytest.mark.parametrize(
    ("kind", "known", "answer", "value"),
    [
        ("words", "savanna", "Savannah.", "savanna"),
        ("words", "timber", "timbre", "timbre"),
        ("names", "William", "Williams", "Williams"),
        ("names", "the Gambia", "Gambia.", "the Gambia"),
        ("words", "brown", "N/A", NO_OBJECT),
        ("words", "brown", "Unknown", NO_OBJECT),
        ("words", "none", "None", "none"),
        ("number", "1200", "1,200.0", "1200"),
        ("number", "1200", "about 5", None),
        ("date", "2020-01-05", "1999-12-31", "1999-12-31"),
        ("date", "2020-01-05", "May 1999", None),
        ("yes/no", "TRUE", "yes", "TRUE"),
        ("yes/no", "TRUE", "sometimes", None),
    ],
)
def test_an_answer_is_read_by_its_columns_kind(kind, known, answer, value):
    assert Values({"subject": [known]}, kind).read(answer) == value


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("lion,polar bear,French bulldog", False),
        ("Lion,Polar bear,Red fox,Snowy owl", False),
        ("PersonX eats,PersonX helps PersonY", False),
        ("France,South Africa,New Zealand,Sri Lanka", True),
        ("Marne,Dnieper river,Lena river,Rio Grande", True),
        ("12,7.5", True),
    ],
)
def test_names_are_told_from_everyday_words(texts, expected):
    assert are_names(texts.split(",")) == expected
