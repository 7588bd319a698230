"""What a knowledge base knows of its cells: where they are, and which have no object."""

import json

import pytest
from xlsxwriter import Workbook

from ckbc.config.read_options import ReadOptions
from ckbc.formats.reading import read_kb
from ckbc.formats.writing import write_wide
from ckbc.kb.triples import Triple

OWL = Triple("owl", "eats", "mice")


def test_marked_cells_are_inapplicable_unless_another_row_fills_them(tmp_path):
    path = tmp_path / "kb.csv"
    path.write_text('name,eats,lives_in\nowl,mice,-\nrock,N/A,\nowl,-,\nhen,"""-""",n/a; coops\n')
    kb = read_kb(path, ReadOptions(wide=True))
    assert kb.inapplicable == {("owl", "lives_in"), ("rock", "eats")}
    assert (kb.gaps, kb.aliases) == ([("rock", "lives_in")], {})


def test_lists_of_aliases_and_empty_lists(tmp_path):
    china = ["people's republic of china", "china"]
    objects = {"A": [["korea", "south korea"], china], "B": [], "C": [[], ["laos"]]}
    records = (
        {"SubjectEntity": subject, "Relation": "Borders", "ObjectEntities": names}
        for subject, names in objects.items()
    )
    path = tmp_path / "kb.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    kb = read_kb(path)
    assert [triple.object for triple in kb.triples] == ["south korea", "china", "laos"]
    assert kb.aliases == {kb.triples[0]: ("korea",), kb.triples[1]: (china[0],)}
    assert kb.inapplicable == {("B", "Borders")}


@pytest.mark.parametrize(
    ("name", "text", "address"),
    [
        ("kb.csv", 'name,lives_in,eats\nhen,"coops\n\nyards",corn\n\nowl,barns,mice\n', "C4"),
        ("kb.tsv", "object\tsubject\trelation\nmice\towl\teats\nmice\towl\teats\n", "A2"),
        ("kb.jsonl", '["hen", "eats", "corn"]\n["owl", "eats", "mice"]\n', "line 2"),
        ("kb.json", '[["hen", "eats", "corn"], ["owl", "eats", "mice"]]', "record 2"),
        ("kb.nt", "<http://a.example/owl> <http://a.example/eats> <http://a.example/mice> .\n", ""),
    ],
)
def test_a_triple_has_the_address_that_its_owner_sees(tmp_path, name, text, address):
    (tmp_path / name).write_text(text)
    kb = read_kb(tmp_path / name)
    assert OWL in kb.triples
    assert (kb.address(OWL), kb.address(OWL._replace(object="eels"))) == (address, "")


def test_addresses_in_a_workbook_and_in_memory(tmp_path):
    with Workbook(tmp_path / "kb.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("Z3", ["name", "lives_in", "eats"])
        sheet.write_row("Z4", ["owl", "barns", "mice"])
    assert read_kb(tmp_path / "kb.xlsx").address(OWL) == "AB4"
    assert read_kb([OWL]).address(OWL) == ""


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([number // 2 * 9 + number % 2 for number in range(60)], "code"),
        (range(1950, 2010), "number"),
        ([number**3 for number in range(60)], "number"),
        ([number // 3 * 9 + number % 2 for number in range(90)], "number"),
        (["AF", "EU", "NA"] * 10, "words"),
        (["AF", "AL", "NA"], "code"),
        (["A vial of the glowing gas, by Jo Smith", "Two grams of it in a tube, 2009"], "text"),
        (["to be at home in time for tea; to rest", "to be at work in time for lunch"], "words"),
    ],
)
def test_a_plain_heading_takes_the_kind_of_its_cells(cells, kind):
    rows = [{"name": f"thing {at}", "x": str(cell)} for at, cell in enumerate(cells)]
    kb = read_kb(rows, ReadOptions(wide=True))
    assert (kb.columns["x"].kind, kb.gaps) == (kind, [])


def test_a_wide_copy_keeps_the_cells_that_have_no_object(tmp_path):
    (tmp_path / "kb.csv").write_text("name,eats,lives_in\nowl,mice,\nrock,-,-\nhen,corn,coops\n")
    kb = read_kb(tmp_path / "kb.csv")
    write_wide(kb.triples, kb.gaps, tmp_path / "copy.xlsx", kb.inapplicable)
    copy = read_kb(tmp_path / "copy.xlsx")
    assert (copy.gaps, len(copy.inapplicable)) == ([("owl", "lives_in")], 2)
