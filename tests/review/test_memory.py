"""Candidates remember their knowledge base, and a merge yields to what its owner did since."""

import json
import secrets
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook, load_workbook

import ckbc
from ckbc.cli.main import main
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.notes import note_in, note_on, with_note, write_with_note
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import Triple, to_table
from ckbc.review.bulk import BulkReview
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.filters import Filter
from ckbc.review.stores.rounds import RoundStore
from reviewing import record_decision, verified_file

SHEET = """instrument,family,made_of
violin,string,spruce+maple
flute,woodwind,silver
oboe,,wood
tuba,brass,
harp,,wood
"""
OBOE, TUBA, HARP = PROPOSED = [
    Triple("oboe", "family", "brass"),
    Triple("tuba", "made_of", "tin"),
    Triple("harp", "family", "string"),
]
CASE = {"subject": "flute", "relation": "family", "object": "woodwind", "similarity": 0.5}


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    Path("kb.csv").write_text(SHEET)


def propose(triples=PROPOSED, kb="kb.csv", out="new.parquet", **options):
    """Write candidates as `fill` does."""
    table = to_table(triples).append_column("confidence", [[0.75] * len(triples)])
    table = table.append_column("cases", [[[CASE]] * len(triples)])
    read = read_kb(kb, ReadOptions(**{"split": "+", "wide": True} | options))
    write_with_note(with_note(table, note_on(read, [one.query for one in triples])), Path(out))
    return out


def review(file="new.parquet", accept=PROPOSED, audit=False):
    store = DecisionStore(Path("new.sqlite"), create=True)
    store.add_file(Path(file), ReadOptions(), audit)
    for triple in accept:
        decide(store, triple)
    return store


def decide(store, triple, verdict="accepted", edit=None):
    """Decide on a candidate, in place of any earlier decision."""
    with closing(sqlite3.connect(store.path)) as database:
        query = "SELECT id FROM candidates WHERE (subject, relation, object) = (?, ?, ?)"
        [(number,)] = database.execute(query, triple)
        query = "SELECT max(id) FROM decisions WHERE candidate = ? AND NOT undone"
        [(earlier,)] = database.execute(query, [number])
    record_decision(store, secrets.token_hex(8), "tab", number, verdict, None, edit, earlier)


def changes_in(source):
    """Return a file with the accepted proposals: a store, the candidates, or an export."""
    if source.startswith("new") and source != "new.sqlite":
        return propose(out=source)
    review(propose())
    if source != "new.sqlite":
        assert main(["review", "export", "new.sqlite", source]) == 0
    return source


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def refusals(merged):
    return {change.new or change.old: reason for change, reason in merged.refused}


def lose_state():
    shutil.rmtree("state")


SOURCES = ["new.sqlite", "new.parquet", "new.jsonl", "accepted.parquet", "accepted.csv"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("old", "new", "skipped", "reason"),
    [
        ("oboe,,", "oboe,woodwind,", [OBOE], "filled"),
        ("oboe,,", "oboe,n/a,", [OBOE], "not applying"),
        ("oboe,,wood\n", "", [OBOE], "subject"),
        ("family", "section", [OBOE, HARP], "relation"),
        ("oboe,,", "Oboe,?,", [], ""),
    ],
)
def test_a_change_yields_to_the_owners(source, old, new, skipped, reason):
    changes = changes_in(source)
    edit("kb.csv", old, new)
    merged = ckbc.merge("kb.csv", changes, "grown.csv")
    assert list(refusals(merged)) == skipped
    assert all(reason in given for given in refusals(merged).values())
    assert len(merged.added) == 3 - len(skipped)
    assert all(change.confidence == 0.75 for change, _ in merged.skipped)


@pytest.mark.parametrize("source", SOURCES)
def test_merging_again_adds_nothing_and_brings_nothing_back(source):
    changes = changes_in(source)
    ckbc.merge("kb.csv", changes, "grown.csv")
    again = ckbc.merge("grown.csv", changes, "again.csv")
    assert (again.changes, again.refused) == ([], [])
    edit("grown.csv", "oboe,brass", "oboe,")
    assert list(refusals(ckbc.merge("grown.csv", changes, "again.csv"))) == [OBOE]
    # The original has lost nothing, even where its owner has typed in one of the answers.
    edit("kb.csv", "harp,,", "harp,string,")
    assert ckbc.merge("kb.csv", changes, "again.csv").added == [OBOE, TUBA]


@pytest.mark.parametrize("move", [shutil.move, shutil.copy])
@pytest.mark.parametrize("has_state", [True, False])
def test_a_second_round(move, has_state):
    waiting, reed = Triple("oboe", "family", "drum"), Triple("oboe", "family", "reed")
    review(propose([*PROPOSED, waiting]))
    ckbc.merge("kb.csv", "new.sqlite", "grown.csv")
    move("grown.csv", "kb.csv")
    edit("kb.csv", "oboe,brass", "oboe,")
    if not has_state:
        lose_state()
    store = review(propose([OBOE, reed]), accept=[])
    assert store.count_waiting(Filter()) == 1
    assert [(row["total"], row["decided"]) for row in store.progress()] == [(3, 2), (1, 1)]
    decide(store, reed)
    assert store.accepted() == {*PROPOSED, reed}
    for kb, added in (("kb.csv", [reed]), ("kb.csv", [reed]), ("grown.csv", [])):
        merged = ckbc.merge(kb, "new.sqlite", "grown.csv" if added else "third.csv")
        assert (merged.added, list(refusals(merged))) == (added, [OBOE])


def test_decisions_that_were_never_merged_outlast_a_second_run():
    review(propose(), accept=[OBOE, HARP])
    edit("kb.csv", "harp,,", "harp,string,")
    review(propose([TUBA]), accept=[TUBA])
    assert ckbc.merge("kb.csv", "new.sqlite", "grown.csv").added == [OBOE, TUBA]


def test_a_later_decision_joins_what_an_earlier_merge_put_in_the_gap():
    zinc = Triple("tuba", "made_of", "zinc")
    store = review(propose([TUBA, zinc]), accept=[TUBA])
    ckbc.merge("kb.csv", "new.sqlite", "grown.csv")
    decide(store, zinc)
    ckbc.merge("grown.csv", "new.sqlite", "again.csv")
    assert "tuba,brass,tin+zinc" in Path("again.csv").read_text()


def test_a_withdrawn_candidate_waits_again_with_its_file():
    shutil.copy(propose(), "first")
    review(accept=[])
    assert review(propose([TUBA]), accept=[]).count_waiting(Filter()) == 1
    shutil.copy("first", "new.parquet")
    assert review(accept=[]).count_waiting(Filter()) == 3


def test_a_sample_does_not_vouch_for_a_part_that_has_lost_candidates():
    review(verified_file(Path("new.tsv"), 200), accept=[])
    store = RoundStore(Path("new.sqlite"))
    bulk = BulkReview(store, 0.8)
    while not (status := bulk.status()).offer:
        record_decision(store, secrets.token_hex(8), "tab", next(iter(status.to_ask)), "accepted")
    review(verified_file(Path("new.tsv"), 3), accept=[])
    assert BulkReview(store, 0.8).status().offer is None
    with pytest.raises(CkbcError, match="changed"):
        bulk.accept("request", "tab", status.round, *status.offer)


@pytest.mark.parametrize("audits_again", [True, False])
@pytest.mark.parametrize("kb", ["kb.csv", "fixed.csv"])
def test_an_edit_of_an_edit_replaces_it(audits_again, kb):
    fish, mamal = Triple("whale", "class", "fish"), Triple("whale", "class", "mamal")
    Path("kb.csv").write_text("subject,class,eats\nwhale,fish,krill\nowl,bird,\nhen,bird,seeds\n")
    store = review(propose([fish]), accept=[], audit=True)
    decide(store, fish, edit="mamal")
    ckbc.merge("kb.csv", "new.sqlite", "fixed.csv")
    if audits_again:
        review(propose([mamal], "fixed.csv"), accept=[], audit=True)
    decide(store, mamal if audits_again else fish, edit="mammal")
    assert ckbc.merge(kb, "new.sqlite", "again.csv").refused == []
    assert "whale,mammal,krill" in Path("again.csv").read_text()


def test_a_corrected_addition_replaces_the_one_that_was_merged():
    store = review(propose())
    ckbc.merge("kb.csv", "new.sqlite", "grown.csv")
    decide(store, OBOE, edit="woodwind")
    ckbc.merge("grown.csv", "new.sqlite", "again.csv")
    assert "oboe,woodwind,wood" in Path("again.csv").read_text()


def test_merging_an_audit_again_names_nothing(capsys):
    flute, tuba = Triple("flute", "made_of", "silver"), Triple("tuba", "family", "brass")
    store = review(propose([flute, tuba]), accept=[], audit=True)
    decide(store, flute, "rejected")
    decide(store, tuba, edit="horn")
    ckbc.merge("kb.csv", "new.sqlite", "fixed.csv")
    assert main(["merge", "fixed.csv", "new.sqlite", "--out", "again.csv"]) == 0
    assert capsys.readouterr().out.startswith("0 added, 0 removed, 0 edited")


OAK = Triple("violin", "made_of", "oak")


def test_a_flag_wins_over_the_note():
    ckbc.merge("kb.csv", propose([OAK]), "grown.csv", split="/")
    assert "spruce+maple/oak" in Path("grown.csv").read_text()


def test_a_filled_cell_takes_an_addition_unless_its_owner_has_rewritten_it():
    propose([OAK])
    edit("kb.csv", "maple", "maple+ebony")
    assert ckbc.merge("kb.csv", "new.parquet", "grown.csv").added == [OAK]
    edit("kb.csv", "spruce", "fir")
    assert "changed" in refusals(ckbc.merge("kb.csv", "new.parquet", "other.csv"))[OAK]


def test_candidates_keep_their_note_when_edited_or_converted():
    edit(propose([OAK, TUBA], out="new.csv"), "tin", "zinc")
    ckbc.convert("new.csv", "new.jsonl")
    for changes in ("new.csv", "new.jsonl"):
        ckbc.merge("kb.csv", changes, "grown.csv")
        assert "spruce+maple+oak" in Path("grown.csv").read_text()
    ckbc.convert([OAK], "new.csv")
    assert note_in("new.csv").kb is None


def test_without_its_note_a_proposal_overrules_no_value_and_no_mark():
    propose(out="new.jsonl")
    lose_state()
    edit("kb.csv", "oboe,,wood\ntuba,brass,", "oboe,woodwind,wood\ntuba,brass,-")
    merged = ckbc.merge("kb.csv", "new.jsonl", "grown.csv", wide=True)
    assert (merged.added, list(refusals(merged))) == ([HARP], [OBOE, TUBA])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("other.csv", "subject,relation,object\nowl,eats,mice\n"),
        ("long.csv", "subject,relation,object\noboe,family,x\ntuba,made_of,y\nharp,is,z\n"),
        ("other.tsv", "owl\teats\tmice\n"),
    ],
)
def test_another_file_is_read_by_its_own_layout(name, text):
    Path(name).write_text(text)
    ckbc.merge(name, propose([HARP]), grown := f"grown.{name}")
    assert Path(grown).read_text().replace("\t", ",").endswith("\nharp,family,string\n")


def test_a_file_that_was_saved_anew_as_utf8_is_not_garbled():
    Path("kb.csv").write_text(SHEET.replace("flute", "flûte"), encoding="cp1252")
    propose([OAK._replace(object="ébène")], encoding="cp1252")
    Path("kb.csv").write_text(SHEET.replace("flute", "flûte"), encoding="utf-8")
    ckbc.merge("kb.csv", "new.parquet", "grown.csv")
    assert "spruce+maple+ébène" in Path("grown.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("title", ["Sheet", "Renamed"])
def test_a_workbooks_sheet_is_found_again(title):
    book = Workbook()
    for line in SHEET.splitlines():
        book.active.append(line.split(","))
    book.save("kb.xlsx")
    propose([OAK], "kb.xlsx")
    book.active.title = title
    if title == "Sheet":
        first = book.create_sheet("Others", 0)
        for line in SHEET.splitlines():
            first.append(line.split(","))
    book.save("kb.xlsx")
    ckbc.merge("kb.xlsx", "new.parquet", "grown.xlsx")
    assert load_workbook("grown.xlsx")[title]["C2"].value == "spruce+maple+oak"


def test_a_note_has_no_path_and_no_cells_text(tmp_path):
    note = pq.read_schema(propose([OAK], tmp_path / "kb.csv")).metadata[b"ckbc"].decode()
    assert not any(text in note for text in (tmp_path.name, "kb.csv", "spruce", "violin"))


def with_text_as_note(text):
    pq.write_table(
        pa.table(to_table([HARP])).replace_schema_metadata({"ckbc": text}), "new.parquet"
    )
    return "new.parquet"


@pytest.mark.parametrize("text", ["{", "[]", "7", '{"version": 1}', '{"version": 2, "cells": 1}'])
def test_a_faulty_note_is_not_used(text, caplog):
    assert ckbc.merge("kb.csv", with_text_as_note(text), "grown.csv", wide=True).added == [HARP]
    assert "faulty note" in caplog.text


@pytest.mark.parametrize("options", [{"encoding": "rot13"}, {"split": '"'}, {"columns": ["0"]}])
def test_a_note_with_unusable_options_does_no_harm(options):
    note = json.loads(pq.read_schema(propose()).metadata[b"ckbc"])
    note["kb"]["options"] |= options
    assert ckbc.merge(
        "kb.csv", with_text_as_note(json.dumps(note)), "grown.csv", wide=True
    ).added == [HARP]


def test_a_newer_note_is_refused():
    with pytest.raises(CkbcError, match="Upgrade"):
        ckbc.merge("kb.csv", with_text_as_note('{"version": 3}'), "grown.csv")
