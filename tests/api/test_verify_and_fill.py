"""`verify`, `fill` and `--verify`: on a tiny model, and on a server that knows some answers."""

import csv
import json
import math
import re
import shlex

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import ckbc
import stock
import tiny
from ckbc.config.read_options import ReadOptions
from ckbc.config.recipes import complete_recipe, fill_options
from ckbc.errors import CkbcError
from ckbc.formats.notes import note_in
from ckbc.formats.writing import write_table
from ckbc.kb.triples import to_table, to_triples
from ckbc.models.local.model import LocalModel
from ckbc.review import server
from ckbc.review.outcomes import read_labels
from ckbc.review.stores.decisions import DecisionStore
from reviewing import Reviewer
from servers import chatting

SMALL = stock.TRIPLES[::8]
SHEET = """animal,class,habitat,eats,sound
lion,mammal,savanna,zebras; gazelles,
zebra,mammal,,grass; bark,-
owl,bird,forest,,-
hen,bird,farm,seeds,-
cow,,farm,grass,-
cat,mammal,house,fish; birds,-
duck,bird,pond,snails,-
wolf,mammal,forest,deer; hares,-
"""
ROWS = list(csv.DictReader(SHEET.splitlines()))
# The server knows every cell that is filled, and these.
ANSWERS = {(row["animal"], name): [cell] for row in ROWS for name, cell in row.items() if cell} | {
    ("zebra", "habitat"): ["Savannah."],
    ("owl", "eats"): ["mice; rocks; voles", "mice; voles and mice", "voles; mice"],
    ("cow", "class"): ["mammal"],
    ("lion", "sound"): ["unknown"],
    ("frog", "class"): ["amphibian"],
    ("cow", "eats"): ["Grass; hay", "Grass; hay; dry hay"],
}
CHANCES = {"savanna": 0.99, "mice": 0.92, "voles": 0.95, "hay": 0.9, "Cow eats grass": 0.98}


def knowing(request):
    asked = request["messages"][-1]["content"]
    if not asked.endswith("True?"):
        words = re.sub(r"\(.*\)", "", asked.lower().splitlines()[-1]).split()
        own = next((texts for cell, texts in ANSWERS.items() if {*cell} <= {*words}), ["-"])
        if request["max_tokens"] < 64:  # Only `fill` asks for lists.
            own = [part for text in own for part in text.split("; ")]
        return [{"message": {"content": own[at % len(own)]}} for at in range(request.get("n", 1))]
    chance = next((own for text, own in CHANCES.items() if asked.endswith(f"{text}. True?")), 0.1)
    top = [{"token": "Yes", "logprob": math.log(chance)}]
    top += [{"token": "No", "logprob": math.log(1 - chance)}]
    return [{"message": {"content": ""}, "logprobs": {"content": [{"top_logprobs": top}]}}]


@pytest.fixture
def options(models, tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(tiny.config(models)))
    (tmp_path / "zoo.csv").write_text(SHEET)
    write_table(to_table(SMALL), tmp_path / "kb.tsv")
    return "--config", "tiny.yaml"


@pytest.fixture
def served(options):
    with chatting(knowing) as (url, _):
        yield (*options, "--server", url, "--model", "m")


def test_verify_keeps_rows_and_columns_and_learns_labels_without_a_model(
    command, options, tmp_path, monkeypatch
):
    rows = [*stock.TRIPLES[1::16], ("whisk", "UsedFor", "a whisk"), ("whisk", "IsA", "")]
    columns = {"label": [at % 2 for at in range(len(rows))], "confidence": ["high"] * len(rows)}
    table = pa.table(to_table(rows).to_pydict() | columns)
    pq.write_table(table, "new.parquet")
    printed = command("verify", "new.parquet", "--kb", "kb.tsv", "--out", "a.parquet", *options)
    assert printed.out == ""
    first = pq.read_table("a.parquet")
    assert first.drop_columns("confidence").columns == table.columns
    assert first.column_names[-2:] == ["earlier_confidence", "confidence"]
    *others, restating, empty = first["confidence"].to_pylist()
    assert restating == empty == 0 < min(others) < max(others) < 1
    assert ckbc.verify(table, kb=SMALL, config="tiny.yaml").columns == first.columns

    monkeypatch.delattr(LocalModel, "__init__")
    more = ("--labelled", "new.parquet", "--out", "b.parquet")
    printed = command("verify", "new.parquet", "--kb", "kb.tsv", *more, *options)
    assert "held-out" in printed.out
    second = pq.read_table("b.parquet")["confidence"]
    labels = {row: bool(at % 2) for at, row in enumerate(rows)}
    assert second != first["confidence"]
    assert second == ckbc.verify(table, kb=SMALL, labelled=labels, config="tiny.yaml")["confidence"]


def test_an_audit_prints_the_least_likely_and_a_review_teaches_it(command, served, tmp_path):
    (tmp_path / "zoo.csv").write_text(SHEET.replace("duck,bird", "duck,mammal"))
    printed = command("verify", "zoo.csv", "--out", "zoo.parquet", "--show", 99, *served)
    assert len(printed.out.splitlines()[2:]) == len(ckbc.read_triples("zoo.csv"))
    [doubt] = [row for row in pq.read_table("zoo.parquet").to_pylist() if row["suggestion"]]
    assert list(doubt.values())[-3:] == ["bird", 'the model answers "bird"', "B8"]
    assert 'B8      bird          the model answers "bird"' in printed.out
    assert "--audit" in printed.err
    assert (
        note_in(tmp_path / "zoo.parquet").templates["class"] == "The class of {subject} is {object}"
    )
    store = tiny.EXAMPLE_KB.parents[1] / "tests/released/fixtures/review.sqlite"
    assert set(read_labels(store, ReadOptions()).values()) == {True, False}
    assert "held-out" in command("verify", "zoo.csv", "--labelled", store, *served).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify", "kb.tsv", "--labelled", "kb.tsv"], "has no labels"),
        (["verify", "kb.tsv", "--out", "kb.tsv"], "also an input"),
        (["verify", "kb.tsv", "--template", "Eat={subject} {object}"], "no relation 'Eat'"),
        (["fill", "zoo.csv"], "--out"),
        (["fill", "zoo.csv", "--merged", "zoo.csv"], "zoo.csv"),
        (["fill", "zoo.csv", "--out", "a.csv", "--merged", "./a.csv"], "both name a.csv"),
        (["fill", "zoo.csv", "--gaps", "kb.tsv", "--out", "a.csv", "--merged", "kb.tsv"], "input"),
        (["fill", "zoo.csv", "--docs", "kb.tsv", "--out", "kb.tsv"], "also an input"),
        (["verify", "zoo.csv", "--docs", "kb.tsv", "--out", "kb.tsv"], "also an input"),
        (["fill", "zoo.csv", "--out", "a.csv", "--no-gaps"], "no gap"),
        (["fill", "zoo.csv", "--out", "a.csv", "--min-confidence", "90"], "--min-confidence is"),
        (
            ["fill", "zoo.csv", "--list-gaps", "--one", "eats", "--many", "eats"],
            "both many and one",
        ),
        (["fill", "zoo.csv", "--list-gaps", "--closed", "habitats"], "Did you mean"),
        (["complete", "kb.tsv", "owl", "IsA", "--min-confidence", "2"], "--min-confidence is"),
    ],
)
def test_mistakes(command, options, arguments, message):
    wide = ["--wide"] if "zoo.csv" in arguments else []
    assert message in command(*arguments, *wide, *options, status=2).err


@pytest.mark.parametrize("out", ["new.parquet", "new.csv"])
def test_how_a_sheet_is_read_is_said_once(command, served, tmp_path, monkeypatch, out):
    sheet = SHEET.replace("; ", "+").replace("hen,", "héron,")
    (tmp_path / "zoo.csv").write_text(sheet, encoding="cp1252")
    flags = "--split", "+", "--encoding", "cp1252"
    told = command("fill", "zoo.csv", *flags, "--out", out, *served).err
    monkeypatch.setattr(server, "serve", lambda *arguments: None)
    command(*shlex.split(told.partition("Next:")[2])[1:])
    tab = Reviewer(DecisionStore(tmp_path / "new.sqlite"))
    for _ in range(4):
        tab.press("a")
    assert "4 added" in command("merge", "zoo.csv", "new.sqlite", "--out", "grown.csv").out
    grown = (tmp_path / "grown.csv").read_text(encoding="cp1252")
    assert "owl,bird,forest,mice+voles,-\nhéron," in grown

    command("verify", out, "--kb", "zoo.csv", "--out", "verified.tsv", *served)
    ckbc.merge("zoo.csv", "verified.tsv", "verified.csv")
    assert (tmp_path / "verified.csv").read_text(encoding="cp1252") == grown

    command("verify", "zoo.csv", *flags, "--out", f"audit.{out}", *served)
    command("review", "revise", f"audit.{out}", "--audit")
    tab = Reviewer(DecisionStore(tmp_path / "audit.new.sqlite"), address="/?subject=héron")
    tab.press("r")
    [removed] = ckbc.merge("zoo.csv", "audit.new.sqlite", "fixed.csv").removed
    assert removed.subject == "héron"


def test_fill_follows_the_schema_and_its_triples_merge(command, served, tmp_path):
    (tmp_path / "new.txt").write_text("frog\nLion\nOwl\n")
    arguments = ("fill", "zoo.csv", "--new", "new.txt", *served)
    printed = command(*arguments, "--out", "new.parquet", "--merged", "grown.csv")
    assert [line.split()[:5] for line in printed.out.splitlines()[2:5]] == [
        ["class", "words", ";", "one", "closed,"],
        ["habitat", "words", ";", "one", "open,"],
        ["eats", "words", ";", "many", "open,"],
    ]
    assert re.search(r"class +known +7 +7 ", printed.out)
    assert "5 triples for 4 of 8 queries" in printed.err
    assert "4 gaps left empty, with nothing at a confidence of 0.7: sound 2, " in printed.err
    filled = pq.read_table("new.parquet")
    assert sorted(to_triples(filled)) == [
        ("cow", "class", "mammal"),
        ("frog", "class", "amphibian"),
        ("owl", "eats", "mice"),
        ("owl", "eats", "voles"),
        ("zebra", "habitat", "savanna"),
    ]
    shown = {tuple(one.values())[:3] for one in filled["cases"][1].as_py()}
    assert {("owl", "habitat", "forest"), ("owl", "class", "bird")} < shown
    grown = (tmp_path / "grown.csv").read_text()
    assert 'owl,bird,forest,"mice; voles",-' in grown
    command("merge", "zoo.csv", "new.parquet", "--out", "merged.csv")
    assert (tmp_path / "merged.csv").read_text() == grown

    command(*arguments, "-n", 1, "--out", "other.parquet")
    assert pq.read_table("other.parquet")["subject"].to_pylist().count("owl") == 1
    (tmp_path / "gaps.csv").write_text("subject,relation\nCow,eats\nowl,sound\n")
    command("fill", "zoo.csv", "--gaps", "gaps.csv", "--out", "cow.parquet", *served)
    assert to_triples(pq.read_table("cow.parquet")) == [("cow", "eats", "hay")]
    advice = command(*arguments, "--min-confidence", "1", "--out", "none.parquet").err
    assert "which is empty" in advice and "ckbc review" not in advice


def test_a_backtest_is_paid_once(command, options):
    with chatting(knowing) as (url, asked):
        served = (*options, "--server", url, "--model", "m")
        table = json.loads(command("backtest", "zoo.csv", "--json", *served).out)
        rows = {row["relation"]: row for row in table}
        assert [rows["habitat"][name] for name in ("tested", "right", "gaps")] == [7, 7, 1]
        assert rows["habitat"]["commonest"] < 3
        assert "an estimate" in rows["eats"]["note"]
        asked.clear()
        command(
            "fill", "zoo.csv", "--relations", "habitat", "--send", "all", "--out", "a.csv", *served
        )
    assert [request["messages"][-1]["content"][:20] for request in asked] == [
        "The habitat of zebra"
    ]


def test_gaps_are_listed_without_a_model(command, options):
    listed = command("fill", "zoo.csv", "--wide", "--list-gaps", "--relations", "class,eats").out
    assert [line.split() for line in listed.splitlines()[-2:]] == [
        ["owl", "eats"],
        ["cow", "class"],
    ]
    long = ckbc.read_triples("zoo.csv", wide=True)
    gaps = ckbc.fill(long, new=["frog"], relations=["class"], list_gaps=True)
    assert gaps.to_pydict() == {"subject": ["cow", "frog"], "relation": ["class", "class"]}
    with pytest.raises(CkbcError, match="`gap` is 'cow'"):
        ckbc.fill(long, gaps=["cow"])


def test_one_local_model_proposes_and_verifies(options, monkeypatch):
    loads, load = [], LocalModel.__init__
    monkeypatch.setattr(LocalModel, "__init__", lambda *given: loads.append(1) or load(*given))
    filled = ckbc.fill("zoo.csv", new=["frog"], min_confidence=0, config="tiny.yaml")
    assert {"class", "eats"} <= set(filled["relation"].to_pylist())
    assert loads == [1]


def test_with_no_knowledge_base_to_test_on_a_confidence_errs_low(command, served):
    proposed = pa.table(
        {"subject": ["owl"], "relation": ["eats"], "object": ["mice"], "score": [-1]}
    )
    pq.write_table(proposed, "new.parquet")
    assert "errs low" in command("verify", "new.parquet", "--out", "alone.parquet", *served).err
    command("verify", "new.parquet", "--kb", "zoo.csv", "--out", "tested.parquet", *served)
    alone, tested = (pq.read_table(f"{name}.parquet") for name in ("alone", "tested"))
    assert alone.column_names == tested.column_names
    assert alone["confidence"][0].as_py() < 0.6 < tested["confidence"][0].as_py()


def test_complete_chooses_by_confidence(command, served):
    arguments = ("complete", "zoo.csv", "owl", "--relations", "eats,sound", "--wide", *served)
    assert json.loads(command(*arguments, "--json").out)[0]["object"] == "mice"
    printed = command(*arguments, "--min-confidence", 0.5, "--json")
    assert [(one["object"], one["confidence"]) for one in json.loads(printed.out)] == [
        ("voles", 0.8134)
    ]
    assert "For 1 of 2 queries" in printed.err
    assert "81%  voles" in command(*arguments, "--verify").out
    command(*arguments, "--verify", "--out", "owl.parquet")
    assert pq.read_table("owl.parquet")["confidence"].to_pylist()[0] == 0.8134


def test_a_model_folder_is_verified_by_another_model(fitted, models):
    model = ckbc.load(fitted, case_base=SMALL, verifier=models["llama"])
    found = model.complete("whisk", "UsedFor", n=2, verify=True)
    assert 1 > found[0].confidence >= found[-1].confidence > 0
    assert model.complete("whisk", "UsedFor", min_confidence=1) == []
    assert model.complete("whisk", "UsedFor")[0].confidence is None


def test_harvest_keeps_what_is_likely(command, served):
    asked = ("--wide", "--subjects", "owl,hen", "--relations", "eats", "--out", "new.parquet")
    printed = command("harvest", "zoo.csv", *asked, "--min-confidence", 0.7, *served)
    assert pq.read_table("new.parquet")["object"].to_pylist() == ["voles", "mice"]
    assert "1 of 2 queries end with no answer" in printed.err


@pytest.mark.parametrize(
    ("config", "precision"),
    [
        (None, "fastest"),
        ({"fill": {"precision": "auto"}}, "auto"),
        ({"complete": {"decoding": {"precision": "float32"}}}, "float32"),
    ],
)
def test_fill_has_a_precision_of_its_own(config, precision):
    options = fill_options(tiny.options(config), None, None)
    assert complete_recipe(options).settings.decoding.precision == precision
