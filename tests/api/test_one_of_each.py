"""Every way in reads a file, words a triple and ranks an answer in the same way."""

import inspect
import json
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
import yaml
from pyarrow.csv import read_csv

import ckbc
import tiny
from ckbc.cli.commands import app
from ckbc.errors import CkbcError
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import to_triples
from ckbc.review import server
from servers import chatting

FACTS = [
    ("lion", "habitat", "savanna"),
    ("café owl", "habitat", "forêt"),
    ("hen", "habitat", "farm"),
    ("hen", "eats", "seeds"),
]


def write_csv(name, rows, header=("subject", "relation", "object"), encoding="utf-8"):
    lines = [header, *rows] if header else rows
    Path(name).write_text("".join(",".join(row) + "\n" for row in lines), encoding=encoding)
    return name


@pytest.fixture(autouse=True)
def folder(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CKBC_CACHE_DIR", str(tmp_path / "cache"))
    Path("tiny.yaml").write_text(yaml.safe_dump(tiny.config(models)))


def two_sheets(name, rows):
    with xlsxwriter.Workbook(name) as book:
        for title, content in (("Old", [("a", "b", "c")]), ("Facts", rows)):
            sheet = book.add_worksheet(title)
            for number, row in enumerate([("subject", "relation", "object"), *content]):
                sheet.write_row(number, 0, row)
    return name


@pytest.fixture(params=["encoding", "names", "positions", "sheet"])
def odd(request, folder):
    """FACTS in a file that needs an option, and that option."""
    backwards = [fact[::-1] for fact in FACTS]
    return {
        "encoding": lambda: (
            write_csv("odd.csv", FACTS, encoding="cp1252"),
            "--encoding",
            "cp1252",
        ),
        "names": lambda: (write_csv("odd.csv", backwards, tuple("cba")), "--columns", "a,b,c"),
        "positions": lambda: (write_csv("odd.csv", backwards, None), "--columns", "3,2,1"),
        "sheet": lambda: (two_sheets("odd.xlsx", FACTS), "--sheet", "Facts"),
    }[request.param]()


def test_a_reading_option_reaches_the_reviews_knowledge_base(command, odd, monkeypatch):
    pages = []
    monkeypatch.setattr(server, "serve", lambda app, *_: pages.append(app.test_client().get("/")))
    write_csv("new.csv", [("café owl", "eats", "crème")])
    command("review", "revise", "new.csv", "--kb", *odd)
    assert all(text in pages[0].text for text in ("crème", "forêt"))


def test_a_reading_option_reaches_the_references(command, odd):
    printed = command("score", write_csv("ours.csv", FACTS), "--json", "--references", *odd)
    assert (json.loads(printed.out)["exact"], json.loads(printed.out)["queries"]) == (100, 4)


def test_a_reading_option_reaches_the_new_subjects(command):
    Path("new.txt").write_text("zébu\n", encoding="cp1252")
    asked = ("fill", write_csv("kb.csv", FACTS), "--new", "new.txt", "--list-gaps")
    assert "--encoding" in command(*asked, status=2).err
    printed = command(*asked, "--encoding", "cp1252")
    assert "zébu" in printed.out
    assert "Ã" not in command(*asked, "--encoding", "cp1252", "--relations", "eats").out


def test_an_option_that_fits_no_file_is_refused(command):
    files = (write_csv("ours.csv", FACTS), "--references", write_csv("kb.csv", FACTS))
    assert "'term'" in command("score", *files, "--columns", "term,link,value", status=2).err


def test_a_function_takes_the_sheet_that_its_message_asks_for():
    with pytest.raises(CkbcError, match="sheet"):
        ckbc.fill(two_sheets("kb.xlsx", FACTS), list_gaps=True)
    gaps = ckbc.fill("kb.xlsx", new=["cow"], gaps=[], list_gaps=True, sheet="Facts")
    assert gaps["relation"].to_pylist() == ["habitat", "eats"]


@pytest.mark.parametrize(
    "name",
    [
        "backtest",
        "cases",
        "complete",
        "convert",
        "fill",
        "fit",
        "harvest",
        "merge",
        "score",
        "verify",
    ],
)
def test_a_command_and_its_function_have_the_same_described_options(name):
    function, command = getattr(ckbc, name), app[name].default_command
    ours, theirs = (set(inspect.signature(one).parameters) for one in (function, command))
    assert ours == theirs - {"json", "show", "no_gaps"}
    assert not [option for option in theirs if f"\n    {option}: " not in command.__doc__]
    assert "Example:" in function.__doc__


def test_each_commands_help_has_an_example_that_parses():
    names = [[name] for name in app if name not in ("review", "run")]
    names += [["review", name] for name in app["review"]]
    for words in (words for words in names if not words[-1].startswith("-")):
        command = reduce(getitem, words, app).default_command
        examples = re.findall(r"(?m)^ckbc (.*)", command.__doc__)
        assert examples, words
        for example in examples:
            assert app.parse_args(example, exit_on_error=False)[0] is command


def test_a_harvest_samples_and_verifies_in_the_sentences_that_verify_uses(command):
    def answer(request):
        return "Yes" if request["messages"][-1]["content"].endswith("True?") else "tundra"

    def sent(requests):
        texts = {request["messages"][-1]["content"] for request in requests}
        requests.clear()
        return {text.splitlines()[-1] for text in texts}

    kb = write_csv("kb.csv", FACTS)
    with chatting(answer) as (url, asked):
        served = ("--server", url, "--model", "m", "--config", "tiny.yaml")
        harvest = ("harvest", kb, "--subjects", "lion", *served)
        command(*harvest, "--no-verify", "--out", "plain.csv")
        assert sent(asked) == {"The habitat of lion is"}
        command("verify", "plain.csv", "--kb", kb, *served)
        assert sent(asked) == {"The habitat of lion is tundra. True?"}
        command(*harvest, "--out", "verified.jsonl")
        assert not asked
    [row] = map(json.loads, Path("verified.jsonl").read_text().splitlines())
    assert (row["object"], row["confidence"] > 0.6) == ("tundra", True)
    assert "confidence" not in Path("plain.csv").read_text()


def test_a_local_harvest_tunes_only_when_asked(command):
    asked = ("harvest", tiny.EXAMPLE_KB, "--subjects", "kettle", "--config", "tiny.yaml")
    sampled = command(*asked, "--out", "sampled.parquet")
    tuned = command(*asked, "--out", "tuned.parquet", "--tune")
    assert ("Dev loss" in sampled.err, "Dev loss" in tuned.err) == (False, True)
    first, second = (pd.read_parquet(f"{name}.parquet") for name in ("sampled", "tuned"))
    assert list(first["confidence"]) == sorted(first["confidence"], reverse=True)
    assert (len(first) > 0, len(second) > 0, "confidence" in second) == (True, True, False)
    fewer = ckbc.harvest(tiny.EXAMPLE_KB, subjects="kettle", config="tiny.yaml", keep=0.1)
    assert 0 < len(fewer) < len(first)


def test_a_completion_shows_all_of_its_fields():
    model = ckbc.load(FACTS, config="tiny.yaml")
    completions = model.complete("cow", "habitat", verify=True)
    frame = pd.DataFrame(completions)
    assert list(frame["confidence"]) == [completions[0].confidence]
    assert list(frame["cut_off"]) == [completions[0].cut_off]
    assert f"confidence={completions[0].confidence}" in repr(completions[0])


@pytest.mark.parametrize("form", ["file", "table", "completions"])
def test_score_takes_the_answer_that_fill_puts_first(form):
    rows = [("hen", "eats", "seeds", "0.9", "-2"), ("hen", "eats", "rocks", "0.7", "-1")]
    header = ("subject", "relation", "object", "confidence", "score")
    predictions = write_csv("filled.csv", rows, header)
    if form == "table":
        predictions = read_csv(predictions)
    elif form == "completions":
        predictions = [
            ckbc.Completion(*row[:3], float(row[4]), [], False, confidence=float(row[3]))
            for row in rows
        ]
    assert ckbc.score(predictions, FACTS[3:])["exact"] == 100


def test_a_knowledge_base_knows_where_each_triple_came_from():
    sheet = [("lion", "savanna", "zebras; gnus"), ("", "", ""), ("hen", "", "seeds")]
    kb = read_kb(write_csv("zoo.csv", sheet, ("animal", "lives_in", "feeds_on")))
    assert [(row, one.object) for row, one in zip(kb.rows, to_triples(kb.table), strict=True)] == [
        (2, "savanna"),
        (2, "zebras"),
        (2, "gnus"),
        (4, "seeds"),
    ]
    assert (kb.gaps, kb.path) == ([("hen", "lives_in")], Path("zoo.csv"))
