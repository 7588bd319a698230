import json
import shutil

import pytest

import ckbc
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats import writing
from ckbc.formats.reading import read_predictions
from ckbc.kb import wording as templates
from ckbc.kb.triples import Query
from ckbc.models import Runtime
from ckbc.models.folder import ModelFolder
from ckbc.pipeline import engine, select
from ckbc.pipeline.jobs import complete
from ckbc.pipeline.prompts import Generator


@pytest.fixture(scope="module")
def model(fitted):
    return ckbc.load(fitted)


def test_several_objects_are_distinct_best_first_and_cut_off_by_score(model):
    completions = model.complete(" kettle ", "UsedFor", n=5)
    scores = [completion.score for completion in completions]
    assert len({completion.object for completion in completions}) == 5
    assert scores == sorted(scores, reverse=True)
    assert model.complete("kettle", "UsedFor", n=5, min_score=scores[2]) == completions[:3]
    cases = completions[0].cases
    assert [case.relation for case in cases if case.subject != "kettle"] == ["UsedFor"] * 5


def test_a_model_keeps_its_sentences_when_ours_change(fitted, monkeypatch):
    monkeypatch.setitem(templates.TEMPLATES, "UsedFor", "{subject} serves for {object}")
    folder = ModelFolder.open(fitted)
    generator = Generator.described(
        folder.load_model(Runtime("cpu", 1), "float32"), folder.description
    )
    assert generator.prompt(Query("whisk", "UsedFor"), []).query == "whisk is used for"


def test_one_object_is_chosen_as_the_model_was_fitted_to(model, fitted, tmp_path, monkeypatch):
    offered = []
    monkeypatch.setattr(select, "most_agreed", lambda samples: offered.append(samples) or 1)
    assert model.complete("kettle", "UsedFor")
    assert not offered

    file = shutil.copytree(fitted, tmp_path / "model") / "ckbc.json"
    description = json.loads(file.read_text())
    assert description["decoding"].pop("choose") == "likeliest"
    file.write_text(json.dumps(description))
    [completion] = ckbc.load(file.parent).complete("kettle", "UsedFor")
    [samples] = offered
    assert sum(count for *_, count in samples) == description["decoding"]["samples"] > 1
    assert completion.score == samples[1][1]


def test_another_case_base_gives_the_cases_and_the_known_marks(fitted):
    others = [("ladle", "UsedFor", "serving soup")]
    [first] = ckbc.load(fitted, case_base=others).complete("whisk", "UsedFor")
    assert [case[:3] for case in first.cases] == others
    assert not first.known
    [again] = ckbc.load(fitted, case_base=[*others, first[:3]]).complete("whisk", "UsedFor")
    assert (again.object, again.known) == (first.object, True)


@pytest.mark.parametrize(
    ("subject", "relation", "message"),
    [
        ("kettle", "usedfro", "Did you mean 'UsedFor'"),
        ("kettle", "Zzz", "Choose from: AtLocation, CapableOf"),
        (" ", "UsedFor", "subject is empty"),
        ("word " * 5000, "UsedFor", "Shorten the subject"),
    ],
    ids=["misspelt", "unknown", "empty", "long"],
)
def test_a_query_that_cannot_be_asked(model, subject, relation, message):
    with pytest.raises(CkbcError, match=message):
        model.complete(subject, relation)


@pytest.mark.parametrize(
    "name",
    [
        "ckbc.json",
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "case_base.parquet",
        "query_encoder/model.safetensors",
    ],
)
@pytest.mark.parametrize("damage", ["cut", "gone"])
def test_a_damaged_folder_gets_one_message(command, fitted, tmp_path, name, damage):
    file = shutil.copytree(fitted, tmp_path / "model") / name
    file.write_bytes(file.read_bytes()[:100])
    if damage == "gone":
        file.unlink()
    printed = command("complete", tmp_path / "model", "owl", "IsA", status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert str(tmp_path / "model") in printed.err


def test_a_folder_from_a_later_release_says_so(fitted, tmp_path):
    description = json.loads((fitted / "ckbc.json").read_text())
    (tmp_path / "ckbc.json").write_text(json.dumps(description | {"format_version": 3, "new": 1}))
    with pytest.raises(CkbcError, match=r"format version 3.*Upgrade ckbc"):
        ckbc.load(tmp_path)


def test_the_command_prints_what_the_api_returns(command, fitted, model):
    expected = model.complete("owl", "IsA", n=2)
    printed = json.loads(command("complete", fitted, "owl", "IsA", "-n", "2", "--json").out)
    assert printed == [
        row._asdict() | {"cases": [case._asdict() for case in row.cases]} for row in expected
    ]
    text = command("complete", fitted, "owl", "IsA", "-n", "2").out
    assert f"{expected[1].score:.2f}  {expected[1].object}" in text
    assert expected[0].cases[2].subject in text
    nothing = command("complete", fitted, "owl", "IsA", "--min-score", "-0.001", "--json")
    assert (json.loads(nothing.out), "1 of 1" in nothing.err) == ([], True)


@pytest.mark.parametrize("suffix", ["parquet", "tsv", "jsonl", "xlsx"])
def test_a_file_of_subjects_is_asked_several_relations(command, fitted, model, tmp_path, suffix):
    subjects, out = tmp_path / "subjects.txt", tmp_path / f"out.{suffix}"
    subjects.write_text("=owl\nant\n=owl\n")
    command("complete", fitted, "--queries", subjects, "--relations", "IsA,MadeOf", "--out", out)
    rows = read_predictions(out, ReadOptions()).to_pylist()
    asked = [(subject, relation) for subject in ("=owl", "ant") for relation in ("IsA", "MadeOf")]
    assert [(row["subject"], row["relation"], row["object"]) for row in rows] == [
        model.complete(*query)[0][:3] for query in asked
    ]


def test_an_interrupted_file_goes_on_and_its_work_serves_any_output(
    command, fitted, tmp_path, monkeypatch
):
    (tmp_path / "subjects.txt").write_text("".join(f"thing {number}\n" for number in range(10)))
    asking = ("complete", fitted, "--queries", tmp_path / "subjects.txt", "--relations", "IsA")
    monkeypatch.setattr(complete, "QUERIES_PER_BLOCK", 4)
    command(*asking, "--out", tmp_path / "unbroken.jsonl")
    propose, asked = engine.propose, []

    def interrupted_once(generator, queries, *arguments):
        asked.append(len(queries))
        if len(asked) == 3:
            raise KeyboardInterrupt
        return propose(generator, queries, *arguments)

    monkeypatch.setattr(engine, "propose", interrupted_once)
    assert "kept in" in command(*asking, "--out", tmp_path / "new.xlsx", status=130).err
    command(*asking, "-n", "2", "--out", tmp_path / "other.tsv")
    assert asked == [4, 4, 2, 4, 4, 2]
    command(*asking, "--out", tmp_path / "new.jsonl")
    assert asked[6:] == [2]
    assert (tmp_path / "new.jsonl").read_text() == (tmp_path / "unbroken.jsonl").read_text()
    assert not list(tmp_path.glob("*.unfinished"))


@pytest.mark.parametrize(
    ("subject", "rows", "message"), [("a\x07", 99, "cannot hold"), ("a", 5, "10 rows")]
)
def test_what_xlsx_cannot_hold_is_refused_before_the_work(
    command, fitted, tmp_path, monkeypatch, subject, rows, message
):
    monkeypatch.delattr(engine, "propose")
    monkeypatch.setattr(writing, "XLSX_ROWS", rows)
    out = ("--out", tmp_path / "new.xlsx")
    assert message in command("complete", fitted, subject, "IsA", "-n", "10", *out, status=2).err
    assert not list(tmp_path.iterdir())


def test_a_bad_last_query_stops_the_command_before_it_generates(command, fitted, tmp_path):
    queries = tmp_path / "queries.csv"
    queries.write_text("subject,relation\n" + "".join(f"s{n},IsA\n" for n in range(600)) + "a,Is\n")
    printed = command("complete", fitted, "--queries", queries, status=2)
    assert (printed.out, "Did you mean 'IsA'" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give either SUBJECT"),
        (["owl"], "either RELATION or --relations"),
        (["owl", "IsA", "--min-score", "0.5"], "--min-score is 0.5"),
        (["owl", "IsA", "--out", "x.doc"], ".parquet"),
    ],
)
def test_a_misuse_is_explained(command, fitted, arguments, message):
    assert message in command("complete", fitted, *arguments, status=2).err
