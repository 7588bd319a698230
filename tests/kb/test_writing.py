import json
import math
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbc.errors import CkbcError
from ckbc.kb import writing
from ckbc.kb.reading import normalise_space, read_kb, read_predictions
from ckbc.kb.triples import TRIPLE_SCHEMA, to_table
from ckbc.kb.writing import check_output_path, write_batches, write_table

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
CELLS = (
    st.lists(st.sampled_from(PIECES) | st.characters(categories="LNPS"), min_size=1, max_size=6)
    .map(lambda pieces: normalise_space("".join(pieces)))
    .filter(bool)
)

every_format = pytest.mark.parametrize("suffix", [".parquet", ".tsv", ".jsonl", ".xlsx"])


@every_format
def test_awkward_words_survive(tmp_path, suffix):
    triples = read_kb(AWKWARD).triples
    write_table(triples, tmp_path / f"kb{suffix}")
    assert read_kb(tmp_path / f"kb{suffix}").triples == triples


@every_format
@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=6))
def test_any_clean_triples_survive(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    write_table(to_table(rows), path)
    assert read_kb(path).triples == to_table(rows)


@every_format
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
    assert not list(tmp_path.iterdir())


def test_too_many_rows_for_xlsx(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "XLSX_ROWS", 3)
    write_table(PREDICTIONS.slice(0, 2), tmp_path / "kb.xlsx")
    with pytest.raises(CkbcError, match="at most 2 rows"):
        write_table(PREDICTIONS, tmp_path / "kb.xlsx")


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
    with pytest.raises(CkbcError, match=r"\.parquet, \.tsv, \.jsonl, \.xlsx"):
        check_output_path(tmp_path / "kb.csv")
    (tmp_path / "kb.tsv").mkdir()
    with pytest.raises(CkbcError, match="folder"):
        check_output_path(tmp_path / "kb.tsv")
