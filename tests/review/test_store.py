"""What a store says to those who read it, and stores of the first version."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.kb.triples import Triple, to_triples
from ckbc.migrations import store_version
from ckbc.review.stores import store as stores
from ckbc.review.stores.candidates import CUT_OFF, source_of
from ckbc.review.stores.decisions import Changes, DecisionStore
from ckbc.review.stores.filters import Filter
from ckbc.review.stores.ratings import RatingStore
from released.stored import ACCEPTED, RATED
from reviewing import record_decision

RELEASED = Path(__file__).parents[1] / "released/fixtures"


def likes(object_):
    return Triple("cat", "Likes", object_)


def store_with(folder, objects, audit=False):
    file = folder / "in.tsv"
    rows = "".join(f"cat\tLikes\t{one}\t0.{at + 1}\n" for at, one in enumerate(objects))
    file.write_text(f"subject\trelation\tobject\tconfidence\n{rows}")
    store = DecisionStore(folder / "store.sqlite", create=True)
    store.add_file(file, ReadOptions(), audit)
    return store


def decide(store, *decisions):
    for candidate, verdict, *edit in decisions:
        record_decision(store, str(candidate), "tab", candidate, verdict, None, *edit)


def content(path):
    """The version, and each table's rows."""
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        tables = {name: database.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}
        return store_version(database), tables


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copy(RELEASED / "review.sqlite", tmp_path))


def test_a_released_store_is_read_and_stays_as_it_is(released):
    released.chmod(0o444)
    store = DecisionStore(released)
    added, removed, replaced = store.changes()
    assert added == [(triple, False, "candidates.jsonl") for triple in ACCEPTED]
    assert (removed, replaced) == ([], {})
    false = [("ladle", "UsedFor", "soup"), ("sieve", "AtLocation", "moon")]
    assert store.labels() == dict.fromkeys(ACCEPTED, True) | dict.fromkeys(false, False)
    assert released.read_bytes() == (RELEASED / "review.sqlite").read_bytes()


def test_writing_migrates_it_and_keeps_every_cell(released):
    old_version, old = content(released)
    store = DecisionStore(released)
    store.upgrade()
    new_version, new = content(released)
    assert (old_version, new_version) == (1, 3)
    for name in ("review", "files", "candidates", "decisions", "progress"):
        assert [row[: len(old[name][0])] for row in new[name]] == old[name]
    decide(store, (5, "accepted"))
    assert to_triples(store.export()) == [*ACCEPTED, ("grater", "UsedFor", "cheese")]
    assert sum(row["decided"] for row in store.progress()) == 5


def test_an_old_store_is_upgraded_once_however_much_is_read(released, monkeypatch):
    upgrades, upgrade = [], stores.upgrade_store
    monkeypatch.setattr(stores, "upgrade_store", lambda copy: upgrades.append(upgrade(copy)))
    store = DecisionStore(released)
    assert to_triples(store.export()) == ACCEPTED == [one.triple for one in store.changes().added]
    assert (len(upgrades), content(released)[0]) == (1, 1)


def test_a_migration_that_fails_changes_nothing(released):
    with closing(sqlite3.connect(released)) as database:
        database.execute("CREATE TABLE bulks (in_the_way)")
    before = content(released)
    with pytest.raises(CkbcError, match="Cannot use"):
        DecisionStore(released).upgrade()
    assert content(released) == before


def test_released_ratings_open_whole(tmp_path):
    path = Path(shutil.copy(RELEASED / "ratings/table3.sqlite", tmp_path))
    assert len(RatingStore(path).ratings()) == sum(RATED.values())
    assert content(path)[0] == 1


def test_the_latest_verdict_on_a_triple_stands(tmp_path):
    store = store_with(tmp_path, ["fsh", "fissh", "fish", "mlk", "millk"])
    decide(store, (1, "accepted", "fish"), (2, "accepted", "fish"), (3, "rejected"))
    decide(store, (4, "accepted", "milk"), (5, "accepted", "milk"))
    assert to_triples(store.export()) == [likes("milk")]
    assert store.changes() == Changes([(likes("milk"), False, "in.tsv")], [], {})
    assert [triple.object for triple, true in store.labels().items() if true] == ["milk"]
    store.undo(3)
    assert to_triples(store.export()) == [likes("fish"), likes("milk")]


def test_an_audit_removes_and_replaces_least_likely_first(tmp_path):
    store = store_with(tmp_path, ["baths", "fsh", "milk", "dgs", "dogs", "naps"], audit=True)
    assert store.first_waiting(Filter())["object"] == "baths"
    decide(store, (1, "rejected"), (2, "accepted", "fish"), (3, "accepted"))
    decide(store, (4, "accepted", "dogs"), (5, "rejected"))
    removed = [likes("baths"), likes("dgs"), likes("dogs")]
    assert store.changes() == Changes([], removed, {likes("fsh"): likes("fish")})
    with pytest.raises(CkbcError, match="holds an audit"):
        store.add_file(tmp_path / "in.tsv", ReadOptions())
    assert store.is_audit


@pytest.mark.parametrize("seed", range(12))
def test_an_audits_changes_leave_what_was_last_accepted(tmp_path, seed):
    rng, objects, last = random.Random(seed), "abcdef", {}
    store = store_with(tmp_path, objects, audit=True)
    for candidate, proposed in rng.sample(list(enumerate(objects, 1)), len(objects)):
        text = rng.choice([None, proposed, *"abcxy"])
        decide(store, (candidate, "accepted" if text else "rejected", text))
        last[likes(text or proposed)] = bool(text)
    added, removed, replaced = store.changes()
    merged = {replaced.get(one, one) for one in map(likes, objects) if one not in removed}
    merged |= {one.triple for one in added}
    assert merged == store.accepted() == {triple for triple, true in last.items() if true}


def test_confidences_come_with_a_later_file_and_unclear_ones_are_counted(tmp_path, caplog):
    store, file = store_with(tmp_path, ["fish", "milk"]), tmp_path / "in.tsv"
    assert store.first_waiting(Filter())["object"] == "milk"
    file.write_text(file.read_text().replace("0.1", "0.9") + "cat\tLikes\tnaps\thigh\n")
    store.add_file(file, ReadOptions())
    found = [store.first_waiting(Filter(), but)["confidence"] for but in ([], [1], [1, 2])]
    assert found == [0.9, 0.2, None]
    assert "Candidates with one: 1" in caplog.text


def test_the_source_is_the_origin_without_its_row():
    origins = ["a, row 1.xlsx, row 12", f"new.tsv, line 3{CUT_OFF}", "model mine 2"]
    assert list(map(source_of, origins)) == ["a, row 1.xlsx", "new.tsv", "model mine 2"]
