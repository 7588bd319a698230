"""Sheets as their owners keep them are read as they mean them."""

import csv
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckbc
from ckbc.cli.main import main
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.reading import read_false_triples, read_kb
from ckbc.formats.writing import write_wide
from ckbc.kb.triples import Triple, to_queries, to_triples

INPUTS = Path(__file__).parent / "inputs/kept_by_owners"


def objects(kb, relation):
    return [triple.object for triple in kb.triples if triple.relation == relation]


def subjects(kb):
    return list(dict.fromkeys(triple.subject for triple in kb.triples))


def column(tmp_path, cells, **options):
    """Read a sheet whose column `has_x` has these cells."""
    rows = "".join(f"thing {at}\t{cell}\tshed\n" for at, cell in enumerate(cells))
    (tmp_path / "kb.tsv").write_text(f"thing\thas_x\tkept_in\n{rows}")
    return read_kb(tmp_path / "kb.tsv", ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "count", "gaps", "triple"),
    [
        ("na_cells.csv", 8, 7, "rook|wingspan_cm|90"),
        ("code_first.csv", 9, 3, "puffin|feeds_on|sand eels"),
        ("number_first.csv", 4, 2, "heron|lives_in|marsh"),
        ("wikidata.csv", 4, 2, "heron|habitat|marsh"),
        ("free_text.csv", 5, 1, "heron|description|Stands still for hours; then it strikes."),
        ("free_text.csv", 5, 1, "wren|description|Salt &amp; pepper plumage"),
        ("comma_lists.csv", 6, 0, "flatbread|made_with|water"),
        ("brackets.csv", 8, 0, "flatbread|made_with|flour (wheat, rye)"),
        ("brackets.csv", 8, 0, "flatbread|costs_about|1,200"),
        ("one_value.csv", 4, 0, "heron|wingspan_cm|185"),
        ("continuation.csv", 13, 0, "ladle|made_of|bamboo"),
        ("merged_cells.xlsx", 12, 0, "magpie|belongs_to|crows"),
        ("two_headers.csv", 10, 2, "heron|diet summer|fish"),
        ("two_headers.xlsx", 10, 2, "heron|Size wingspan|185"),
        ("same_heading.csv", 7, 1, "heron|unit 2|kg"),
        ("total_row.csv", 5, 1, "whisk|weight_kg|0.1"),
        ("plain_headings.csv", 9, 0, "rook|Colour|black"),
        ("url_column.csv", 13, 3, "jay|food|acorns"),
        ("nested.json", 4, 1, "heron|feeds_on|frogs"),
        ("robot.csv", 6, 4, "spoke|Synonyms|radius rod"),
        ("negated.kgx.tsv", 1, 0, "heron|biolink:has_phenotype|long neck"),
        ("negated.sssom.tsv", 1, 0, "heron|skos:exactMatch|grey heron"),
        ("both_columns.kgx.tsv", 2, 0, "EX:1|biolink:part_of|EX:2"),
        ("lmkbc.jsonl", 3, 0, "Freedonia|CountryBordersCountry|Ruritania"),
    ],
)
def test_a_file_is_read_with_no_option(name, count, gaps, triple):
    kb = read_kb(INPUTS / name)
    assert (len(kb.table), len(kb.gaps), kb.warnings) == (count, gaps, [])
    assert tuple(triple.split("|")) in kb.triples


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("na_cells.csv", ["7 marked NA"]),
        ("two_sheets.xlsx", ["sheet 'birds'", "not 'mammals'"]),
        ("nested.json", ["no facts under 'photo'"]),
    ],
)
def test_the_message_says_what_was_not_taken_for_facts(name, facts, caplog):
    ckbc.read_triples(INPUTS / name)
    assert all(fact in caplog.text for fact in facts)


def test_what_a_merge_needs_is_kept():
    assert read_kb(INPUTS / "na_cells.csv").marked_gaps["swift", "wingspan_cm"] == "#N/A"
    assert read_kb(INPUTS / "total_row.csv").total_rows == {4}
    assert read_kb(INPUTS / "continuation.csv").continued_rows == {3: 2, 4: 2, 6: 5}
    columns = read_kb(INPUTS / "typed.xlsx").columns
    kinds = [columns[name].kind for name in ("can_fly", "first_seen", "survival_rate")]
    assert kinds == ["yes/no", "date", "number"]


@pytest.mark.parametrize(
    ("cells", "missing", "expected"),
    [
        (["DE", "NA", "FR"], None, ["DE", "NA", "FR"]),
        (["DE", "NA", "FR"], ("NA",), ["DE", "FR"]),
        (["Na", "NA", "Iron", "none"], None, ["Na", "Iron", "none"]),
        (["4", "#DIV/0!"], None, ["4"]),
        (["sweet", "-1"], None, ["sweet"]),
        (["sweet", "-1", "unknown"], ("",), ["sweet", "-1", "unknown"]),
        (["-4", "-1", "3"], None, ["-4", "-1", "3"]),
        (["4", "-1", "NA"], ("NA",), ["4", "-1"]),
        (["4", "-1", "NA"], ("NA", "-1"), ["4"]),
    ],
)
def test_marks_for_a_gap(tmp_path, cells, missing, expected):
    kb = column(tmp_path, cells, missing=missing)
    assert (objects(kb, "has_x"), len(kb.gaps)) == (expected, len(cells) - len(expected))


@pytest.mark.parametrize("flags", [["--missing=NA,-1"], ["--missing", "-1,NA"]])
def test_minus_one_among_counts_is_ambiguous(tmp_path, flags):
    with pytest.raises(CkbcError, match=r"line 3 has -1 under 'has_x'.*--missing"):
        column(tmp_path, ["4", "-1", "NA"])
    out = tmp_path / "out.jsonl"
    assert main(["convert", str(tmp_path / "kb.tsv"), str(out), *flags]) == 0
    assert objects(read_kb(out), "has_x") == ["4"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Paris, France", "Rome, Italy"], ["Paris, France", "Rome, Italy"]),
        (["Ann, Bob", "Bob"], ["Ann", "Bob", "Bob"]),
        (["oak|ash", "elm, old"], ["oak", "ash", "elm, old"]),
        (["It waits; then it strikes at fish."], ["It waits; then it strikes at fish."]),
        (["salt &amp; oil; R&D; tar"], ["salt &amp; oil", "R&D", "tar"]),
    ],
)
def test_a_column_has_its_own_separator(tmp_path, cells, expected):
    assert objects(column(tmp_path, cells), "has_x") == expected


def test_no_link_code_date_of_checking_or_tick_is_asked(capsys):
    path = INPUTS / "not_askable.csv"
    asked = to_queries(ckbc.fill(path, list_gaps=True, new=["jay"]))
    assert {query.relation for query in asked} == {"lives_in", "second_colour"}
    assert len(asked) == 3 + 2
    by_name = ckbc.fill(path, list_gaps=True, relations=["ring_code"])
    assert to_queries(by_name) == [("wren", "ring_code")]
    assert main(["fill", str(INPUTS / "brackets.csv"), "--list-gaps"]) == 0
    lines = [line.split()[:3] for line in "".join(capsys.readouterr()).splitlines()]
    assert ["made_with", "words", ","] in lines


def test_a_firm_named_total_and_a_row_with_only_a_code(tmp_path):
    path = tmp_path / "kb.csv"
    path.write_text("id,firm,based_in,staff_count\nA1,Total,Paris,9\nA2,,Oslo,2\n,,,11\n")
    assert to_triples(ckbc.read_triples(path)) == [
        ("Total", "based_in", "Paris"),
        ("Total", "staff_count", "9"),
    ]


@pytest.mark.parametrize("name", ["negated.kgx.tsv", "negated.sssom.tsv"])
def test_a_negated_row_is_false_also_when_converted(tmp_path, name):
    assert main(["convert", str(INPUTS / name), str(tmp_path / "out.csv")]) == 0
    assert subjects(read_kb(tmp_path / "out.csv")) == ["heron"]
    assert [triple.subject for triple in read_false_triples(INPUTS / name)] == ["wren"]


def test_lm_kbc_is_scored(capsys):
    path = str(INPUTS / "lmkbc.jsonl")
    assert main(["score", path, "--references", path, "--json"]) == 0
    assert "bleu2" in capsys.readouterr().out


def test_sentences_that_a_person_can_read():
    wording = read_kb(INPUTS / "wording.csv").wording
    assert [wording.sentence(Triple("S", name, "O")) for name in wording.templates] == [
        "The official language of S is O",
        "The lebensraum of S is O",
        "The weight of S, in kg, is O",
        "The phenotype of S is O",
        "Can S fly? O",
        "One of the colours of S is O",
        "Is S migratory? O",
        "S falls under O",
    ]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("na_cells", "wren,hedges,insects,15"),
        ("comma_lists", "flatbread,flour, water, salt,pan"),
        ("robot", "EX:3,saddle,component,seat|perch,"),
    ],
)
def test_an_addition_takes_its_columns_separator(tmp_path, name, line):
    ckbc.merge(INPUTS / f"{name}.csv", INPUTS / f"{name}.add.tsv", tmp_path / "out.csv")
    assert line in map(",".join, csv.reader((tmp_path / "out.csv").read_text().splitlines()))


OBJECTS = st.sampled_from(
    ["NA", "-1", "4", "a, b", "a|b", "a; b", "(a", "b)", "DE", "1,200", "oak"]
)


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("pqr"), st.just("made_of"), OBJECTS), min_size=1))
def test_a_sheet_that_ckbc_wrote_reads_back_the_same(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("wide") / "kb.csv"
    write_wide([Triple(*row) for row in rows], [], path)
    assert set(read_kb(path, ReadOptions(wide=True)).triples) == set(rows)


def test_a_sheet_of_three_columns_is_not_taken_for_triples(tmp_path):
    rows = ["skink,lava,Basks.", "shrew,,Hides.", "gecko,moss,Climbs.", "rail,reeds,Runs."]
    rows += ["moth,forest,Glows.", "frog,forest,Rings."]
    (file := tmp_path / "kb.csv").write_text("\n".join(["species,habitat,description", *rows]))
    assert ckbc.fill(file, list_gaps=True).to_pylist() == [
        {"subject": "shrew", "relation": "habitat"}
    ]
    file.write_text("\n".join(["species,habitat,habit", *rows]))
    with pytest.raises(CkbcError, match="wide"):
        ckbc.read_triples(file)
