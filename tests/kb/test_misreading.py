"""Files that are easy to misread: each gives the right triples, or a warning with its remedy."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.reading import read_false_triples, read_kb, read_queries, read_rows
from ckbc.kb.triples import Triple, to_triples

INPUTS = Path(__file__).parent / "inputs"
EXAMPLE = to_triples(read_kb(Path(__file__).parents[2] / "presets/example_kb.tsv").table)
LADLE, RAKE = "ladle|AtLocation|drawer", "rake|UsedFor|gathering leaves"
OIL, KITE = "PersonX oils the gate|xNeed|to buy oil", "PersonX mends a kite|xWant|to fly it"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, name="kb.tsv", **options):
        path = tmp_path_factory.getbasetemp() / name
        path.write_text(text, encoding="utf-8")
        return read_kb(path, ReadOptions(**options))

    return read


def rows(kb):
    return list(map("|".join, to_triples(kb.table)))


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "expected", "left_out"),
    [
        (
            "labels_minus_one.tsv",
            ["ladle|kept_in|drawer", "rake|kept_in|shed"],
            {"labelled false": 2},
        ),
        (
            "neo4j_edges.csv",
            ["ladle|KEPT_IN|drawer", "rake|KEPT_IN|shed", "mop|USED_FOR|cleaning"],
            {},
        ),
        ("merged_nodes.tsv", [LADLE, "rake|AtLocation|garden shed"], {}),
        ("array_indented.json", [LADLE, RAKE], {}),
        ("array_of_lists.json", [LADLE, RAKE, "mop|UsedFor|cleaning"], {}),
        ("plain.nt", ["ladle|keptIn|drawer", "rake|usedFor|gathering leaves"], {}),
        (
            "at_at_two_columns.tsv",
            [
                OIL,
                "PersonX oils the gate|xNeed|to find a rag",
                KITE,
                "PersonX mends a kite|xWant|to show a friend",
            ],
            {'with the object "none"': 1},
        ),
        ("prefix_input_target.tsv", [OIL, KITE], {}),
        ("pandas_list.csv", [LADLE, "ladle|AtLocation|soup pot", RAKE], {}),
    ],
)
def test_known_layouts(name, expected, left_out):
    kb = read_kb(INPUTS / name)
    assert (rows(kb), kb.left_out, kb.warnings) == (expected, left_out, [])
    queries = {triple.query for triple in to_triples(kb.table)}
    assert set(read_queries(INPUTS / name)) == queries


@given(
    st.sampled_from([("1", "-1"), ("1.00", "-1E+00"), ("1", "0"), ("TRUE", "FALSE"), ("y", "n")]),
    st.lists(st.booleans(), max_size=6),
    st.sampled_from(["", "s\tp\to\tlabel\n"]),
    st.sampled_from([None, ("1", "2", "3")]),
)
def test_a_false_row_is_never_read_as_true(read, words, truths, header, columns):
    true, false = words
    labelled = [(f"tool {at}", truth) for at, truth in enumerate([*truths, True])]
    lines = [(tool, "kept_in", "shed", true if truth else false) for tool, truth in labelled]
    kb = read(header + tsv(lines), columns=columns)
    assert kb.table["subject"].to_pylist() == [tool for tool, truth in labelled if truth]
    assert (kb.left_out.get("labelled false", 0), kb.warnings) == (truths.count(False), [])


def test_false_rows_can_be_read_apart():
    kb = read_false_triples(INPUTS / "labels_minus_one.tsv")
    assert kb == [("ladle", "kept_in", "volcano"), ("rake", "kept_in", "teacup")]


def test_a_label_that_is_neither_true_nor_false_is_refused(read):
    path = INPUTS / "reviewed_in_spreadsheet.csv"
    with pytest.raises(CkbcError, match="line 4 has the label 'wrong'"):
        read_kb(path)
    with pytest.raises(CkbcError, match="'wrong'"):
        read_rows(path, clear_labels=True)
    with pytest.raises(CkbcError, match=r"line 3 has the label '\?'"):
        read("a\tis\tb\t1\na\tis\tc\t-1\na\tis\td\t?\n")
    with pytest.raises(CkbcError, match="line 3 has no label"):
        read("s,p,o,label\na,is,b,1\na,is,c,\n")


def test_a_column_named_label_may_hold_no_labels(read):
    assert rows(read("s,p,o,label\na,is,b,\n")) == ["a|is|b"]
    names = "s,p,o,label\na,is,b,my first fact\n"
    with pytest.raises(CkbcError, match="--columns"):
        read(names)
    assert rows(read(names, columns=("s", "p", "o"))) == ["a|is|b"]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("s\tp\to\tvalid\na\tIsA\tb\t1\na\tIsA\tc\t0\n", "Column 'valid' looks like labels"),
        ("a\tIsA\tb\t1\tweb\na\tIsA\tc\t-1\tweb\n", "Column 4 looks like labels"),
        ("s\tp\to\tknown\na\tIsA\tb\ttrue\na\tIsA\tc\tfalse\n", None),
        ("a\tIsA\tb\tn\na\tIsA\tc\tv\n", None),
        ("a\tIsA\tb\t0\na\tIsA\tc\t7\n", None),
    ],
)
def test_other_further_columns_drop_no_row(read, text, warning):
    kb = read(text)
    assert rows(kb) == ["a|IsA|b", "a|IsA|c"]
    assert warning in kb.warnings[0] if warning else not kb.warnings


def advised_columns(kb):
    return tuple(
        re.search(r"looks more like the relation.*--columns (\S+)", kb.warnings[-1])[1].split(",")
    )


def test_the_relation_in_the_third_column():
    path = INPUTS / "head_tail_relation.tsv"
    kb = read_kb(path, ReadOptions(columns=advised_columns(read_kb(path))))
    assert (rows(kb)[0], kb.warnings) == ("ladle|kept_in|drawer", [])


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2)])
@pytest.mark.parametrize("header", ["", "s\tp\to\n"])
def test_the_advised_columns_give_the_right_triples(read, order, header):
    triples = [Triple(s, f"has_{r.lower()}", o) for s, r, o in EXAMPLE]
    text = header + tsv([triple[at] for at in order] for triple in triples)
    kb = read(text, columns=advised_columns(read(text)))
    assert (to_triples(kb.table), kb.warnings) == (triples, [])


def test_relations_in_plain_words_are_told_by_their_number(read):
    assert advised_columns(read(tsv((s, o, r.lower()) for s, r, o in EXAMPLE))) == ("1", "3", "2")
    [warning] = read_kb([(f"a{n}", f"b{n}", f"c{n}") for n in range(30)]).warnings
    assert "do not look like relations" in warning


@settings(max_examples=30)
@given(st.integers(0, 399), st.integers(1, 20), st.sampled_from([str, str.lower]))
def test_an_ordinary_kb_gets_no_warning(start, step, spell):
    assert not read_kb([(s, spell(r), o) for s, r, o in EXAMPLE[start::step]]).warnings


def test_a_rare_first_relation_is_data():
    kb = read_kb(INPUTS / "rare_first_relation.tsv")
    assert (len(kb.table), rows(kb)[0]) == (4, "ladle|scoops|soup")


def test_a_header_that_is_read_as_a_triple_is_warned_of(read):
    body = "rake\tkept_in\tshed\nmop\tkept_in\thall\n"
    with pytest.raises(CkbcError, match="may be a header"):
        read("term\tlink\tvalue\n" + body)
    by_position = read("term\tlink\tvalue\n" + body, columns=("1", "2", "3"))
    for kb in by_position, read("Ding\tBezug\tWert\n" + body):
        assert "Line 1 was read as data, but may be a header" in kb.warnings[0]
    kb = read("Ding\tBezug\tWert\n" + body, columns=("Ding", "Bezug", "Wert"))
    assert (len(kb.table), kb.warnings) == (2, [])
    assert not read("rake\tgathers\tleaves\n" + body).warnings


def test_queries_log_their_warnings(tmp_path, caplog):
    (tmp_path / "queries.tsv").write_text("Ding\tBezug\nrake\tIsA\nmop\tIsA\n")
    assert len(list(read_queries(tmp_path / "queries.tsv"))) == 3
    assert "queries.tsv: Line 1 was read as data" in caplog.text


def test_spellings_of_one_relation_are_named():
    [warning] = read_kb(INPUTS / "relation_spellings.tsv").warnings
    assert "'AtLocation', 'atlocation', 'AtLocation.'" in warning


def test_identifiers_that_remain_are_counted(read):
    kb = read(
        "node1\tlabel\tnode2\n/c/en/c++\t/r/IsA\tvg:code+Q7\nQ42\t/r/IsA\t/c/fr/x+/c/en/man\n"
    )
    assert rows(kb) == ["c++|IsA|vg:code+Q7", "Q42|IsA|man"]
    assert kb.warnings[0].startswith("2 of the subjects and objects look like identifiers")


def test_turtle_takes_names_from_labels(read):
    text = """
        @prefix : <http://example.org/kb#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :n1 :kept_in :garden_shed, [ rdfs:label "barn" ], [] ; :p2 1.50, :caf%C3%A9 .
        :n1 rdfs:label "Harke"@de, "rake"@en-GB, "n1" .
        :p2 rdfs:label "costs" .
    """
    kb = read(text, "kb.ttl")
    assert rows(kb) == [
        "rake|kept_in|garden shed",
        "rake|kept_in|barn",
        "rake|costs|1.50",
        "rake|costs|café",
    ]
    assert kb.left_out == {"giving a name (rdfs:label)": 5, "with a node that has no name": 1}


WORDS = st.text("ab'\"\\[],é", min_size=1, max_size=5)


@given(
    st.lists(st.tuples(WORDS, st.just("IsA"), WORDS), min_size=1, max_size=4),
    st.sampled_from([None, 0, 2]),
    st.booleans(),
)
def test_json_reads_the_same_in_every_shape(read, triples, indent, keyed):
    records = [Triple(*triple)._asdict() if keyed else triple for triple in triples]
    for text in json.dumps(records, indent=indent), "\n".join(map(json.dumps, records)):
        assert to_triples(read(text, "kb.json").table) == triples


@pytest.mark.parametrize("keyed", [False, True])
def test_an_array_of_triples_for_each_of_several_texts(read, keyed):
    groups = [[], [("a", "IsA", "b"), ("c", "IsA", "d")], [("e", "IsA", "f")]]
    if keyed:
        groups = [[Triple(*triple)._asdict() for triple in group] for group in groups]
    assert rows(read(json.dumps(groups), "kb.json")) == ["a|IsA|b", "c|IsA|d", "e|IsA|f"]


def test_a_json_array_may_be_one_long_line(read):
    assert len(read(json.dumps([("a" * 1_000, "IsA", "b")] * 1_100), "kb.json").table) == 1_100


@given(st.lists(WORDS, min_size=1, max_size=3))
def test_a_list_as_python_writes_it(read, objects):
    kb = read(f"head\trelation\ttails\na\tIsA\t{objects}\n")
    assert kb.table["object"].to_pylist() == objects
