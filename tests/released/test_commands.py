"""A program that uses every released command and flag, and every route of the review pages."""

import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import xlsxwriter
import yaml

import ckbc
from ckbc.cli.main import main
from released import stored
from released.pages import fields, reviewing, text
from released.pins import assert_same, assert_same_texts, expected
from released.stored import triples

pytestmark = pytest.mark.usefixtures("copies")

SUFFIXES = ["parquet", "tsv", "jsonl", "xlsx"]
QUERY = ("kettle", "AtLocation")
SMALL = ("--model", "base/gpt2", "--retriever", "base/encoder", "--device", "cpu")


@pytest.fixture
def command(capsys):
    def run(*arguments, status=0):
        found = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture
def facts(copies):
    return triples(ckbc.read_triples("kb.tsv"))


@pytest.fixture(params=["text", "workbook"])
def odd(request, facts):
    """The knowledge base in a file that needs reading options, and those options."""
    rows = [("ç", "b", "a"), *(fact[::-1] for fact in facts)]
    if request.param == "text":
        Path("odd.csv").write_text("\n".join(map(",".join, rows)), encoding="cp1252")
        return "odd.csv", "--columns", "a,b,ç", "--encoding", "cp1252"
    with xlsxwriter.Workbook("odd.xlsx") as book:
        book.add_worksheet("Other").write_row(0, 0, "xyz")
        sheet = book.add_worksheet("Facts")
        for number, row in enumerate(rows[1:]):
            sheet.write_row(number, 0, row)
    return "odd.xlsx", "--columns", "3,2,1", "--sheet", "Facts"


def jsonl(path):
    return list(map(json.loads, Path(path).read_bytes().splitlines()))


def test_version_and_help():
    def printed(*arguments):
        return subprocess.check_output([sys.executable, "-m", "ckbc", *arguments], text=True)

    assert printed("--version") == f"ckbc {version('ckbc')}\n"
    names = {"convert", "cases", "fit", "complete", "score", "harvest", "review", "run"}
    assert names <= set(printed("--help").split())


def test_a_mistake_has_status_2(command):
    assert "nowhere" in command("complete", "nowhere", *QUERY, status=2)


def test_convert(command, odd, facts):
    for suffix in SUFFIXES:
        command("convert", odd[0], f"out.{suffix}", *odd[1:])
        assert triples(ckbc.read_triples(f"out.{suffix}")) == facts


def test_cases(command, odd, facts):
    asked = ("cases", odd[0], *QUERY, *odd[1:], "--retriever", "base/encoder", "--device", "cpu")
    cases = json.loads(command(*asked, "-k", 2, "--json"))
    assert_same_texts(cases, expected("stored")["cases"])
    assert set(triples(cases)) < set(facts)
    assert all(case["object"] in command(*asked) for case in cases)


def test_fit(command, odd):
    asked = ("fit", *odd, "--out", "model", *SMALL, "--config", "overlay.yaml", "--minutes", 30)
    asked += ("--phrase", "IsA=is one kind of")
    command(*asked, status=2)
    assert "AtLocation" in command(*asked, "--overwrite", "--seed", 1)
    held_out = ckbc.load("model").held_out
    command(*asked, "--overwrite", "--seed", 2)
    assert ckbc.load("model").held_out != held_out


def test_complete(command):
    def complete(*arguments):
        return json.loads(command("complete", "model", *arguments, "--json", "--device", "cpu"))

    found = complete(*QUERY)
    rows = [
        [*triples([r])[0], r["score"], stored.plain_cases(r["cases"]), r["known"]] for r in found
    ]
    assert_same_texts(rows, expected("stored")["retained"]["one"][:1])
    found = complete(*QUERY, "-n", 3)
    least = (found[1]["score"] + found[2]["score"]) / 2
    assert complete(*QUERY, "-n", 3, "--min-score", least) == found[:2]
    printed = command("complete", "model", *QUERY, "-n", 3)
    assert found[0]["object"] in printed
    assert found[0]["cases"][0]["object"] in printed

    relations = ckbc.load("model").relations
    assert [row["relation"] for row in complete("owl", "--relations", "all")] == relations
    Path("subjects.txt").write_text("owl\nkettle\n")
    found = complete("--queries", "subjects.txt", "--relations", "IsA,PartOf")
    assert [row[:2] for row in triples(found)] == [
        (subject, relation) for subject in ("owl", "kettle") for relation in ("IsA", "PartOf")
    ]


def test_complete_with_files(command, odd, facts):
    Path("few.tsv").write_text("subject\trelation\tobject\npen\tAtLocation\tdesk\n")
    command("complete", "model", "--queries", *odd, "--case-base", "few.tsv", "--out", "out.jsonl")
    found = jsonl("out.jsonl")
    assert [row[:2] for row in triples(found)] == [fact[:2] for fact in facts]
    assert triples(found[0]["cases"]) == [("pen", "AtLocation", "desk")]
    assert {"score", "known"} < found[0].keys()
    [found] = json.loads(command("complete", "model", *QUERY, "--case-base", *odd, "--json"))
    assert set() < set(triples(found["cases"])) < set(facts)


def test_score(command, odd):
    asked = ("score", *odd, "--references", "kb.tsv", "--train", "kb.tsv")
    scores = json.loads(command(*asked, "--json"))
    assert_same(scores, expected("stored")["scores"])
    assert re.search(r"chrf\s+100\.00", command(*asked))


def test_harvest(command, odd):
    overlay = yaml.safe_load(Path("overlay.yaml").read_bytes())
    overlay["harvest"]["command"]["tuning"]["method"] = "none"
    Path("untuned.yaml").write_text(yaml.safe_dump(overlay))
    Path("subjects.txt").write_text("kettle\nwhisk\n")
    template = "{subject} serves for {object}"

    def harvest(out, *arguments):
        asked = (
            "--relations",
            "UsedFor,IsA",
            "--template",
            f"UsedFor={template}",
            "--seed",
            7,
            "--tune",
        )
        command(
            "harvest", *odd, "--out", out, *SMALL, "--config", "untuned.yaml", *asked, *arguments
        )
        return triples(jsonl(out))

    asked = {"subjects": ["kettle", "whisk"], "relations": ["UsedFor", "IsA"], "seed": 7, "keep": 1}
    every = ckbc.harvest(
        "kb.tsv", tune=True, config=overlay, templates={"UsedFor": template}, **asked
    )
    half = harvest("half.jsonl", "--subjects", "kettle,whisk", "--keep", 0.5)
    assert half == triples(every)[: round(len(every) / 2)]
    least = sum(every["score"].to_pylist()[1:3]) / 2
    assert harvest("two.jsonl", "--subjects", "subjects.txt", "--min-score", least) == half[:2]


def test_review_export_and_retain(command):
    for suffix in SUFFIXES:
        command("review", "export", "review.sqlite", f"out.{suffix}")
        assert triples(ckbc.read_triples(f"out.{suffix}")) == stored.ACCEPTED
    assert_same(jsonl("out.jsonl"), expected("stored")["exported"])
    command("review", "retain", "review.sqlite", "model", "--undo")
    assert "Likes" not in ckbc.load("model").relations
    command("review", "retain", "review.sqlite", "model", "--device", "cpu")
    assert_same_texts(stored.of_retained(ckbc.load("model")), expected("stored")["retained"])


def status_under(browser, name):
    return browser.session.get(browser.address, headers={"Host": name}, timeout=60).status_code


def test_revising_a_file_with_reading_options(odd, facts):
    with reviewing("revise", *odd, "--host", "127.0.0.1", "--allow-host", "ours.test") as browser:
        browser.decide(facts[1][0], "accepted")
        assert triples(browser.exported()) == facts[1:2]
        assert [status_under(browser, name) for name in ("ours.test", "other.test")] == [200, 400]
    assert Path("odd.sqlite").is_file()


def test_the_revising_page():
    stored.write_candidates("new.jsonl")
    Path("known.tsv").write_text("subject\trelation\tobject\nwhisk\tMadeOf\tthin wire\n")
    given = ("--model", "model", "--kb", "known.tsv", "--store", "mine.sqlite", "--device", "cpu")
    with reviewing("revise", "new.jsonl", *given) as browser:
        first = browser.get("/")
        assert all(part in text(first) for part in ("beating eggs", "frying", "thin wire"))
        for name in ("icon.svg", "page.css", "keys.js"):
            assert browser.get(f"/static/{name}").content
        for view, shown in [
            ({"relation": "AtLocation"}, "moon"),
            ({"subject": "oven"}, "bakery"),
            ({"max_score": -0.35}, "crème"),
            ({"min_score": -0.05}, None),
            ({"show": 5}, "cheese"),
        ]:
            assert fields(browser.get("/", **view)).get("object") == shown

        for decision in stored.DECISIONS:
            browser.decide(*decision)
        assert fields(browser.undo_latest())["object"] == "cheese"
        assert "crème" in text(browser.get("/decided"))
        older = text(browser.get("/decided", start=1))
        assert ("crème" in older, "serving soup" in older) == (False, True)
        for suffix in SUFFIXES:
            Path(f"out.{suffix}").write_bytes(browser.get(f"/accepted.{suffix}").content)
            assert triples(ckbc.read_triples(f"out.{suffix}")) == stored.ACCEPTED

        query = {"subject": "kettle", "relation": "AtLocation"}
        best = expected("stored")["retained"]["one"][0]
        assert best[4]["cases"][0].rpartition(" | ")[2] in text(browser.get("/ask", **query))
        [first, *_] = ckbc.load("model").complete(**query, n=3)
        assert fields(browser.post("/ask", {}, **query))["object"] == first.object

        def liked():
            return {case.object for case in ckbc.load("model").complete("dog", "Likes")[0].cases}

        browser.undo_latest()
        browser.decide("cat", "accepted", {"object": "fish"})
        browser.post("/retain", {})
        assert liked() == {"crème", "fish"}
        browser.post("/retain", {"undo": ""})
        assert liked() == {"crème"}
    assert Path("mine.sqlite").is_file()


def test_the_rating_page():
    shutil.copy("ratings/table3.json", "tasks.json")
    ids = expected("stored")["task_ids"]
    given = ("--host", "127.0.0.1", "--allow-host", "ours.test")
    with reviewing("rate", "tasks.json", *given) as browser:
        assert 'name="name"' in browser.get("/").text
        assert status_under(browser, "ours.test") == 200
        answers = stored.answers("Cy", 1)
        assert fields(browser.rate("Cy", answers))["task"] == ids[1]
        assert_same(fields(browser.get("/rate", name="cy ", task=ids[0])), answers)
        assert fields(browser.get("/rate", name="Di"))["task"] == ids[0]
    assert Path("tasks.sqlite").is_file()
