import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from lxml import html
from werkzeug.test import Client

import ckbc
from ckbc.cli.main import main
from ckbc.errors import CkbcError
from ckbc.formats.notes import Note, with_note
from ckbc.formats.writing import write_table
from ckbc.kb.triples import Triple, to_table, to_triples
from ckbc.review import decisions_page
from ckbc.review import leases as leases
from ckbc.review.revising_page import revising_app
from ckbc.review.server import percent, under_secret
from ckbc.review.stores.decisions import DecisionStore
from reviewing import Reviewer, store_of, verified_file

AWKWARD = Path(__file__).parents[1] / "kb/inputs/awkward_words.tsv"
FORMATS = ["parquet", "tsv", "jsonl", "xlsx"]
CASE = {"subject": "007", "relation": "IsA", "object": 'a "spy"', "similarity": 0.5}


@pytest.mark.parametrize("suffix", FORMATS)
def test_scores_and_cases_reach_the_export_in_every_format(tmp_path, suffix):
    rows = [
        {"subject": "a", "relation": "IsA", "object": "", "score": -1.0, "cases": [CASE] * 2},
        {"subject": "", "relation": "IsA", "object": "x", "score": -1.0, "cases": [CASE] * 3},
        {"subject": "b", "relation": "IsA", "object": "1.50", "score": -0.5, "cases": [CASE]},
        {"subject": "c", "relation": "IsA", "object": "y", "score": None, "cases": []},
    ]
    write_table(pa.Table.from_pylist(rows), tmp_path / f"in.{suffix}")
    store = store_of(tmp_path / f"in.{suffix}")
    reviewer = Reviewer(store)
    assert reviewer.texts("//ul[contains(@class, 'cases')]/li") == ['007 is a kind of a "spy"0.50']
    reviewer.press("a")
    reviewer.press("a", object="z")
    first, second = store.export().to_pylist()
    assert (first["object"], first["proposed_score"], first["cases"]) == ("1.50", -0.5, [CASE])
    assert first["origin"].endswith(" 4" if suffix in ("tsv", "xlsx") else " 3")
    assert (second["object"], second["proposed_object"], second["cases"]) == ("z", "y", [])
    out = tmp_path / f"out.{suffix}"
    assert main(["review", "export", str(store.path), str(out)]) == 0
    assert to_triples(ckbc.read_triples(out)) == [("b", "IsA", "1.50"), ("c", "IsA", "z")]


def test_awkward_words_stay_text_on_the_page_and_in_the_download(tmp_path):
    triples = to_triples(ckbc.read_triples(AWKWARD))
    reviewer = Reviewer(store_of(AWKWARD, tmp_path))
    for triple in triples:
        assert reviewer.texts("//h1/bdi") == [triple.subject, triple.object]
        assert reviewer.page.xpath("//input[@name='object']/@value") == [triple.object]
        assert not reviewer.page.xpath("//b")
        reviewer.press("a")
    (tmp_path / "got.xlsx").write_bytes(reviewer.client.get("/accepted.xlsx").data)
    assert to_triples(ckbc.read_triples(tmp_path / "got.xlsx")) == triples


def test_progress_follows_decisions_and_their_undoing(candidates):
    reviewer = Reviewer(store_of(candidates), [Triple("Whisk", "MadeOf", "wire")])
    for key in "ar":
        reviewer.press(key)
    assert reviewer.texts("//table/tr/td")[6:] == ["UsedFor", "2 / 2", "50%"]
    assert reviewer.texts("//ul[contains(@class, 'known')]/li") == [
        "Whisk is made of wire",
        "whisk is used for beating eggs",
    ]
    reviewer.press("u")
    assert reviewer.sentence == "ladle is used for soup"
    assert reviewer.texts("//table/tr/td")[6:] == ["UsedFor", "1 / 2", "100%"]
    reviewer.press("u")
    assert reviewer.texts("//table/tr/td")[:3] == ["All", "0 / 4", "–"]


@pytest.mark.parametrize(
    ("address", "subjects"),
    [
        ("/?relation=AtLocation", ["whisk", "sieve"]),
        ("/?min_score=-0.25&relation=", ["whisk", "ladle"]),
        ("/?min_score=-1&max_score=-0.15", ["ladle", "whisk"]),
        ("/?subject=ladle", ["ladle"]),
        ("/?relation=' OR 1 --", []),
    ],
)
def test_a_filter_lasts_from_one_decision_to_the_next(candidates, address, subjects):
    reviewer = Reviewer(store_of(candidates), address=address)
    for subject in subjects:
        assert reviewer.texts("//h1/bdi")[0] == subject
        reviewer.press("r")
    assert (reviewer.status, reviewer.texts("//h1/bdi")) == (200, [])


def test_a_repeated_request_counts_once_even_after_undoing(candidates):
    store = store_of(candidates)
    reviewer = Reviewer(store)
    accepting = reviewer.request("a")
    reviewer.send(*accepting)
    reviewer.send(*accepting)
    assert (reviewer.status, len(store.export())) == (200, 1)
    undoing = reviewer.request("u")
    reviewer.send(*undoing)
    reviewer.send(*accepting)
    assert not store.accepted()
    reviewer.press("a")
    reviewer.send(*undoing)
    assert len(store.accepted()) == sum(row["decided"] for row in store.progress()) == 1


def test_a_second_reviewer_neither_overrules_nor_undoes_the_first(candidates):
    store = store_of(candidates)
    first, second = Reviewer(store), Reviewer(store)
    first.press("a")
    second.press("r")
    assert (second.status, second.sentence) == (400, "Not saved")
    second.see(second.client.get("/"))
    second.press("r")
    first.see(first.client.get("/"))
    first.press("u")
    assert [(row["verdict"], row["subject"]) for row in store.decided(9, 0)] == [
        ("rejected", "ladle")
    ]


def test_undoing_what_a_colleague_has_overruled_says_so(candidates):
    store = store_of(candidates)
    first, second = Reviewer(store), Reviewer(store)
    first.press("a")
    for key in "ry":
        second.press(key)
    first.press("u")
    assert "Nothing was undone" in first.alerts
    assert "beating eggs” is rejected" in first.alerts
    second.press("u")
    assert (second.alerts, store.labels()) == ("", {})


def test_the_search_finds_the_sentence_as_it_is_shown(tmp_path):
    file = tmp_path / "in.tsv"
    file.write_text("subject\trelation\tobject\nhare\tfoe\tfox\nowl\tfoe\tcat\nowl\tIsA\tbird\n")
    reviewer = Reviewer(store_of(file), templates={"foe": "{subject}'s kind is hunted by {object}"})
    for key in "aaa":
        reviewer.press(key)
    for words, count in (("is hunted by", 2), ("Hare's", 1), ("foe cat", 1), ("kind of", 1)):
        reviewer.open(f"/decided?words={words}")
        assert len(reviewer.texts("//button[@name='decision']")) == count


def test_an_edit_is_not_kept_and_shows_what_it_replaced(tmp_path):
    auditor = Reviewer(store_of(verified_file(tmp_path / "in.tsv", 10), audit=True))
    for key, text in zip("aaaaarrraa", ["true"] * 8 + ["fixed"] * 2, strict=True):
        auditor.press(key, object=text)
    assert auditor.texts("//table/tr/td")[:3] == ["All", "10 / 10", "50%"]
    assert auditor.texts("//li//del") == ["true"] * 2


def test_no_share_is_rounded_to_all_or_none():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.996, 1)] == [
        "0%",
        "1%",
        "50%",
        "99%",
        "100%",
    ]


def test_only_the_address_with_the_secret_is_answered(candidates):
    store = store_of(candidates)
    client = Client(under_secret(revising_app(store, [], None), "abc"))
    decision = {"candidate": 1, "verdict": "accepted"}
    for start in ("", "/ab", "/abcd", "/é", "/static/..", "//abc"):
        assert client.get(f"{start}/decided").status_code == 403
        assert client.post(f"{start}/decide", data=decision).status_code == 403
    assert not store.accepted()
    page = html.fromstring(client.get("/abc").text)
    assert all(
        link.startswith("/abc/") for link in page.xpath("//@href|//@src|//@action|//@formaction")
    )
    assert client.post("/abc/decide", data=decision).location == "/abc/"


def test_an_empty_edit_is_refused(candidates):
    store = store_of(candidates)
    reviewer = Reviewer(store)
    reviewer.press("a", object="  ")
    assert (reviewer.status, store.decided(1, 0)) == (400, [])


def test_a_changed_file_adds_its_new_rows_and_keeps_the_decisions(candidates, caplog):
    Reviewer(store_of(candidates)).press("a")
    candidates.write_text(candidates.read_text() + "pan\tIsA\ttool\t0\npot\tIsA\t\t0\n")
    caplog.set_level("INFO", "ckbc")
    store = store_of(candidates)
    assert "1 new candidate; left out 4 that the store has already, 1 with an empty" in caplog.text
    assert store.accepted() == {("whisk", "UsedFor", "beating eggs")}


def test_a_faulty_file_adds_nothing(tmp_path):
    file = tmp_path / "in.tsv"
    file.write_text("subject\trelation\tobject\tcases\na\tIsA\tb\t[]\nc\tIsA\td\tthree\n")
    with pytest.raises(CkbcError, match="line 3 has cases"):
        store_of(file)
    assert DecisionStore(tmp_path / "store.sqlite").progress() == []


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 4", "Upgrade ckbc"), ("application_id = 0", "not a review store")],
)
def test_a_newer_or_foreign_store_is_refused_untouched(candidates, change, message):
    path = store_of(candidates).path
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA {change}")
    before = path.read_bytes()
    with pytest.raises(CkbcError, match=message):
        DecisionStore(path, create=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("revise", "Give a FILE"),
        ("revise missing.tsv", "There is no file"),
        ("revise candidates.tsv --store candidates.tsv", "is a review store"),
        ("revise --model missing", "no model folder"),
        ("revise candidates.tsv --audit --model m", "Leave out --model"),
        ("export missing.sqlite out.tsv", "no review store"),
        ("rate missing.json", "snakemake table3"),
    ],
)
def test_a_mistake_gets_one_message(candidates, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(candidates.parent)
    assert main(["review", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert list(candidates.parent.iterdir()) == [candidates]


@pytest.mark.parametrize("job", ["--audit", "--precision=0.9"])
def test_an_audit_and_a_precision_need_confidences(candidates, capsys, job):
    assert main(["review", "revise", str(candidates), job]) == 2
    assert "`ckbc verify" in capsys.readouterr().err


@pytest.mark.parametrize("precision", ["90", "1", "nan", "high"])
def test_a_precision_is_a_share(candidates, capsys, precision):
    assert main(["review", "revise", str(candidates), "--precision", precision]) == 2
    assert "--precision" in capsys.readouterr().err


def test_triples_are_worded_as_they_were_generated_unless_the_user_says_otherwise(tmp_path):
    file, relations = tmp_path / "in.parquet", ["animal_class", "diet", "habitat"]
    table = to_table([Triple("capybara", relation, "x") for relation in relations])
    noted = {"animal_class": "A {subject} is a {object}", "diet": "A {subject} eats {object}"}
    write_table(with_note(table, Note(templates=noted)), file)
    store = store_of(file)
    file.unlink()
    reviewer = Reviewer(store, phrases={"diet": "lives on"})
    for sentence in ("A capybara is a x", "capybara lives on x", "The habitat of capybara is x"):
        assert reviewer.sentence == sentence
        reviewer.press("a")


def test_an_audit_goes_least_likely_first_and_records_what_to_change(tmp_path):
    file = tmp_path / "verified.tsv"
    file.write_text(
        "subject\trelation\tobject\tconfidence\n"
        "owl\tIsA\tbird\t0.99\nowl\tIsA\tfish\t0.031\nbat\tIsA\tbird\t0.4\n"
    )
    store = store_of(file, audit=True)
    auditor = Reviewer(store)
    assert "confidence 0.03" in auditor.texts("//span")
    assert auditor.texts("//ul[contains(@class, 'known')]/li") == ["owl is a kind of bird"]
    auditor.press("r")
    auditor.press("a", object="mammal")
    auditor.press("a")
    auditor.press("d")
    assert auditor.sentence == "To remove: 1. To replace: 1."
    replaced = {("bat", "IsA", "bird"): ("bat", "IsA", "mammal")}
    assert store.changes() == ([], [("owl", "IsA", "fish")], replaced)


@pytest.mark.parametrize("key", "asu")
def test_a_form_from_another_review_is_refused(candidates, tmp_path, key):
    (tmp_path / "other").mkdir()
    stale, other = Reviewer(store_of(candidates)), store_of(candidates, tmp_path / "other")
    restarted = Reviewer(other)
    for reviewer in (stale, restarted):
        reviewer.press("r")
    restarted.send(*stale.request(key))
    assert (restarted.status, len(other.decided(9, 0))) == (400, 1)
    assert "from another review" in restarted.texts("//main//p")[0]


def test_people_get_different_candidates_while_there_are_any(candidates, monkeypatch):
    first = Reviewer(store_of(candidates))
    others = [first.colleague() for _ in range(4)]
    shown = [one.texts("//h1/bdi")[1] for one in (first, *others)]
    assert shown == ["beating eggs", "soup", "moon", "kitchen", "beating eggs"]
    others[0].open("/")
    assert "soup" in others[0].sentence
    monkeypatch.setattr(leases, "monotonic", lambda: float("inf"))
    others[0].open("/")
    assert "beating eggs" in others[0].sentence


def test_an_edit_that_came_second_is_kept_and_can_be_saved(candidates):
    store = store_of(candidates)
    first, second = Reviewer(store), Reviewer(store)
    first.press("r")
    second.press("a", object="whipping cream")
    assert "whipping cream" in second.texts("//li")[1]
    assert not store.accepted()
    second.press("y")
    assert store.labels() == {
        ("whisk", "UsedFor", "beating eggs"): False,
        ("whisk", "UsedFor", "whipping cream"): True,
    }


def test_only_what_was_skipped_counts_as_skipped(candidates):
    skipper = Reviewer(store_of(candidates))
    for key in "ss":
        skipper.press(key)
    colleague = skipper.colleague()
    for key in "aa":
        colleague.press(key)
    skipper.open("/")
    assert "moon" in skipper.sentence
    for key in "ss":
        skipper.press(key)
    assert skipper.sentence == "Only skipped candidates are left."
    skipper.press("s")
    assert "moon" in skipper.sentence


@pytest.mark.parametrize(
    ("query", "waiting"),
    [
        ("subject=Penguin", 1),
        ("subject=peng", 2),
        ("subject=%25", 0),
        ("subject=ÉMU ", 1),
        ("min_score=-0.12&max_score=-0.12", 2),
        ("min_score=-0.121", 1),
        ("min_confidence=0.9&max_confidence=0.9", 1),
    ],
)
def test_a_filter_finds_what_the_page_shows(tmp_path, query, waiting):
    file = tmp_path / "in.tsv"
    file.write_text(
        "subject\trelation\tobject\tscore\tconfidence\n"
        "penguin\tIsA\tbird\t-0.1249\t0.896\nking penguin\tIsA\tbird\t-0.1151\t0.8\n"
        "ému\tIsA\tbird\t-0.126\t0.7\n",
        encoding="utf-8",
    )
    reviewer = Reviewer(store_of(file), address=f"/?{query}")
    assert reviewer.texts("//aside//small") == [f"{waiting} waiting"]


def test_decisions_are_searched_paged_both_ways_and_undone_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(decisions_page, "_DECISIONS_PER_PAGE", 2)
    reviewer = Reviewer(store_of(verified_file(tmp_path / "in.tsv", 5)))
    for key, edit in zip("aarar", ["true", "Mended", "true", "true", "true"], strict=True):
        reviewer.press(key, object=edit)

    def listed(step=None):
        if step:
            reviewer.open(step) if step.startswith("/") else reviewer.press(step)
        return "".join(one[-1] for one in reviewer.texts("//form//bdi[@class='subject']"))

    assert [listed(key) for key in "doon"] == ["43", "21", "0", "21"]
    reviewer.send(*reviewer.request_of("(//button[@name='decision'])[2]"))
    assert (listed(), "Mended" in reviewer.texts("//*[@role='status']")[0]) == ("20", True)
    reviewer.press("e")
    assert reviewer.page.xpath("//input/@data-undone") == ["Mended"]
    reviewer.press("a", object="Mended")
    assert listed("d") == "32"
    found = ["order=oldest", "kind=rejected", "kind=edited", "words=mended THING", "words=_"]
    assert [listed(f"/decided?{query}") for query in found] == ["02", "42", "1", "1", ""]
