"""The table view, edits that name several objects, and the merged file."""

import json

import pytest

import ckbc
import tiny
from ckbc.config.read_options import ReadOptions
from ckbc.formats.notes import note_on, with_note, write_with_note
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import Triple, to_table, to_triples
from ckbc.review import table_page
from ckbc.review.stores.decisions import DecisionStore
from reviewing import Reviewer, animal_files, store_of, verified_file


@pytest.fixture
def kb(tmp_path):
    return read_kb(animal_files(tmp_path)[0], ReadOptions())


@pytest.fixture
def store(kb, tmp_path):
    return store_of(tmp_path / "new.tsv")


def rows(reviewer):
    return [
        [" ".join(" ".join(cell.itertext()).split()) for cell in row]
        for row in reviewer.page.xpath("//div[@id='sheet']//tr")
    ]


def decide(reviewer, key, *objects, edit=None):
    """Send what table.js does for these proposals."""
    chosen = [
        [button.get("data-id"), button.get("data-decision"), edit]
        for text in objects
        for button in reviewer.page.xpath(f"//td/button[bdi='{text}']")
    ]
    reviewer.press(key, chosen=json.dumps(chosen))


def test_the_table_is_the_owners_with_the_proposals_in_their_cells(store, kb):
    reviewer = Reviewer(store, kb, "/table")
    assert rows(reviewer) == [
        ["", "class", "habitat", "eats"],
        ["owl", "bird", "woods 0.70", "mice 0.90 voles 0.80"],
        ["zebra", "mammal", "sea 0.10", "grass; bark"],
        ["frog new", "amphibian >0.99", "ponds 0.90", ""],
    ]
    shades = [names.split()[1][-1] for names in reviewer.page.xpath("//td/button/@class")]
    assert "".join(shades) == "233043"
    reviewer.press("o")
    assert [row[0] for row in rows(reviewer)[1:]] == ["lion", "owl", "zebra", "hen", "frog new"]
    assert rows(reviewer)[4] == ["hen", "bird", "farm", "n/a"]


def test_both_views_quote_the_passage_as_text(store, kb):
    for address in ("/table/4", "/?show=4"):
        reviewer = Reviewer(store, kb, address)
        assert reviewer.texts("//blockquote") == ["<b>Owls live in woods.</b>"]
        assert "Source: birds.txt, line 3" in reviewer.texts("//p")


def test_a_column_is_decided_and_undone_as_one_and_overrules_no_colleague(store, kb):
    reviewer = Reviewer(store, kb, "/table")
    decide(reviewer, "a", "mice")
    decide(Reviewer(store, kb, "/table"), "r", "sea")
    decide(reviewer, "a", "woods", "sea", "ponds")
    assert "Not saved: 1 cell" in reviewer.alerts
    assert {triple.object for triple in store.accepted()} == {"mice", "woods", "ponds"}
    reviewer.press("u")
    assert {triple.object: true for triple, true in store.labels().items()} == {
        "mice": True,
        "sea": False,
    }
    decide(reviewer, "a", "sea", edit="plains")
    assert rows(reviewer)[2][2] == "sea plains ✓"


def test_the_table_opens_where_work_is_left_and_an_undo_leads_back(tmp_path, monkeypatch):
    monkeypatch.setattr(table_page, "_ROWS_PER_PAGE", 2)
    reviewer = Reviewer(store_of(verified_file(tmp_path / "in.tsv", 5)), address="/table")
    first = [row[0] for row in rows(reviewer)]
    decide(reviewer, "a", "true")
    assert [row[0] for row in rows(reviewer)] == first
    reviewer.open("/table")
    assert "Rows 3 to 4 of 5" in reviewer.texts("//main")[0]
    reviewer.press("u")
    assert [row[0] for row in rows(reviewer)] == first


def test_an_audits_table_has_its_doubts_and_suggestions(kb, tmp_path):
    doubted = Triple("hen", "habitat", "farm")
    table = to_table(kb.triples)
    for name, doubt, usual in [
        ("confidence", 0.2, 0.9),
        ("suggestion", "yard", None),
        ("reason", "Like its neighbours.", None),
        ("cell", "C5", "A1"),
    ]:
        table = table.append_column(
            name, [[doubt if one == doubted else usual for one in kb.triples]]
        )
    write_with_note(with_note(table, note_on(kb, [])), file := tmp_path / "audit.parquet")
    auditor = Reviewer(store := store_of(file, audit=True), address="/table")
    assert rows(auditor)[1:] == [["hen", "bird", "farm 0.20 → yard", ""]]
    auditor.press("c")
    assert {"Like its neighbours.", "C5"} <= set(auditor.texts("//p|//span"))
    auditor.press("t")
    merged = ckbc.merge(kb.path, store.path, tmp_path / "fixed.csv")
    assert (merged.replaced, merged.added) == ({doubted: ("hen", "habitat", "yard")}, [])


@pytest.mark.parametrize(
    ("typed", "objects"),
    [
        ("Africa; South America", ["Africa", "South America"]),
        ('"Africa; South America"', ["Africa; South America"]),
        ("coast; sea", ["sea", "coast"]),
    ],
)
def test_an_edit_is_split_as_its_column_is(store, kb, tmp_path, typed, objects):
    reviewer = Reviewer(store, kb, "/?subject=zebra")
    reviewer.press("a", object=typed)
    triples = [("zebra", "habitat", text) for text in objects]
    assert to_triples(store.export()) == triples
    assert ckbc.merge(kb.path, store.path, tmp_path / "out.csv").added == triples
    reviewer.press("u")
    assert (reviewer.page.xpath("//input/@data-undone"), store.accepted()) == ([typed], set())


def test_an_audits_edit_to_several_objects_replaces_one_and_adds_the_others(kb, tmp_path):
    write_with_note(to_table(kb.triples), file := tmp_path / "audit.parquet")
    store = store_of(file, audit=True)
    Reviewer(store, kb, "/?subject=hen&relation=habitat").press("a", object="yard; coop")
    ckbc.merge(kb.path, store.path, out := tmp_path / "fixed.csv")
    assert "hen,bird,yard; coop,n/a" in out.read_text().replace('"', "")


def test_without_a_sheet_an_edit_is_one_object(store):
    Reviewer(store, address="/?subject=zebra").press("a", object="Africa; South America")
    assert store.accepted() == {("zebra", "habitat", "Africa; South America")}


def test_the_button_gives_what_merge_writes_however_often_it_is_pressed(store, kb, tmp_path):
    reviewer, before = Reviewer(store, kb), kb.path.read_bytes()
    for keys in ("aag", "caaarg"):
        for key in keys:
            reviewer.press(key)
        ckbc.merge(kb.path, store.path, tmp_path / "out.csv")
        assert reviewer.client.get("/merged").data == (tmp_path / "out.csv").read_bytes()
    assert reviewer.sentence == "zoo.merged.csv: 5 added, 0 removed, 0 edited"
    assert kb.path.read_bytes() == before
    reviewer.press("c")
    assert reviewer.texts("//main//button")[1] == "Get zoo.csv with the accepted triples G"
    assert "ckbc merge KB" in Reviewer(store).texts("//main")[0]


def test_from_fill_through_a_review_with_skips_and_a_restart_to_merge(models, tmp_path):
    kb, file = tmp_path / "kb.csv", tmp_path / "new.parquet"
    colours, lines = ["red", "green", "blue"], ["thing,colour,size"]
    for at in range(72):
        lines.append(f"thing {at},{colours[at % 3] if at < 24 else ''},size {at % 3}")
    kb.write_text("\n".join(lines) + "\n")
    config = tiny.config(models)
    filled = ckbc.fill(kb, file, wide=True, min_confidence=0, config=config, device="cpu")
    known, store = read_kb(kb, ReadOptions(wide=True)), store_of(file)

    reviewer, skipped = Reviewer(store, known, precision=0.6), []
    for key in "asaas":
        skipped += reviewer.texts("//h1/bdi")[:1] * (key == "s")
        reviewer.press(key)
    reviewer = Reviewer(DecisionStore(store.path), known, precision=0.6)
    while not reviewer.page.xpath("//button[@data-key='b']"):
        reviewer.press("s" if reviewer.texts("//h1/bdi")[0] == skipped[0] else "a")
    reviewer.press("b")

    merged = ckbc.merge(kb, store.path, tmp_path / "grown.csv")
    assert len(store.labels()) < len(merged.added) == len(store.accepted())
    assert set(merged.added) <= set(to_triples(filled))
    assert skipped[0] not in {triple.subject for triple in merged.added}
    assert set(to_triples(ckbc.read_triples(tmp_path / "grown.csv", wide=True))) == {
        *known.triples,
        *merged.added,
    }
