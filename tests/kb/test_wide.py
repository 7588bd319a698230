from itertools import permutations

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

import ckbc
from ckbc.cli.main import main
from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.reading import read_kb, read_rows
from ckbc.formats.tables.splitter import Splitter
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import to_triples

SHEET = [
    ["Animal", "Class", "Lives in", "Eats"],
    ["capybara", "mammal", "savanna; rivers", ""],
    ["dodo", "", "", ""],
    ["newt", "amphibian", "", "worms;snails ;"],
]
FACTS = [
    ("capybara", "Class", "mammal"),
    ("capybara", "Lives in", "savanna"),
    ("capybara", "Lives in", "rivers"),
    ("newt", "Class", "amphibian"),
    ("newt", "Eats", "worms"),
    ("newt", "Eats", "snails"),
]
GAPS = [("capybara", "Eats"), *(("dodo", name) for name in SHEET[0][1:]), ("newt", "Lives in")]


def save(path, rows, **other_sheets):
    if path.suffix == ".xlsx":
        with Workbook(path) as book:
            for name, own in (other_sheets | {"facts": rows}).items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(own):
                    sheet.write_row(number, 0, row)
    else:
        path.write_text("\n".join(map(("," if path.suffix == ".csv" else "\t").join, rows)))
    return path


def read(tmp_path, text, **options):
    (tmp_path / "kb.csv").write_text(text)
    return read_kb(tmp_path / "kb.csv", ReadOptions(**options))


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".tsv"])
@pytest.mark.parametrize(
    "rows",
    [
        SHEET,
        [["My animals"], ["Saved on", "2 May"], [], *SHEET],
        [["", *row] for row in SHEET],
        [["", *SHEET[0][1:]], *SHEET[1:]],
        [[str(number or "No."), *row] for number, row in enumerate(SHEET)],
        [[*row, note] for row, note in zip(SHEET, ["Notes", "", "gone; sadly", ""], strict=True)],
        [SHEET[0], SHEET[1][:3], SHEET[2][:1], SHEET[3], ["```"]],
    ],
    ids=["plain", "titles", "margin", "empty corner", "numbered", "notes", "short rows"],
)
def test_triples_and_gaps(tmp_path, rows, suffix, wide):
    kb = read_kb(save(tmp_path / f"kb{suffix}", rows), ReadOptions(wide=wide))
    assert (to_triples(kb.table), kb.gaps, kb.warnings) == (FACTS, GAPS, [])
    assert "read as a wide sheet" in kb.summary()
    assert ("no facts under 'Notes'" in kb.summary()) == ("Notes" in rows[0])


def test_the_wide_sheet_is_found_among_others(tmp_path):
    path = save(tmp_path / "kb.xlsx", SHEET, about=[["Kept by", "Ann"], ["Since", "2020"]])
    assert read_kb(path).gaps == read_kb(path, ReadOptions(wide=True)).gaps == GAPS
    save(path, SHEET, copy=SHEET)
    with pytest.raises(CkbcError, match="several sheets"):
        read_kb(path)


@pytest.mark.parametrize(
    "text",
    [
        "thing,made_of,kept_in\nladle,steel,drawer\n",
        "thing,IsA,AtLocation\nladle,tool,drawer\nladle,spoon,pot\n",
        "thing,stuff,place\nladle,steel; wood,drawer\nrake,wood,\n",
    ],
)
def test_three_columns_that_are_plainly_wide(tmp_path, text):
    assert read(tmp_path, text).table["relation"][0].as_py() == text.split(",")[1]


@pytest.mark.parametrize(
    "text",
    [
        "thing,stuff,place\na,steel,shed\nb,steel,\nc,wood,shed\nd,wood,\ne,tin,shed\n",
        "thing,stuff\nladle,steel\n",
        "key,thing,kind,value,seen\n" + "".join(f"f{n},ladle,is,{n},today\n" for n in range(10)),
        "Begriff,Beziehung,Wert,Notiz\nKelle,aus,Stahl,\nRechen,aus,Holz,alt\n",
    ],
)
def test_what_may_be_wide_is_refused_with_the_remedy(tmp_path, text):
    with pytest.raises(CkbcError, match="--wide"):
        read(tmp_path, text)
    assert read(tmp_path, text, wide=True).wide


@pytest.mark.parametrize(
    "text",
    [
        "ladle,kept_in,drawer\nrake,made_of,\nhoe,made_of,tin; oak\na,kept_in,b\nc,kept_in,d\n",
        "ladle,lies in,drawer\nrake,is of,wood\nhoe,lies in,\na,is of,b; c\nd,is of,e\n",
        "soup_ladle,kept_in,top_drawer\nrake,is,tool\n",
    ],
)
def test_triples_without_a_header_stay_triples(tmp_path, text):
    assert not read(tmp_path, text).wide


def test_a_header_of_triples_outweighs_the_option(tmp_path):
    kb = read(tmp_path, "subject,relation,object\na,r,b; c\n", wide=True)
    assert to_triples(kb.table) == [("a", "r", "b; c")]
    assert "not read as a wide sheet" in kb.warnings[0]


def test_other_separators(tmp_path):
    text = 'thing;made_of;kept_in\nladle;steel, wood;"pot\ndrawer"\nrake;oak, ash;\n'
    kb = read(tmp_path, text)
    assert kb.table["object"].to_pylist() == ["steel", "wood", "pot", "drawer", "oak", "ash"]
    kb = read(tmp_path, text, split=",")
    assert kb.table["object"].to_pylist() == ["steel", "wood", "pot drawer", "oak", "ash"]
    assert len(read(tmp_path, text, split="").table) == 3


def test_marks_repeated_subjects_and_stray_cells(tmp_path):
    kb = read(tmp_path, "x,p,q,\na,?,n/a,\nb,,c,\nb,d,,mine\n,e,,\n", wide=True)
    assert to_triples(kb.table) == [("b", "q", "c"), ("b", "p", "d"), ("b", "p", "e")]
    assert kb.gaps == [("a", "p")]
    assert list(kb.left_out.values()) == [1, 1]


def test_subjects_from_a_column_of_lists_are_doubted(tmp_path):
    text = "has_part,made_of,kept_in\nbow; rest,fir,case\nreed,,\n"
    with pytest.raises(CkbcError, match="--wide"):
        read(tmp_path, text)
    assert "name it with --columns" in read(tmp_path, text, wide=True).warnings[0]


@pytest.mark.parametrize("spell", [str, lambda name: name.replace("_", " ").capitalize()])
@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_the_order_and_spacing_of_the_headings_change_nothing(tmp_path, order, spell):
    rows = [
        [spell(name) for name in ("thing", "has_part", "made_of", "kept_in")],
        ["violin", "bow; rest", "fir", "case"],
        ["oboe", "reed", "", "box"],
    ]
    kb = read_kb(save(tmp_path / "kb.csv", [[row[at] for at in order] for row in rows]))
    assert (len(kb.triples), kb.gaps) == (6, [("oboe", spell("made_of"))])
    assert ("violin", spell("has_part"), "rest") in kb.triples


def test_triples_under_unknown_names_are_no_sheet_about_their_objects(tmp_path):
    rows = "".join(f"Ding {n // 3},aus,Stoff {n},Buch,{n % 2 + 3}\n" for n in range(12))
    with pytest.raises(CkbcError, match="--columns"):
        read(tmp_path, f"Begriff,Beziehung,Wert,Quelle,Gewicht\n{rows}")


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(CkbcError, match="16,385 columns"):
        read(tmp_path, ",".join(f"has_{at}" for at in range(16_385)) + "\na,b\n")


def test_chosen_columns(tmp_path):
    path = save(tmp_path / "kb.xlsx", [row[::-1] for row in SHEET])
    assert to_triples(ckbc.read_triples(path, wide=True, columns=["animal", 1])) == FACTS[4:]
    assert set(to_triples(ckbc.read_triples(path, wide=True, columns=[4]))) == set(FACTS)
    with pytest.raises(CkbcError, match="Did you mean 'Eats'"):
        ckbc.read_triples(path, wide=True, columns=["Animal", "Eat"], sheet="facts")


def test_a_table_with_lists_and_the_rows_of_a_sheet(tmp_path):
    table = pa.table({"x": ["a", "b"], "p": [["c; d", "e"], None]})
    assert ckbc.read_triples(table, wide=True)["object"].to_pylist() == ["c; d", "e"]
    rows = read_rows(save(tmp_path / "kb.csv", SHEET)).table
    assert (to_triples(rows), rows.num_columns) == (FACTS, 3)


@settings(max_examples=200)
@given(
    st.sampled_from([None, ",", ", ", "|", " and ", "\n"]),
    st.lists(st.text('a ;,|"-?nd()[', max_size=5).map(normalise_space).filter(bool), max_size=4),
)
def test_any_objects_survive_in_a_cell(separator, objects):
    splitter = Splitter(separator)
    items = splitter.items(splitter.join(objects, separator or "; "))
    assert list(map(splitter.object_of, items)) == objects


def test_the_example_as_a_wide_sheet_and_the_option_is_the_references(tmp_path, capsys):
    example, sheet = str(WORKFLOW_DIR / "presets/instruments_kb.tsv"), str(tmp_path / "kb.xlsx")
    assert main(["convert", example, sheet, "--to-wide"]) == 0
    assert sorted(to_triples(ckbc.read_triples(sheet))) == sorted(
        to_triples(ckbc.read_triples(example))
    )
    references = save(tmp_path / "true.csv", [["x", "has"], ["a", "b c|d e"]])
    predictions = save(tmp_path / "mine.csv", [["a", "has", "d e"]])
    given = ["score", predictions, "--references", references, "--wide", "--split", "|", "--json"]
    assert main(list(map(str, given))) == 0
    assert '"bleu2": 100' in capsys.readouterr().out
