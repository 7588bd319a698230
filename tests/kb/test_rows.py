import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ckbc.errors import CkbcError
from ckbc.formats.reading import read_kb, read_rows
from ckbc.formats.writing import write_table
from ckbc.kb.triples import to_triples

INPUTS = Path(__file__).parent / "inputs"
TYPED = pa.table(
    {
        "seen": [date(2020, 1, 2), None],
        "head": ["kettle", "pot"],
        "rel": ["UsedFor", "IsA"],
        "tails": [["tea", "soup"], []],
        "cases": [[{"object": "x", "similarity": 0.5}], []],
        "price": [Decimal("1.50"), None],
    },
    metadata={"made": "here"},
)


def test_false_repeated_and_incomplete_rows_stay_in_order(tmp_path):
    path = tmp_path / "kb.csv"
    path.write_text(
        "Title\nid,head,rel,tail,label,id,\n007,a,r,b,no,x,\n2,a,r,,,y,z\n3,a,r,b,1,,\n"
    )
    rows = read_rows(path)
    assert rows.labels == [False, None, True]
    assert rows.table.to_pydict() == {
        "subject": ["a"] * 3,
        "relation": ["r"] * 3,
        "object": ["b", "", "b"],
        "id": ["007", "2", "3"],
        "label": ["no", "", "1"],
        "id_2": ["x", "y", ""],
        "column_7": ["", "z", ""],
    }


def test_parquet_keeps_its_types_and_metadata(tmp_path):
    pq.write_table(TYPED, tmp_path / "kb.parquet")
    table = read_rows(tmp_path / "kb.parquet").table
    assert table["object"].to_pylist() == ["tea", "soup", ""]
    assert table.select([3, 4, 5]) == TYPED.select([0, 4, 5]).take([0, 0, 1])
    assert table.schema.metadata == {b"made": b"here"}


@pytest.mark.parametrize("suffix", [".parquet", ".tsv", ".jsonl", ".xlsx", ".csv"])
def test_rows_of_any_type_are_written(tmp_path, suffix):
    table = read_rows(TYPED).table
    write_table(table, tmp_path / f"out{suffix}")
    back = read_rows(tmp_path / f"out{suffix}").table
    assert to_triples(back) == to_triples(table)
    assert [str(back[name][0]) for name in ("seen", "price")] == ["2020-01-02", "1.50"]


def test_numbers_and_nested_values_of_json_and_xlsx_stay_so(tmp_path):
    triple = {"subject": "a", "relation": "r", "object": "b"}
    record = triple | {"score": -0.5, "known": True, "cases": [{"n": 1}]}
    (tmp_path / "kb.jsonl").write_text(f"{json.dumps(record)}\n{json.dumps(triple)}")
    table = read_rows(tmp_path / "kb.jsonl").table
    assert table.to_pylist() == [record, dict.fromkeys(record) | triple]
    write_table(table.drop_columns("cases"), tmp_path / "kb.xlsx")
    assert read_rows(tmp_path / "kb.xlsx").table == table.drop_columns("cases")


@pytest.mark.parametrize("name", ["labelled_relation_first.txt", "labels_minus_one.tsv"])
def test_unnamed_labels_are_still_labels_when_written(tmp_path, name):
    rows = read_rows(INPUTS / name)
    assert sorted(rows.labels) == [False, False, True, True]
    write_table(rows.table, tmp_path / "out.tsv")
    assert read_kb(tmp_path / "out.tsv").table == read_kb(INPUTS / name).table


@pytest.mark.parametrize("rows", [[], [("a", "r", "")]])
def test_rows_without_any_triple_are_refused(rows):
    with pytest.raises(CkbcError, match="no triples"):
        read_rows(rows)
