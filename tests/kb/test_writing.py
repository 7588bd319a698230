import json
import math
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import Store

import ckbc
from ckbc.errors import CkbcError
from ckbc.formats import writing
from ckbc.formats.reading import read_kb, read_predictions, read_rows
from ckbc.formats.writing import check_output_holds, check_output_path, write_batches, write_table
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import TRIPLE_SCHEMA, to_table, to_triples
from office import resaved

AWKWARD = Path(__file__).parent / "inputs/awkward_words.tsv"
CASE = {"subject": "pot", "relation": "UsedFor", "object": 'thé "vert"', "similarity": 0.5}
PREDICTIONS = pa.table(
    {
        "subject": ["kettle", "X naps", "X naps"],
        "relation": ["UsedFor", "xWant", "xWant"],
        "object": [' "tea"\t ', "", "None."],
        "score": [-0.25, -math.inf, None],
        "known": [True, False, False],
        "cases": [[CASE], [], [CASE, CASE]],
    }
)
PIECES = ['"', "\\", ",", ";", "|", " ", "=", "[", "<r>", "</r>", "&amp;", "_x0041_", "007", "😀"]
PIECES += ["'", "-", "_", "%20", ".", "#"]
CELLS = (
    st.lists(st.sampled_from(PIECES) | st.characters(categories="LNPS"), min_size=1, max_size=6)
    .map(lambda pieces: normalise_space("".join(pieces)))
    .filter(bool)
)

TABLE_SUFFIXES = [".parquet", ".tsv", ".jsonl", ".xlsx", ".csv"]
every_table = pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
every_format = pytest.mark.parametrize("suffix", [*TABLE_SUFFIXES, ".nt", ".ttl"])


@every_format
def test_awkward_words_survive(tmp_path, suffix):
    triples = read_kb(AWKWARD).table
    write_table(triples, tmp_path / f"kb{suffix}")
    assert read_kb(tmp_path / f"kb{suffix}").table == triples


@every_format
@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=6))
def test_any_clean_triples_survive(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    write_table(to_table(rows), path)
    assert read_kb(path).table == to_table(rows)


@every_table
def test_predictions_survive_in_batches(tmp_path, suffix):
    path = tmp_path / f"predictions{suffix}"
    write_batches(PREDICTIONS.schema, iter(PREDICTIONS.to_batches(2)), path)
    assert read_predictions(path) == PREDICTIONS.drop_columns(["known", "cases"])


def test_further_columns_are_json(tmp_path):
    write_table(PREDICTIONS, tmp_path / "p.jsonl")
    write_table(PREDICTIONS, tmp_path / "p.tsv")
    record = (tmp_path / "p.jsonl").read_bytes().splitlines()[0]
    assert json.loads(record) == PREDICTIONS.to_pylist()[0]
    cells = (tmp_path / "p.tsv").read_bytes().splitlines()[1].split(b"\t")
    assert list(map(json.loads, cells[-3:])) == [-0.25, True, [CASE]]


def test_xlsx_holds_no_formula_or_link(tmp_path):
    write_table(to_table([("=1+1", "{=A1}", "https://example.org")]), tmp_path / "kb.xlsx")
    with zipfile.ZipFile(tmp_path / "kb.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "<t>=1+1</t>" in sheet
    assert "<f" not in sheet
    assert "hyperlink" not in sheet


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".tsv", "a\nb", r"row 2 has '\\n'"),
        (".xlsx", "a\x07", r"row 2 has '\\x07'"),
        (".xlsx", "_x0041_x0042_", "row 2 has '_x0041_x0042'"),
        (".xlsx", "😀" * 16_384, "row 2 has a cell of 32,768 characters"),
    ],
    ids=["line break", "control character", "escapes", "long cell"],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, suffix, text, message):
    with pytest.raises(CkbcError, match=message):
        write_table(to_table([("a", "IsA", "b"), ("a", "IsA", text)]), tmp_path / f"kb{suffix}")
    with pytest.raises(CkbcError, match=message.removeprefix("row 2 ") + ".*parquet"):
        check_output_holds(tmp_path / f"kb{suffix}", ["b", text], most_rows=2)
    assert not list(tmp_path.iterdir())


def test_too_many_rows_for_xlsx(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "XLSX_ROWS", 3)
    monkeypatch.setattr("ckbc.formats.workbook.write.XLSX_ROWS", 3)
    write_table(PREDICTIONS.slice(0, 2), tmp_path / "kb.xlsx")
    with pytest.raises(CkbcError, match="at most 2 rows"):
        write_table(PREDICTIONS, tmp_path / "kb.xlsx")
    check_output_holds(tmp_path / "kb.xlsx", [], most_rows=2)
    check_output_holds(tmp_path / "kb.tsv", [], most_rows=3)
    with pytest.raises(CkbcError, match=r"may get 3 rows.*at most 2 rows"):
        check_output_holds(tmp_path / "kb.xlsx", [], most_rows=3)


@every_format
def test_an_interruption_keeps_the_old_file(tmp_path, suffix):
    def batches():
        yield from to_table([("a", "IsA", "b")]).to_batches()
        raise KeyboardInterrupt

    path = tmp_path / f"kb{suffix}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_batches(TRIPLE_SCHEMA, batches(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_output_paths(tmp_path):
    check_output_path(tmp_path / "kb.TSV")
    with pytest.raises(CkbcError, match=r"\.parquet, .*\.jsonl"):
        check_output_path(tmp_path / "kb.ods")
    (tmp_path / "kb.tsv").mkdir()
    with pytest.raises(CkbcError, match="folder"):
        check_output_path(tmp_path / "kb.tsv")


@every_format
@settings(max_examples=25)
@given(st.text("a\0\t\n\x07\ufffe", max_size=2))
def test_the_early_check_refuses_just_what_writing_would(tmp_path_factory, suffix, text):
    def succeeds(function, *arguments):
        try:
            function(*arguments)
        except CkbcError:
            return False
        return True

    path = tmp_path_factory.mktemp("early") / f"kb{suffix}"
    early = succeeds(check_output_holds, path, [text], 1)
    assert early == succeeds(write_table, to_table([("a", "IsA", text)]), path)


@every_format
@pytest.mark.parametrize("earlier", [PREDICTIONS, PREDICTIONS.slice(0, 0)], ids=["rows", "empty"])
def test_an_earlier_output_is_just_replaced(tmp_path, caplog, suffix, earlier):
    path = tmp_path / f"out{suffix}"
    write_table(earlier, path)
    write_table(PREDICTIONS.slice(0, 1), path)
    assert list(tmp_path.iterdir()) == [path]
    assert not caplog.text
    assert len(read_predictions(path)) == 1


def test_a_file_that_cannot_be_kept_is_not_replaced(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copy2", fail)
    (tmp_path / "kb.tsv").write_text("mine")
    with pytest.raises(CkbcError, match="No space left"):
        write_table(PREDICTIONS, tmp_path / "kb.tsv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_too_many_columns_for_xlsx(tmp_path):
    table = pa.table({f"c{number}": ["x"] for number in range(16_385)})
    with pytest.raises(CkbcError, match="16,385 columns"):
        write_table(table, tmp_path / "kb.xlsx")
    assert not list(tmp_path.iterdir())


FORMULAS = [("=1+1", "IsA", "@SUM(1)"), ("-ing", "'=2", "+A1"), ("thé, 'vert'", "-1.5", "a;=1+1")]


def test_tsv_guards_formulas(tmp_path):
    write_table(to_table(FORMULAS), tmp_path / "kb.tsv")
    assert (tmp_path / "kb.tsv").read_bytes().decode().splitlines()[1:] == [
        "'=1+1\tIsA\t'@SUM(1)",
        "'-ing\t''=2\t'+A1",
        "thé, 'vert'\t-1.5\ta;=1+1",
    ]


def test_guarded_tsv_reads_back_the_same(tmp_path):
    write_table(to_table(FORMULAS), tmp_path / "kb.tsv")
    assert read_kb(tmp_path / "kb.tsv").table == to_table(FORMULAS)


def test_a_merge_into_tsv_guards_formulas(tmp_path):
    (tmp_path / "kb.tsv").write_text("subject\trelation\tobject\na\tIsA\tb\n")
    ckbc.merge(tmp_path / "kb.tsv", [("c", "IsA", "=1+1")], tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text().endswith("c\tIsA\t'=1+1\n")


def test_csv_guards_formulas_and_reads_back(tmp_path):
    write_table(to_table(FORMULAS), tmp_path / "kb.csv")
    assert (tmp_path / "kb.csv").read_bytes().decode().split("\r\n") == [
        '\ufeff"subject","relation","object"',
        """\"'=1+1","IsA","'@SUM(1)\"""",
        """\"'-ing","''=2","'+A1\"""",
        """\"thé, 'vert'","-1.5","a;=1+1\"""",
        "",
    ]
    assert read_kb(tmp_path / "kb.csv").table == to_table(FORMULAS)
    write_table(to_table(FORMULAS[:2]), tmp_path / "kb.csv")
    assert (tmp_path / "kb.csv").read_bytes().isascii()


@pytest.mark.slow
def test_csv_opens_right_in_libreoffice(tmp_path):
    table = to_table(FORMULAS).append_column("confidence", [[0.5, None, -1.0]])
    write_table(table, tmp_path / "kb.csv")
    (tmp_path / "unguarded.csv").write_text("subject,relation,object\n=1+1,IsA,b\n")
    assert to_triples(read_kb(resaved(tmp_path / "unguarded.csv")).table) == [("2", "IsA", "b")]
    assert [
        tuple(row.values()) for row in read_rows(resaved(tmp_path / "kb.csv")).table.to_pylist()
    ] == [
        ("'=1+1", "IsA", "'@SUM(1)", 0.5),
        ("'-ing", "''=2", "'+A1", None),
        (*FORMULAS[2], -1),
    ]


@pytest.mark.parametrize("suffix", [".nt", ".ttl"])
def test_rdf_states_the_true_rows_and_describes_all(tmp_path, suffix):
    rows = [("double bass", "made_of", "fir"), ("oboe", "made_of", "ice"), ("oboe", "made_of", "")]
    table = to_table(rows).append_column("label", [["yes", "no", None]])
    path = tmp_path / f"kb{suffix}"
    write_table(table.append_column("confidence", [[0.75, 0.25, None]]), path)
    kb = read_kb(path)
    assert (to_triples(kb.table), list(kb.left_out)) == (rows[:1], ["describing a statement"])
    store = Store()
    store.load(path=path)
    found = store.query(
        "SELECT ?s { ?row <http://www.w3.org/1999/02/22-rdf-syntax-ns#subject> ?s ; "
        "<urn:ckbc:column#confidence> ?c FILTER (?c > 0.5) }"
    )
    assert [one["s"].value for one in found] == ["urn:ckbc:concept#double_bass"]


def test_another_programs_rdf_is_kept(tmp_path):
    (tmp_path / "kb.nt").write_text("<a:b> <a:c> <a:d> .")
    write_table(to_table([("a", "IsA", "b")]), tmp_path / "kb.nt")
    assert (tmp_path / "kb.old.nt").read_text() == "<a:b> <a:c> <a:d> ."


FULL_DISK = """
import gc, resource, sys
from pathlib import Path
from ckbc.errors import CkbcError
from ckbc.kb.triples import to_table
from ckbc.formats.writing import write_table

path = Path(sys.argv[1])
for room in 100, 3_000, 8_000, 30_000:
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    for rows in 1, 60, 3_000:
        try:
            write_table(to_table([(str(row), "IsA", "b") for row in range(rows)]), path)
            path.unlink()
        except CkbcError as error:
            print(error)
        gc.collect()
"""


@pytest.mark.parametrize("suffix", [*TABLE_SUFFIXES[:4], ".ttl"])
@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files as POSIX does")
def test_a_full_disk_gives_one_error_and_no_other_output(tmp_path, suffix):
    command = [sys.executable, "-B", "-c", FULL_DISK, tmp_path / f"kb{suffix}"]
    run = subprocess.run(command, capture_output=True, text=True)
    # The store of what was written has no room either, and says so.
    others = [line for line in run.stderr.splitlines() if "written.sqlite" not in line]
    assert (run.returncode, others) == (0, [])
    assert run.stdout.count("disk has room") == len(run.stdout.splitlines()) > 3
    assert not list(tmp_path.iterdir())
