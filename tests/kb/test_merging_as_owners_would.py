"""What a merge writes is what the sheet's owner would have typed."""

import gzip
import json
import tempfile
import zipfile
from datetime import datetime, time
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.cell.rich_text import CellRichText
from xlsxwriter import Workbook

import ckbc
from ckbc.config.read_options import ReadOptions
from ckbc.formats.changes import Change
from ckbc.formats.merging import merge_into
from ckbc.formats.reading import open_rows, read_kb
from ckbc.formats.tables.layouts import Request
from ckbc.kb.triples import Triple
from office import resaved

INPUTS = Path(__file__).parent / "inputs/kept_by_owners"


def merge(kb, out, *changes, **keywords):
    """Merge changes that are written as "s|r|o" to add, "old>new" to edit, and "old>" to remove."""
    pairs = (change.rpartition(">")[::2] for change in changes)
    triples = ([Triple(*one.split("|")) if one else None for one in pair] for pair in pairs)
    asked = [Change(*pair, "new.csv, accepted by a person", 0.875) for pair in triples]
    return merge_into(read_kb(kb), asked, out, **keywords)


def reasons(merged):
    return [reason for _, reason in merged.skipped]


def book_of(path, rows, more=lambda book, sheet: None):
    with Workbook(path) as book:
        sheet = book.add_worksheet("facts")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        more(book, sheet)
    return path


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("na_cells.csv", {"wren,NA,insects,NA": "wren,hedges,insects,15"}),
        ("comma_lists.csv", {'"flour, water"': '"flour, water, salt"'}),
        ("one_value.csv", {}),
        ("total_row.csv", {"Total": "tongs,steel,,\nTotal"}),
        (
            "robot.csv",
            {",seat,": ',"seat|perch",', "s rod,": 's rod,"A thin rod; it holds the rim."'},
        ),
    ],
)
def test_the_owners_additions(tmp_path, name, lines):
    kb, out = INPUTS / name, tmp_path / name
    merged = ckbc.merge(kb, kb.with_suffix(".add.tsv"), out)
    expected = kb.read_text()
    for old, new in lines.items():
        expected = expected.replace(old, new)
    assert out.read_text() == expected
    assert ["conflict" in reason for _, reason in merged.refused] == [True] * (not lines)


@pytest.mark.parametrize(
    ("name", "change", "line"),
    [
        ("code_first.csv", "wren|lives_in|hedges", "WRE,wren,hedges,insects"),
        ("number_first.csv", "jay|lives_in|woods", ",jay,woods,"),
        ("wikidata.csv", "wren|habitat|hedges", "Q900002,wren,,hedges,"),
        ("not_askable.csv", "wren|is_protected|yes", "wren,hedges,,,,x,"),
        ("wording.csv", "jay|can_fly|TRUE", "jay,,yes,"),
        ("free_text.csv", "jay|description|Loud; shy.", 'jay,,,"Loud; shy."'),
        ("brackets.csv", "flatbread|made_with|salt", '"flour (wheat, rye), water, salt"'),
        ("continuation.csv", "ladle|kept_in|pot", ",wood,pot,"),
        ("two_headers.csv", "rook|diet summer|worms", "rook,45,90,worms,grain"),
        ("same_heading.csv", "jay|unit 2|g", "jay,,,,g"),
        ("plain_headings.csv", "jay|Food|acorns", "jay,,acorns,"),
        ("url_column.csv", "wren|food|insects", "wren,hedges,insects,brown"),
        ("negated.kgx.tsv", "jay|biolink:has_phenotype|crest", "crest\tFalse"),
        ("both_columns.kgx.tsv", "EX:4|biolink:part_of|EX:2", "EX:4\tbiolink:part_of\tEX:2\t\n"),
    ],
)
def test_an_addition_finds_its_cell(tmp_path, name, change, line):
    out = tmp_path / name
    merged = merge(INPUTS / name, out, change)
    assert line in out.read_text()
    assert set(read_kb(out).triples) == {*read_kb(INPUTS / name).triples, *merged.added}


@pytest.mark.parametrize("name", ["two_headers.xlsx", "two_sheets.xlsx", "merged_cells.xlsx"])
def test_a_marked_workbook_reads_back_and_merges_again(tmp_path, name):
    before, once, twice = read_kb(INPUTS / name), tmp_path / "1.xlsx", tmp_path / "2.xlsx"
    relation = before.triples[0].relation
    merged = merge(INPUTS / name, once, f"auk|{relation}|12")
    merge(once, twice, f"emu|{relation}|13")
    after, book = read_kb(twice), openpyxl.load_workbook(twice)
    assert after.triples == [*before.triples, ("auk", relation, "12"), ("emu", relation, "13")]
    assert (after.sheet, after.other_sheets) == (before.sheet, before.other_sheets)
    assert [row[:6] for row in list(book["ckbc changes"].values)[1:]] == [
        ("addition", subject, relation, text, 0.875, "new.csv, accepted by a person")
        for subject, text in (("auk", "12"), ("emu", "13"))
    ]
    cells = (cell for row in book[after.sheet] for cell in row)
    assert [str(cell.value) for cell in cells if cell.fill.fill_type] == ["auk", "12", "emu", "13"]
    assert merged.table()["confidence"].to_pylist() == [0.875]
    ckbc.merge(INPUTS / name, [("auk", relation, "12")], once, unmarked=True)
    plain = openpyxl.load_workbook(once)
    assert "ckbc changes" not in plain.sheetnames
    assert not any(cell.fill.fill_type for row in plain[after.sheet] for cell in row)


def test_nothing_is_put_beside_a_list_in_brackets(tmp_path):
    (kb := tmp_path / "kb.csv").write_text('name,has_shells,made_of\nneon,"[2, 8]",gas\n')
    assert "conflict" in reasons(merge(kb, tmp_path / "out.csv", "neon|has_shells|1"))[0]


def test_a_cell_under_a_merge_has_its_value_already(tmp_path):
    kb, out = INPUTS / "merged_cells.xlsx", tmp_path / "out.xlsx"
    assert reasons(ckbc.merge(kb, kb.with_suffix(".add.tsv"), out)) == ["already there"]
    merged = merge(kb, out, "rook|belongs_to|crows>rook|belongs_to|x", "jay|lives_in|parks")
    assert "B2" in reasons(merged)[0]
    assert merged.changes[0].new == ("jay", "lives_in", "parks")


def test_values_have_their_columns_type_and_format(tmp_path):
    out, again = tmp_path / "out.xlsx", tmp_path / "again.xlsx"
    ckbc.merge(INPUTS / "typed.xlsx", INPUTS / "typed_xlsx.add.tsv", out)
    more = ["wren|feeds_at|06:30", "emu|survival_rate|30%", "auk|survival_rate|30"]
    assert "3000%" in reasons(merge(out, again, *more))[0]
    sheet = openpyxl.load_workbook(again).active
    assert [(cell.value, cell.number_format) for cell in [*sheet[3][2:], sheet["E5"]]] == [
        (True, "General"),
        (datetime(2022, 5, 3), "yyyy-mm-dd"),
        (0.4, "0%"),
        (time(6, 30), "h:mm:ss"),
        (0.3, "0%"),
    ]
    assert (sheet["C3"].data_type, sheet.max_row) == ("b", 5)
    assert not merge(again, out, *more).changes


def test_a_long_sheets_objects_have_their_relations_type(tmp_path):
    def dated(book, sheet):
        sheet.write_datetime(
            "C4", datetime(2020, 1, 2), book.add_format({"num_format": "d mmm yy"})
        )

    rows = [Triple._fields, ["harp", "strings", 46], ["harp", "code", "12"], ["harp", "bought"]]
    kb, out = book_of(tmp_path / "kb.xlsx", rows, dated), tmp_path / "out.xlsx"
    new = ["lute|strings|1,200", "lute|code|13", "lute|bought|2021-03-04", "lute|frets|8"]
    merge(kb, out, "harp|strings|46>harp|strings|47", *new)
    values = [cell.value for cell in openpyxl.load_workbook(out).active["C"][1:]]
    assert values == [47, "12", datetime(2020, 1, 2), 1200, "13", datetime(2021, 3, 4), 8]


def test_parquet_skips_what_a_column_cannot_hold(tmp_path):
    table = pa.table({"name": ["a", "b"], "has_mass": [1.5, None], "has_legs": [2, None]})
    pq.write_table(table, kb := tmp_path / "kb.parquet")
    merged = merge(kb, out := tmp_path / "out.parquet", "b|has_mass|3", "b|has_legs|many")
    assert pq.read_table(out).to_pylist()[1] == {"name": "b", "has_mass": 3, "has_legs": None}
    assert "int64" in reasons(merged)[0]


def test_cells_that_cannot_change_skip_their_change_alone(tmp_path):
    def locked(book, sheet):
        sheet.write_array_formula("B2:B3", "{=C2:C3}", value=5)
        sheet.write("B4", "picture")

    rows = [["name", "has_legs", "made_of", "notes"], ["a"], ["b"], ["c"], ["d", 1, "n/a"]]
    plain, kb = book_of(tmp_path / "plain.xlsx", rows, locked), tmp_path / "kb.xlsx"
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(kb, "w") as copy:
        for name in source.namelist():
            head, mark, tail = source.read(name).partition(b'<c r="B4" t="s"><v>')
            picture = b'<c r="B4" t="e" vm="1"><v>#VALUE!' + tail.lstrip(b"0123456789")
            copy.writestr(name, head + picture if mark else head)
    changes = ["b|has_legs|0>b|has_legs|4", "c|has_legs|4", "d|made_of|oak", "d|notes|x"]
    merged = merge(kb, tmp_path / "out.xlsx", *changes, "a|made_of|oak")
    assert [change.new for change in merged.changes] == [("a", "made_of", "oak")]
    for fact in ("B3 is filled by an array", "B4 holds a picture", "not applying", "heading"):
        assert any(fact in reason for reason in reasons(merged))


def test_rich_text_and_vertical_merges_keep_their_content(tmp_path):
    def rich(book, sheet):
        sheet.write_rich_string("B2", book.add_format({"italic": True}), "Acer", " wood")

    kb = book_of(tmp_path / "kb.xlsx", [["name", "made_of", "kept_in"], ["harp", "", "hall"]], rich)
    merge(kb, out := tmp_path / "out.xlsx", "harp|made_of|gut")
    text = openpyxl.load_workbook(out, rich_text=True).active["B2"].value
    assert isinstance(text, CellRichText)
    assert (str(text), text[0].text, text[0].font.i) == ("Acer wood; gut", "Acer", True)

    rows = [Triple._fields, *(["", "made_of", one] for one in ("ice", "oak", "gut"))]
    book_of(kb, rows, lambda book, sheet: sheet.merge_range("A2:A4", "harp"))
    merge(kb, out, "harp|made_of|ice>")
    assert read_kb(out).triples == [("harp", "made_of", "oak"), ("harp", "made_of", "gut")]


def merged_above_a_total(tmp_path):
    def total(book, sheet):
        sheet.write_formula("C4", "=SUM(C2:C3)", value=50)
        book.add_worksheet("report").write_formula("A1", '=facts!C4&"C4"&B9', value="50C4")

    rows = [["name", "made_of", "has_strings"], ["harp", "oak", 46], ["viol", "fir", 4], ["Total"]]
    kb, out = book_of(tmp_path / "kb.xlsx", rows, total), tmp_path / "out.xlsx"
    merge(
        kb, out, "harp|has_strings|46>harp|has_strings|47", "lute|has_strings|6", "viol|made_of|gut"
    )
    return out


def test_a_total_moves_down_and_takes_in_the_new_row(tmp_path):
    book = openpyxl.load_workbook(merged_above_a_total(tmp_path))
    assert [cell.value for cell in book["facts"]["C"][1:]] == [47, 4, 6, "=SUM(C2:C4)"]
    assert [bool(cell.fill.fill_type) for cell in book["facts"][4]] == [True, False, True]
    assert book["report"]["A1"].value == '=facts!C5&"C4"&B9'


@pytest.mark.slow
def test_libreoffice_shows_the_new_total(tmp_path):
    book = openpyxl.load_workbook(resaved(merged_above_a_total(tmp_path)), data_only=True)
    assert book["facts"]["C5"].value == 57


@pytest.mark.parametrize(
    ("cells", "added"),
    [
        (["Paris, France", ""], "France"),
        (["flour, water", ""], "salt; fine"),
        (["-1", "sweet", *[""] * 9], "3"),
    ],
)
def test_a_merge_that_tips_a_columns_guess_is_read_as_before(tmp_path, cells, added):
    rows = "".join(f"thing {at}\t{cell}\tshed\n" for at, cell in enumerate(cells))
    (kb := tmp_path / "kb.tsv").write_text(f"name\thas_x\tkept_in\n{rows}")
    new = [(f"thing {at}", "has_x", added * at) for at, cell in enumerate(cells) if not cell]
    ckbc.merge(kb, new, tmp_path / "out.tsv")
    assert set(read_kb(tmp_path / "out.tsv").triples) == {*read_kb(kb).triples, *new}


def test_a_packed_workbook_has_no_name_in_the_temporary_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    (kb := tmp_path / "kb.xlsx.gz").write_bytes(gzip.compress((INPUTS / "typed.xlsx").read_bytes()))
    with open_rows(kb, ReadOptions(), Request(), "triple") as reader:
        assert reader.grid.sample
        assert not list(folder.iterdir())


def test_a_regions_language_matches_conceptnets():
    rows = [("/c/pt/gato", "/r/IsA", "/c/pt/animal")]
    assert ckbc.read_triples(rows, language="pt-BR")["subject"].to_pylist() == ["gato"]


def test_a_label_is_written_only_with_its_identifier(tmp_path):
    kb, out = INPUTS / "negated.sssom.tsv", tmp_path / "out.tsv"
    changes = (
        "heron|skos:exactMatch|grey heron>heron|skos:exactMatch|warbler",
        "wren|skos:closeMatch|grey heron",
        "rook|skos:exactMatch|warbler",
    )
    [reason] = reasons(merge(kb, out, *changes))
    assert "no identifier" in reason
    assert out.read_text().splitlines()[2:] == [
        "A:1\theron\tskos:exactMatch\t\tB:9\twarbler",
        "A:2\twren\tskos:exactMatch\tNot\tB:9\twarbler",
        "A:2\twren\tskos:closeMatch\t\tB:7\tgrey heron",
    ]


def test_json_lists_stay_lists(tmp_path):
    kb, out = INPUTS / "nested.json", tmp_path / "out.json"
    changes = "heron|feeds_on|eels; elvers", "wren|feeds_on|insects>", "wren|lives_in|hedges"
    assert reasons(merge(kb, out, *changes, "owl|feeds_on|mice")) == []
    heron, wren = json.loads(kb.read_text())
    assert json.loads(out.read_text()) == [
        heron | {"feeds_on": ["fish", "frogs", "eels; elvers"]},
        wren | {"feeds_on": [], "lives_in": "hedges"},
        {"name": "owl", "lives_in": None, "feeds_on": ["mice"], "photo": None},
    ]


def test_evidence_reaches_the_sheet_of_changes_and_the_log(tmp_path):
    kb = book_of(tmp_path / "kb.xlsx", [["name", "eats", "lives_in"], ["owl", "", "barns"]])
    change = Change(None, Triple("owl", "eats", "mice"), "new.csv", 0.9, "=as hawks do")
    merged = merge_into(read_kb(kb), [change], tmp_path / "out.xlsx")
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx")["ckbc changes"].rows
    assert (header[-1].value, row[-1].value, row[-1].data_type) == ("evidence", "=as hawks do", "s")
    assert merged.table()["evidence"].to_pylist() == ["=as hawks do"]
