"""A program that uses every released function, argument and attribute."""

from pathlib import Path

import pyarrow as pa
import pytest
import xlsxwriter
import yaml

import ckbc
from ckbc import Case, Completion, Model
from ckbc.errors import CkbcError
from released import stored
from released.stored import triples

pytestmark = pytest.mark.usefixtures("copies")

FACTS = [("café", "AtLocation", "town"), ("pen", "UsedFor", "writing letters")]
QUERY = ("kettle", "AtLocation")


def test_the_names():
    assert {"fit", "harvest", "load", "read_triples", "score"} <= set(ckbc.__all__)


def test_read_triples():
    table = ckbc.read_triples(kb=FACTS)
    assert table.schema == pa.schema(dict.fromkeys(("subject", "relation", "object"), pa.string()))
    assert triples(ckbc.read_triples(table)) == FACTS
    rows = [("c", "b", "a"), *(fact[::-1] for fact in FACTS)]
    Path("odd.csv").write_text("\n".join(map(",".join, rows)), encoding="cp1252")
    assert triples(ckbc.read_triples("odd.csv", columns=list("abc"), encoding="cp1252")) == FACTS
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("Other").write_row(0, 0, "xyz")
        sheet = book.add_worksheet("Facts")
        for number, row in enumerate(rows[1:]):
            sheet.write_row(number, 0, row)
    assert triples(ckbc.read_triples(Path("book.xlsx"), columns=[3, 2, 1], sheet="Facts")) == FACTS


def test_fit():
    overlay = yaml.safe_load(Path("overlay.yaml").read_bytes())
    # Neither is there, so the arguments have to take their place.
    overlay["models"]["gpt2"]["name"] = overlay["retrievers"]["tiny"]["name"] = "gone"
    given = {"model": Path("base/gpt2"), "retriever": "base/encoder", "config": overlay}

    def fit(**changes):
        model = ckbc.fit(kb=ckbc.read_triples("kb.tsv"), out="new", device="cpu", **given | changes)
        assert isinstance(model, Model)
        assert model.path == Path("new")
        return model.held_out, model.complete(*QUERY)[0].score

    held_out, score = fit()
    keys = {"relation", "trained_on", "queries", "bleu2", "copy_bleu2", "exact", "copy_exact"}
    assert all(keys <= row.keys() for row in held_out)
    assert [row["relation"] for row in held_out] == [*ckbc.load("new").relations, None]
    with pytest.raises(CkbcError, match="overwrite"):
        fit()
    assert fit(overwrite=True, minutes=30, seed=1) == (held_out, pytest.approx(score))
    for change in ({"seed": 2}, {"minutes": 1e-6}, {"phrases": {"AtLocation": "lies in"}}):
        assert fit(overwrite=True, **change)[1] != pytest.approx(score), change


def test_a_model_and_its_completions():
    model = ckbc.load(path="model", device="cpu")
    found = model.complete(subject="kettle", relation="AtLocation", n=3)
    scores = [one.score for one in found]
    assert len({one.object for one in found}) == 3
    assert scores == sorted(scores, reverse=True)
    assert model.complete(*QUERY, n=3, min_score=(scores[1] + scores[2]) / 2) == found[:2]

    first = found[0]
    subject, relation, object_, score, cases, known, *_ = first
    assert isinstance(first, Completion)
    assert (first.subject, first.relation, first.object) == (subject, relation, object_)
    assert (first.score, first.cases, first.known, first[:2]) == (score, cases, known, QUERY)
    case = cases[0]
    assert isinstance(case, Case)
    assert case == Case(case.subject, case.relation, case.object, case.similarity)
    assert case[:3] in triples(ckbc.read_triples("kb.tsv"))
    assert case.similarity == max(other.similarity for other in cases)

    many = model.complete_many(queries=iter(stored.QUERIES), n=3, min_score=-100)
    assert [one.object for one in next(many)] == [one.object for one in found]
    assert [own[0][:2] for own in many] == stored.QUERIES[1:]

    query = model.check(subject=" a  kettle", relation="IsA")
    assert query == (query.subject, query.relation) == ("a kettle", "IsA")
    with pytest.raises(CkbcError, match="AtLocation"):
        model.check("kettle", "AtLocatoin")


def test_load_with_another_case_base():
    [found] = ckbc.load("model", case_base=FACTS, device="auto").complete(*QUERY)
    assert [case[:3] for case in found.cases] == FACTS[:1]
    [again] = ckbc.load(Path("model"), case_base=[*FACTS, found[:3]]).complete(*QUERY)
    assert (again.object, again.known, found.known) == (found.object, True, False)


def test_score():
    predictions = [(*FACTS[0], -2), (*FACTS[0][:2], "moon", -1), (*FACTS[1], -3)]
    scores = ckbc.score(predictions=predictions, references=FACTS, train=FACTS[1:])
    assert (scores["queries"], scores["bleu2"], scores["unique_objects"]) == (2, 50, 100)
    assert (scores["novel_triples"], scores["novel_objects"]) == (50, 50)
    assert 0 <= scores["corpus_bleu"] <= 100
    assert 50 < scores["chrf"] < 100
    completions = [Completion(*row, [], False) for row in predictions]
    assert ckbc.score(completions, ckbc.read_triples(FACTS))["bleu2"] == 50
    assert "novel_triples" not in ckbc.score("kb.tsv", Path("kb.tsv"))


def test_harvest():
    overlay = yaml.safe_load(Path("overlay.yaml").read_bytes())
    overlay["models"]["gpt2"]["name"] = overlay["retrievers"]["tiny"]["name"] = "gone"
    given = {"model": "base/gpt2", "retriever": Path("base/encoder"), "config": overlay}
    given |= {
        "subjects": ["kettle", "whisk"],
        "relations": ["UsedFor"],
        "device": "cpu",
        "tune": True,
    }

    def scores(**changes):
        return ckbc.harvest("kb.tsv", **given | changes)["score"].to_pylist()

    table = ckbc.harvest(kb="kb.tsv", out="new.parquet", **given)
    assert table.column_names[:5] == ["subject", "relation", "object", "score", "cases"]
    assert {row[:2] for row in triples(table)} == {("kettle", "UsedFor"), ("whisk", "UsedFor")}
    assert triples(ckbc.read_triples("new.parquet")) == triples(table)

    overlay["harvest"]["command"]["tuning"]["method"] = "none"
    every = scores(keep=1)
    assert 1 >= every[0] > every[-1] > 0
    assert scores(keep=0.5) == every[: round(len(every) / 2)]
    assert scores(min_score=(every[1] + every[2]) / 2) == every[:2]
    assert scores(keep=1, seed=7) != every
    assert scores(keep=1, templates={"UsedFor": "{subject} serves for {object}"}) != every
