import gzip
import json
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

import ckbc
from ckbc.cli.main import main
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats import merging
from ckbc.formats.changes import Change
from ckbc.formats.reading import read_kb
from ckbc.formats.writing import write_table, write_wide
from ckbc.kb.triples import Triple, to_table, to_triples
from ckbc.review.stores.decisions import DecisionStore, Filter
from office import resaved
from reviewing import record_decision


def merge_into(kb, options, *arguments, **keywords):
    return merging.merge_into(read_kb(kb, options), *arguments, **keywords)


def change(old, new=None):
    triples = (one and Triple(*one.split("|")) for one in (old, new))
    return Change(*triples, "new.csv")


def add(new):
    return change(None, new)


CHANGES = [
    add("oboe|made_of|=wood"),
    change("harp|made_of|ice"),
    change("tuba|made_of|tin", "tuba|made_of|brass"),
]


def merged_text(tmp_path, name, text, changes=CHANGES, provenance=False, **options):
    encoding = options.get("encoding", "utf-8")
    (tmp_path / name).write_bytes(text.encode(encoding))
    out = tmp_path / f"out.{name}"
    merge_into(tmp_path / name, ReadOptions(**options), changes, out, provenance)
    assert (tmp_path / name).read_bytes() == text.encode(encoding)
    return out.read_bytes().decode(encoding)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "kb.csv",
            "\ufeffMy facts\r\n\r\nnote;Tail;Rel;Head;label\r\n"
            '"a\r\n\r\nb";ice;made_of;harp;yes\r\n'
            ' "x";tin;made_of;"tuba";yes\r\n;ice;made_of;harp;no',
            '\ufeffMy facts\r\n\r\nnote;Tail;Rel;Head;label\r\n "x";brass;made_of;"tuba";yes\r\n'
            ";ice;made_of;harp;no\r\n;'=wood;made_of;oboe;yes\r\n",
        ),
        (
            "kb.txt",
            'IsA\tx\ty\t1\nIsA\t"a\tb\t2.5\nIsA\tc\td\t0\n',
            "IsA\tx\ty\t1\nIsA\t\"a\tb\t2.5\nIsA\tc\td\t0\nmade_of\toboe\t'=wood\t1\n",
        ),
        (
            "kb.jsonl",
            '{"s":"a","p":"b","o":"c","n":1.50}\n{"s":"tuba","p":"made_of","o":"tin","n":2}\n',
            '{"s":"a","p":"b","o":"c","n":1.50}\n'
            '{"s": "tuba", "p": "made_of", "o": "brass", "n": 2}\n'
            '{"s": "oboe", "p": "made_of", "o": "=wood", "n": null}\n',
        ),
        (
            "kb.json",
            '{"facts": [["harp", "made_of", "ice"], ["tuba", "made_of", "tin"]]}',
            '{"facts": [["tuba", "made_of", "brass"], ["oboe", "made_of", "=wood"]]}\n',
        ),
        (
            "kb.nt",
            '# mine\n<x:/harp> <x:/made_of> "ice"@en .\n<x:/Q1> <x:/made_of> "tin" .\n'
            '<x:/Q1> <http://www.w3.org/2000/01/rdf-schema#label> "tuba" .',
            '# mine\n<x:/Q1> <http://www.w3.org/2000/01/rdf-schema#label> "tuba" .\n'
            '<x:/Q1> <x:/made_of> "brass" .\n<x:/oboe> <x:/made_of> "=wood"@en .\n',
        ),
        (
            "wide.csv",
            "thing,made_of,kept_in,Notes\nharp,ice;oak,hall,old\ntuba,tin;zinc\noboe,?,,\n",
            'thing,made_of,kept_in,Notes\nharp,oak,hall,old\ntuba,"brass;zinc"\noboe,\'=wood,,\n',
        ),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_only_what_changes_is_rewritten(tmp_path, name, before, after):
    assert merged_text(tmp_path, name, before) == after


def test_a_wide_sheet_grows_by_rows_and_columns(tmp_path):
    changes = [
        add("HARP|Made of|fir, aged"),
        add("lute|has|frets"),
        change("harp|made_of|oak", "lute|made_of|oak"),
    ]
    before = "x\tmade_of\nharp\tgut, oak\nbell\n"
    assert merged_text(
        tmp_path, "kb.tsv", before, changes, True, wide=True, split=","
    ).splitlines() == [
        "x\tmade_of\thas\tprovenance",
        'harp\tgut, "fir, aged"\t\tmade_of: fir, aged (new.csv)',
        "bell\t\t\t",
        "lute\toak\tfrets\tmade_of: oak (new.csv); has: frets (new.csv)",
    ]


def test_an_edit_may_lead_to_what_another_changes(tmp_path):
    changes = [
        change("a|r|b", "a|r|c"),
        change("a|r|c", "a|r|d"),
        change("a|r|e", "f|r|g"),
        change("f|r|g"),
    ]
    after = merged_text(tmp_path, "kb.tsv", "x\tr\na\tb; c; e\nf\tg\n", changes, wide=True)
    assert after == "x\tr\na\tc; d\nf\tg\n"


def test_nothing_is_added_twice_or_against_a_label(tmp_path):
    kb = tmp_path / "kb.csv"
    kb.write_text("s,p,o,label\nharp,made_of,Oak,1\nharp,made_of,oak,1\nharp,made_of,ice,0\n")
    new = [("Harp ", "made of", "OAK"), ("harp", "made_of", "Ice"), ("HARP", "made_of", "red  fir")]
    merged = ckbc.merge(
        kb, [*new, ("harp", "made_of", "Red fir"), ("a", "b", "")], tmp_path / "out.csv"
    )
    assert merged.added == [("harp", "made_of", "red fir")]
    assert merged.summary() == (
        "1 added, 0 removed, 0 edited; "
        "skipped 2 already there, 1 labelled false there, 1 with an empty cell"
    )
    # Neither of two edits makes a repeat, and a removal spares the other spelling.
    edits = [change("harp|made_of|Oak", "harp|made_of|OAK"), change("harp|made_of|OAK")]
    merged = merge_into(kb, ReadOptions(), edits, tmp_path / "edited.csv")
    assert (merged.removed, merged.replaced) == ([("harp", "made_of", "Oak")], {})
    assert to_triples(read_kb(tmp_path / "edited.csv").table) == [("harp", "made_of", "oak")]


WORDS = st.sampled_from(["a", "b c", "=1", "'=1", '"q"', "x; y", "é_,", "-", "007", "_x0041_"])
TRIPLES = st.builds(Triple, WORDS, st.sampled_from(["made_of", "lies in", "IsA"]), WORDS)


@pytest.mark.parametrize(
    "name",
    [
        *(f"long.{suffix}" for suffix in ("csv", "tsv", "xlsx", "parquet", "jsonl", "nt", "ttl")),
        *(f"wide.{suffix}" for suffix in ("csv", "xlsx", "parquet", "jsonl")),
    ],
)
@settings(max_examples=12)
@given(
    st.lists(TRIPLES, min_size=2, max_size=6),
    st.lists(TRIPLES, max_size=4),
    st.lists(st.none() | TRIPLES, max_size=3),
)
def test_any_changes_give_the_right_triples_once(tmp_path_factory, name, held, added, successors):
    folder, wide = tmp_path_factory.mktemp("any"), name.startswith("wide")
    kb, once, twice = (folder / f"{prefix}{name}" for prefix in ("", "once.", "twice."))
    held = [Triple("kept", "made_of", "this"), *held]
    write_wide(held, [], kb) if wide else write_table(to_table(held), kb)
    audit = dict(zip(held[1:], successors, strict=False))
    changes = [
        *(Change(*pair, "x") for pair in audit.items()),
        *(Change(None, one, "x") for one in added),
    ]
    options = ReadOptions(wide=wide)
    merged = merge_into(kb, options, changes, once, provenance=not name.endswith((".nt", ".ttl")))
    after = to_triples(read_kb(once, options).table)
    assert set(after) == set(held) - set(audit) | {*added, *filter(None, audit.values())}
    assert all(after.count(triple) == 1 for triple in merged.added)
    assert not merge_into(once, options, changes[len(audit) :], twice).changes
    assert twice.read_bytes() == once.read_bytes()


def workbook(path, formula=None):
    with Workbook(path) as book:
        about, sheet = book.add_worksheet("About"), book.add_worksheet("My facts")
        about.write_formula("A1", formula or "=COUNTA('My facts'!A:A)", value=6)
        about.insert_textbox("B2", "Kept by Ann")
        red = book.add_format({"font_color": "red"})
        sheet.merge_range("A1:C1", "Instruments")
        rows = [["harp", "made_of", "ice"], ["tuba", "made_of", "tin"], ["lute", "made_of", "fir"]]
        columns = [{"header": name, "format": red} for name in Triple._fields]
        sheet.add_table("A2:C5", {"data": rows, "columns": columns})
        sheet.write_url("A3", "https://example.org/harp", red, "harp")
        sheet.write_url("A5", "https://example.org/lute", red, "lute")
        sheet.data_validation("B3:B5", {"validate": "list", "source": ["made_of"]})
        sheet.set_row(4, 45)
        sheet.set_column("A:C", 25)
        sheet.freeze_panes(2, 0)
    return path


def test_a_workbook_keeps_its_other_parts_and_its_formatting(tmp_path):
    kb, out = workbook(tmp_path / "kb.xlsx"), tmp_path / "out.xlsx"
    merge_into(
        kb, ReadOptions(), [*CHANGES, add("bell|made_of|tin")], out, provenance=True, marked=False
    )
    with zipfile.ZipFile(kb) as before, zipfile.ZipFile(out) as after:
        changed = {name for name in before.namelist() if before.read(name) != after.read(name)}
    changed.discard("xl/styles.xml")
    assert changed == {"xl/workbook.xml", "xl/worksheets/sheet2.xml", "xl/tables/table1.xml"}
    sheet = openpyxl.load_workbook(out)["My facts"]
    assert list(sheet.values)[1:] == [
        ("subject", "relation", "object", "provenance"),
        ("tuba", "made_of", "brass", "new.csv"),
        ("lute", "made_of", "fir", None),
        ("oboe", "made_of", "=wood", "new.csv"),
        ("bell", "made_of", "tin", "new.csv"),
    ]
    assert sheet["C5"].data_type == "s"
    assert {sheet[cell].font.color.rgb for cell in ("C3", "A6", "C6")} == {"FFFF0000"}
    assert (sheet["A3"].hyperlink, sheet["A4"].hyperlink.target) == (
        None,
        "https://example.org/lute",
    )
    assert (sheet.row_dimensions[4].height, sheet.freeze_panes) == (45, "A3")
    [table], [validation] = sheet.tables.values(), sheet.data_validations.dataValidation
    assert (table.ref, table.autoFilter.ref, table.column_names[3]) == (
        "A2:D6",
        "A2:D6",
        "provenance",
    )
    assert (str(validation.sqref), str(sheet.merged_cells)) == ("B3:B6", "A1:C1")


def test_rows_that_a_formula_refers_to_stay_in_place(tmp_path, caplog):
    kb = workbook(tmp_path / "kb.xlsx", formula="='My facts'!A5")
    merge_into(kb, ReadOptions(), CHANGES, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["My facts"]
    assert [cell.value for cell in sheet["C"][2:]] == [None, "brass", "fir", "=wood"]
    assert "emptied, and not closed up: 3" in caplog.text


@pytest.mark.slow
def test_libreoffice_opens_the_result_and_its_own_workbook_is_merged_into(tmp_path):
    kb = resaved(workbook(tmp_path / "kb.xlsx"))
    merge_into(kb, ReadOptions(), CHANGES, tmp_path / "out.xlsx", provenance=True)
    objects = read_kb(resaved(tmp_path / "out.xlsx")).table["object"]
    assert objects.to_pylist() == ["brass", "fir", "=wood"]


def test_the_numbers_formulas_and_merged_cells_of_a_wide_workbook(tmp_path):
    kb, out = tmp_path / "kb.xlsx", tmp_path / "out.xlsx"
    with Workbook(kb) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(
            [["x", "has_strings", "made_of"], ["lute", 6], ["harp"], ["viol"]]
        ):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C2", '="f"&"ir"', value="fir")
        sheet.merge_range("C3:C4", "oak")
    merge_into(kb, ReadOptions(), [add("harp|has_strings|47")], out)
    assert openpyxl.load_workbook(out).active["B3"].value == 47
    assert ("lute", "made_of", "fir") in to_triples(read_kb(out).table)
    for subject, message in ("lute", "C2.*holds a formula"), ("viol", "C4.*merged cell"):
        [(_, reason)] = merge_into(kb, ReadOptions(), [add(f"{subject}|made_of|gut")], out).skipped
        assert re.search(message, reason)


def test_parquet_keeps_its_types(tmp_path):
    table = to_table([("tuba", "made_of", "tin"), ("harp", "made_of", "ice")])
    table = table.append_column("label", [[True, True]]).append_column("cases", [[[{"n": 1}], []]])
    table = table.set_column(1, "relation", table["relation"].dictionary_encode())
    pq.write_table(table.replace_schema_metadata({"by": "me"}), tmp_path / "kb.parquet")
    merge_into(tmp_path / "kb.parquet", ReadOptions(), CHANGES, tmp_path / "out.parquet")
    after = pq.read_table(tmp_path / "out.parquet")
    assert (after.schema.types, after.schema.metadata) == (table.schema.types, {b"by": b"me"})
    assert [list(row.values())[2:] for row in after.to_pylist()] == [
        ["brass", True, [{"n": 1}]],
        ["=wood", True, None],
    ]


def test_a_packed_file_and_another_format(tmp_path):
    kb, new = tmp_path / "kb.csv.gz", pa.table({"s": ["a"], "p": ["kept_in"], "o": ["c"]})
    kb.write_bytes(gzip.compress(b"x,made_of,kept_in\na,b,\n"))
    assert isinstance(ckbc.merge(kb, new, tmp_path / "out.csv.gz"), ckbc.Merged)
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).endswith(b"\na,b,c\n")
    ckbc.merge(kb, new, tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {
        "x": "a",
        "made_of": "b",
        "kept_in": "c",
    }


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("kb.csv", 'head,relation,tails\na,r,"[""b""]"\n', {}, "line 2 holds its triples as lists"),
        ("kb.tsv", "/c/en/a\t/r/IsA\t/c/en/b\n", {}, "line 1 holds its triples as lists, URIs"),
        ("kb.trig", "<x:/a> <x:/r> <x:/b> .", {}, "named graphs"),
        ("kb.tsv", "a\tIsA\tb\n", {"provenance": True}, "no header.*--log"),
        ("kb.csv", "s,p,o\na,r,é\n", {"encoding": "cp1252"}, "cp1252, which has no 'ř'"),
    ],
)
def test_what_cannot_be_written_back_is_refused(tmp_path, name, text, options, message):
    with pytest.raises(CkbcError, match=message):
        merged_text(tmp_path, name, text, [add("a|r|ř"), add("a|notes|b")], **options)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_result_that_reads_back_wrong_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "edit_text", lambda _, __, source, out, ___: source.rename(out))
    with pytest.raises(CkbcError, match=r"would differ in 'oboe \| made_of"):
        merged_text(tmp_path, "kb.csv", "s,p,o\na,r,b\n")
    assert not (tmp_path / "out.kb.csv").exists()


def test_no_input_and_no_earlier_result_is_lost(tmp_path):
    kb, new, out = (tmp_path / f"{name}.csv" for name in ("kb", "new", "out"))
    kb.write_text("s,p,o\na,r,b\n")
    new.write_text("s,p,o,label\nc,r,d,1\ne,r,f,0\n")
    (tmp_path / "link.csv").symlink_to(kb)
    for names in (
        {"out": kb},
        {"out": new},
        {"out": tmp_path / "link.csv"},
        {"log": kb},
        {"log": out},
    ):
        with pytest.raises(CkbcError, match=r"also an input|of its own"):
            ckbc.merge(kb, new, **{"out": out} | names)
    out.write_text("worked on since")
    for _ in range(2):
        ckbc.merge(kb, new, out)
    assert out.read_text() == "s,p,o\na,r,b\nc,r,d\n"
    assert [path.read_text() for path in tmp_path.glob("out.old*")] == ["worked on since"]


def reviewed(path, rows, audit, *decisions):
    write_table(to_table(rows), path)
    store = DecisionStore(path.with_suffix(".sqlite"), create=True)
    store.add_file(path, ReadOptions(), audit)
    for number, decision in enumerate(decisions):
        record_decision(store, str(number), "tab", store.first_waiting(Filter())["id"], *decision)
    return store


def test_the_command_applies_an_audit_and_then_a_review(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    facts = [Triple("harp", "made_of", one) for one in ("ice", "tin", "gut")]
    write_wide([*facts, Triple("harp", "kept_in", "hall")], [], tmp_path / "kb.xlsx")
    reviewed(
        tmp_path / "audit.tsv", facts, True, ["rejected"], ["accepted", None, "oak"], ["accepted"]
    )
    new = [("lute", "made_of", "fir"), ("harp", "kept_in", "hall"), ("lute", "made_of", "ice")]
    reviewed(tmp_path / "new.tsv", new, False, ["accepted"], ["rejected"])
    assert main(["merge", "kb.xlsx", "audit.sqlite", "--out", "right.xlsx"]) == 0
    command = "merge right.xlsx new.sqlite --out grown.xlsx --provenance --log log.jsonl"
    assert main(command.split()) == 0
    assert capsys.readouterr().out.splitlines() == [
        "- harp | made_of | ice",
        "~ harp | made_of | tin  ->  harp | made_of | oak",
        "0 added, 1 removed, 1 edited",
        "+ lute | made_of | fir",
        "1 added, 0 removed, 0 edited",
    ]
    assert list(openpyxl.load_workbook("grown.xlsx").active.values)[1:] == [
        ("harp", "oak; gut", "hall", None),
        ("lute", "fir", None, "made_of: fir (new.tsv, accepted by a person)"),
    ]
    assert json.loads((tmp_path / "log.jsonl").read_text())["change"] == "addition"
    assert main(["merge", "new.sqlite", "kb.xlsx", "--out", "x.xlsx"]) == 2
    assert "Name the knowledge base first" in capsys.readouterr().err


def test_an_export_tells_what_was_accepted_in_bulk(tmp_path):
    (tmp_path / "kb.csv").write_text("s,p,o\na,r,b\n")
    (tmp_path / "new.csv").write_text("s,p,o,accepted_by\nc,r,d,bulk\n")
    merged = ckbc.merge(tmp_path / "kb.csv", tmp_path / "new.csv", tmp_path / "out.csv")
    assert merged.changes[0].origin == "new.csv, accepted in bulk"
