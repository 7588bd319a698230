"""Files that are refused, each with a message that names the file, the place and the cause."""

import gzip
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from xlsxwriter import Workbook

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.reading import read_kb, read_predictions, read_queries
from ckbc.formats.tables import limits
from ckbc.formats.writing import write_table

HEADER = b"subject,relation,object\n"
ROW = b"kettle,UsedFor,tea\n"
RECORD = b'{"subject": "a", "relation": "IsA", "object": "b"}\n'
REFUSALS = [
    ("kb.csv", b"", "has no triples"),
    ("kb.csv", HEADER, "has no triples"),
    ("kb.csv", b"a,xWant,none", 'no triples; left out 1 with the object "none"'),
    ("kb.csv", HEADER + b'\n"a\nb",IsA,c\nd,IsA\n', "line 5 has no object"),
    ("kb.csv", HEADER + b"mile,IsA,5,280 feet\n", "line 2 has 4 cells where 3"),
    ("kb.csv", HEADER + b'a,IsA,"open\n' + ROW, "line 2 has a quote"),
    ("kb.csv", b"relation,object\nIsA,b\n", "no subject column"),
    ("kb.csv", b"subject,head,relation,object\na,b,IsA,c\n", "several columns.*subject"),
    ("kb.csv", b"term,link,value\n" + ROW, "line 1 may be a header.*--columns.*read.columns"),
    ("kb.csv", b"a,b,c,d\ne,f,g,h\n", "line 1 has 4 columns.*--columns"),
    ("kb.txt", b"kettle UsedFor tea\n", "line 1 has no relation.*separated by"),
    ("kb.txt", b"IsA\ta\tb\t1\nIsA\ta\tc\tyes\n", "line 2 has 'yes' as its weight"),
    ("kb.csv", b"event,xWant,xNeed\nX naps,[],[oops\n", "line 2 has '.oops' under xNeed"),
    ("kb.csv", ROW * 1000 + b"caf\xe9,IsA,b\n", "line 1001 is not UTF-8.*--encoding"),
    ("kb.csv", ROW.decode().encode("utf-16-le"), "line 1 has a NUL.*--encoding"),
    ("kb.jsonl", RECORD + RECORD[:20], "line 2 is not JSON"),
    ("kb.jsonl", b"[" * 100_000, "line 1 is not JSON"),
    ("kb.jsonl", RECORD + b"3\n", "line 2 is not a row"),
    ("kb.jsonl", RECORD + b'{"subject": "a", "relation": "IsA"}', "line 2 has no object"),
    ("kb.jsonl", RECORD.replace(b'"b"', b"{}"), "line 1 has a nested value"),
    ("kb.jsonl", RECORD.replace(b'"b"', rb'"\ud83d"'), "line 1 has half a Unicode"),
    ("kb.csv", ROW + b"a,IsA," + b"b" * 100_001, "line 2 has a cell of more than 100,000"),
    ("kb.csv", ROW + b"a,IsA," + b"b" * 200_000, "line 2 has a cell of more than 100,000"),
    ("kb.csv", ROW + b"b" * 1_000_001, "line 2 has more than 1,000,000"),
    ("kb.csv.gz", ROW, "not in the format"),
    ("kb.csv.gz", gzip.compress(ROW * 1000)[:-9], "cut off"),
    ("kb.json", b'[\n\n["a", "IsA", "b"],\n["c" "IsA"]\n]', "line 4 is not JSON"),
    ("kb.json", b'[["a", "IsA", "b"],\n["c", "Is', "line 2 is not JSON"),
    ("kb.json", b'[["a", "IsA", "b"], ["c", "IsA"]]', "record 2 has no object"),
    ("kb.json", b"[]", "has no triples"),
    ("kb.json", b"", "has no triples"),
    ("kb.csv", b"head,rel,tails\na,IsA,['b' 'c']\n", "line 2 has .* Write a JSON list"),
    ("kb.tsv", b"a @@ xNeed\tb\nc\td\n", "line 2 has no @@"),
    ("kb.csv", b"tool,place,use,sharp\nsaw,shed,cutting,yes\nmop,hall,wiping,no\n", "4 columns"),
    ("kb.ttl", b"<a> <b> <c> .\n<a> <b> .\n", "not valid RDF.*line 2"),
    ("kb.ttl", b'<a> <b> "caf\xe9" .\n', "utf-8"),
    ("kb.ttl", b"[] <b> <c> .", "no triples; left out 1 with a node that has no name"),
    ("kb.jsonld", b"{}", "not read.*Turtle"),
    ("kb.xls", ROW, "not read.*save it as"),
]


def assert_refused(path, message, **options):
    with pytest.raises(CkbcError, match=message) as refusal:
        read_kb(path, ReadOptions(**options))
    assert str(path) in str(refusal.value)


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_bad_content(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert_refused(tmp_path / name, message)


def test_short_row():
    assert_refused(Path(__file__).parent / "inputs/short_row.csv", "line 3 has no object")


@pytest.mark.parametrize("columns", [None, ("1", "3", "2")])
def test_a_count_line_and_spaces(columns):
    path = Path(__file__).parent / "inputs/count_line_spaces.txt"
    assert_refused(path, "line 1 seems to be a count.*not by spaces", columns=columns)


def test_wrong_paths_and_options(tmp_path):
    path = tmp_path / "facts.csv"
    path.write_bytes(HEADER + ROW)
    assert_refused(tmp_path / "fact.csv", "does not exist. Did you mean 'facts.csv'")
    assert_refused(tmp_path / "no/such.csv", "does not exist")
    assert_refused(tmp_path, "Cannot read")
    assert_refused(path, "'utf-9' is not a text encoding", encoding="utf-9")
    assert_refused(path, "Did you mean 'object'", columns=("subject", "relation", "objct"))
    assert_refused(path, "no column 4, only 3", columns=("1", "2", "4"))
    with pytest.raises(CkbcError, match="does not exist"):
        read_queries(tmp_path / "queries.csv")


def test_a_score_must_be_a_number(tmp_path):
    (tmp_path / "p.csv").write_bytes(b"subject,relation,object,score\na,IsA,b,high\n")
    with pytest.raises(CkbcError, match="line 2 has 'high' as its score"):
        read_predictions(tmp_path / "p.csv")


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_damage_is_refused_or_harmless(tmp_path, suffix):
    path = tmp_path / f"kb{suffix}"
    table = pa.table({"subject": ["a", "b"], "relation": ["IsA"] * 2, "object": ["c", "d"]})
    write_table(table, path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert_refused(path, "cut off, damaged")
    for at in range(0, len(whole), len(whole) // 150):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert read_kb(path).table == table
        except CkbcError as error:
            assert str(path) in str(error)


def test_files_that_unpack_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ANY_RATIO_BYTES", 10**6)
    (tmp_path / "kb.csv.gz").write_bytes(gzip.compress(ROW * 10**5))
    table = pa.table(
        {"subject": ["a"] * 200, "relation": ["r"] * 200, "tails": [["b" * 30_000]] * 200}
    )
    pq.write_table(table, tmp_path / "kb.parquet")
    write_table(table, tmp_path / "kb.xlsx")
    with Workbook(tmp_path / "shared_strings.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["b" * 30_000] * 200)
    for path in tmp_path.iterdir():
        assert_refused(path, "unpacks to more than 1 MB and 100 times")


def test_a_file_past_the_size_limit(tmp_path):
    with (tmp_path / "kb.tsv").open("wb") as sparse:
        sparse.truncate(limits.MAX_UNPACKED_BYTES + 1)
    assert_refused(tmp_path / "kb.tsv", "more than 32 GB")
    (tmp_path / "kb.tsv").unlink()


def test_a_sheet_with_a_far_cell(tmp_path):
    with Workbook(tmp_path / "kb.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "IsA", "b"])
        sheet.write(20_000, 16_000, "stray")
    assert_refused(tmp_path / "kb.xlsx", "stray cells")
