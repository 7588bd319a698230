"""Writing an output loses nothing, and shows nothing to those who could not read the input."""

import json
import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from pathlib import Path
from threading import Barrier

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckbc
from ckbc.cli.main import main
from ckbc.errors import CkbcError
from ckbc.files import as_private_as
from ckbc.formats.outputs import keep_copy, user_output, writes_from
from ckbc.formats.state import recall, remember
from ckbc.formats.suffixes import OUTPUT_SUFFIXES
from ckbc.formats.writing import write_own_file, write_table
from ckbc.kb.triples import TRIPLE_SCHEMA, to_table

FIRST, SECOND = [("oboe", "IsA", "woodwind")], [("tuba", "IsA", "brass")]
KB = "subject,relation,object\noboe,IsA,woodwind\n"
every_format = pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def state(tmp_path, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home") / "state"
    monkeypatch.setenv("CKBC_STATE_DIR", str(folder))
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    yield folder
    os.umask(umask)


def names():
    return sorted(path.name for path in Path().iterdir())


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@every_format
def test_only_our_own_unchanged_output_is_just_replaced(suffix, caplog):
    out = Path(f"kb{suffix}")
    ckbc.convert(FIRST, f"elsewhere{suffix}")
    theirs = Path(f"elsewhere{suffix}").rename(out).read_bytes()
    ckbc.convert(SECOND, out)
    assert f"kb.old{suffix}" in caplog.text
    ckbc.convert(FIRST + SECOND, out)
    assert names() == sorted([f"kb.old{suffix}", out.name])
    out.write_bytes(edited := out.read_bytes() + b"\n")
    ckbc.convert(SECOND, out)
    assert Path(f"kb.old{suffix}").read_bytes() == theirs
    assert Path(f"kb.old2{suffix}").read_bytes() == edited
    assert ckbc.read_triples(out) == to_table(SECOND)


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["write", "edit", "forget"]), max_size=6))
def test_nothing_that_a_person_wrote_is_ever_lost(tmp_path_factory, actions):
    out, typed = tmp_path_factory.mktemp("any") / "kb.tsv", set()
    for number, action in enumerate(actions):
        if action == "edit":
            out.write_text(f"edit {number}")
            continue
        if out.exists() and out.read_text().startswith("edit"):
            typed.add(out.read_text())
        if action == "forget":
            shutil.rmtree(os.environ["CKBC_STATE_DIR"], ignore_errors=True)
        write_table(to_table([(str(number), "IsA", "b")]), out)
    assert typed <= {path.read_text() for path in out.parent.iterdir()}


@pytest.mark.parametrize("fault", ["deleted", "damaged", "no folder"])
def test_without_the_store_an_earlier_output_is_kept(state, fault):
    ckbc.convert(FIRST, "kb.csv")
    if fault == "damaged":
        (state / "written.sqlite").write_bytes(b"junk" * 1000)
    else:
        shutil.rmtree(state)
    if fault == "no folder":
        state.touch()
    assert recall(Path("kb.csv")) is None
    ckbc.convert(SECOND, "kb.csv")
    assert ckbc.read_triples("kb.old.csv") == to_table(FIRST)


@every_format
def test_an_empty_result_keeps_a_full_one_but_no_empty_one(suffix):
    empty = TRIPLE_SCHEMA.empty_table()
    for table in (to_table(FIRST), empty, empty.select([0, 2, 1])):
        write_table(table, Path(f"new{suffix}"))
    assert ckbc.read_triples(f"new.old{suffix}") == to_table(FIRST)
    assert len(names()) == 2


def test_the_gaps_that_a_person_edited_are_kept():
    Path("zoo.csv").write_text("animal,class,habitat\nlion,mammal,\nowl,,forest\nhen,bird,farm\n")
    ckbc.fill("zoo.csv", "gaps.csv", list_gaps=True, wide=True)
    Path("gaps.csv").write_text(edited := "subject,relation\nowl,class\n")
    ckbc.fill("zoo.csv", "gaps.csv", list_gaps=True, wide=True)
    assert Path("gaps.old.csv").read_text() == edited


def test_the_input_is_recognised_behind_a_folder_that_is_not_there():
    Path("kb.csv").write_text(KB)
    with pytest.raises(CkbcError, match="also an input"):
        ckbc.convert("kb.csv", "nodir/../kb.csv")
    assert (names(), Path("kb.csv").read_text()) == (["kb.csv"], KB)


def test_of_commands_that_run_at_once_no_result_vanishes():
    all_began = Barrier(4)

    def rows(name):
        all_began.wait(30)
        yield name, "IsA", "b"

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: ckbc.convert(rows(name), "out.tsv"), "pqrs"))
    assert sorted(ckbc.read_triples(name)["subject"][0].as_py() for name in names()) == [*"pqrs"]


def test_the_workflows_files_leave_no_copy_and_no_state(state):
    Path("kept.parquet").write_text("earlier")
    write_own_file(TRIPLE_SCHEMA, to_table(FIRST).to_batches(), Path("kept.parquet"))
    assert (names(), state.exists()) == (["kept.parquet"], False)


def test_a_note_follows_the_content():
    Path("new.csv").write_text(KB)
    remember(Path("new.csv"), {"split": ","})
    moved = Path("new.csv").rename("moved.csv")
    assert recall(moved) == {"split": ","}
    moved.write_text(KB + "tuba,IsA,brass\n")
    assert recall(moved) is None


def test_a_packed_copy_keeps_both_suffixes():
    Path("kb.csv.gz").write_text("x")
    assert keep_copy(Path("kb.csv.gz")).name == "kb.old.csv.gz"


@posix
@pytest.mark.parametrize("private", [0o600, 0o640, 0o644])
def test_outputs_are_as_private_as_their_input(state, private):
    Path("kb.csv").write_text(KB)
    Path("kb.csv").chmod(private)
    ckbc.convert("kb.csv", "copy.xlsx")
    ckbc.merge("kb.csv", SECOND, "merged.csv", log="log.csv")
    ckbc.convert(SECOND, "kb.csv")
    assert "kb.old.csv" in names()
    assert set(map(mode, names())) == {private}
    assert [mode(state), *set(map(mode, state.iterdir()))] == [0o700, 0o600]
    ckbc.convert(SECOND, "unrelated.csv")
    assert mode("unrelated.csv") == 0o644


@posix
def test_an_output_is_private_while_it_is_written():
    Path("kb.csv").touch(0o600)
    with as_private_as(Path("kb.csv")), user_output(Path("out.csv")) as partial:
        partial.write_text(KB)
        assert mode(partial.parent) == 0o700


def test_convert_keeps_each_rows_confidence(caplog):
    rows = ["a,IsA,b,false,0.1", "a,IsA,b,true,0.25", "c,IsA,d,true,", "a,IsA,b,true,0.75"]
    Path("new.csv").write_text("\n".join(["subject,relation,object,label,confidence", *rows]))
    ckbc.convert("new.csv", "new.parquet")
    assert pq.read_table("new.parquet")["confidence"].to_pylist() == [0.25, None, 0.75]
    ckbc.convert("new.parquet", "new.jsonl")
    assert json.loads(Path("new.jsonl").read_text().splitlines()[0])["confidence"] == 0.25
    caplog.clear()
    ckbc.convert("new.parquet", "wide.csv", to_wide=True)
    assert "confidence" in caplog.text


def test_escapes_in_a_cell_are_not_printed_raw(capsys):
    sheet = (
        "animal,class,hab\x1b[2Jitat\nli\x1b]0;x\x07\x9bon,mammal,\nowl,,forest\nhen,bird,farm\n"
    )
    Path("zoo\x1b.csv").write_text(sheet, encoding="utf-8")
    assert main(["fill", "zoo\x1b.csv", "--wide", "--list-gaps"]) == 0
    printed = capsys.readouterr()
    assert (r"li\u001b]0" in printed.out, r"zoo\u001b" in printed.err) == (True, True)
    assert not set("\x1b\x07\x9b") & set(printed.out + printed.err)


def test_a_command_that_ends_in_a_merge_keeps_what_was_written_while_it_ran():
    Path("kb.csv").write_text(KB)

    @writes_from()
    def long_command():
        Context().run(ckbc.convert, SECOND, "grown.csv")  # As another process would.
        ckbc.merge("kb.csv", [("harp", "IsA", "string")], "grown.csv")

    long_command()
    assert "harp" in Path("grown.csv").read_text()
    assert ckbc.read_triples("grown.old.csv") == to_table(SECOND)
