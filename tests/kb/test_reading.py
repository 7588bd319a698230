"""Files that are read, and the triples that they give."""

import csv
import gzip
import io
import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.reading import (
    read_kb,
    read_predictions,
    read_queries,
    read_subjects,
)
from ckbc.kb.text import normalise_space, strip_closing_stops
from ckbc.kb.triples import TRIPLE_SCHEMA, to_triples

INPUTS = Path(__file__).parent / "inputs"
KETTLE = ("kettle", "UsedFor", "tea")
HEAD = ("head", "PartOf", "body")


@pytest.fixture
def save(tmp_path):
    def save(name, text, encoding="utf-8"):
        content = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return save


def save_workbook(path, sheets):
    with Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def triples(path, **options):
    return to_triples(read_kb(path, ReadOptions(**options)).table)


def test_cells_are_text():
    lines = (INPUTS / "awkward_words.tsv").read_text(encoding="utf-8").splitlines()
    kb = read_kb(INPUTS / "awkward_words.tsv")
    assert kb.table.schema == TRIPLE_SCHEMA
    assert to_triples(kb.table) == [tuple(line.split("\t")) for line in lines[1:]]
    assert kb.summary().startswith("10 triples; 5 relations;")


def test_spreadsheet_export():
    kb = read_kb(INPUTS / "spreadsheet_export.csv")
    assert to_triples(kb.table) == [
        ("kettle", "UsedFor", "boiling water"),
        ("whisk", "UsedFor", "beating eggs; cream"),
        ("crème fraîche", "AtLocation", "fridge"),
    ]
    assert kb.left_out == {}


def test_rows_labelled_false_are_counted():
    kb = read_kb(INPUTS / "labelled_relation_first.txt")
    assert to_triples(kb.table) == [
        ("ladle", "UsedFor", "serve soup"),
        ("ladle", "AtLocation", "kitchen"),
    ]
    assert kb.summary() == (
        "2 triples; left out 2 labelled false; 2 relations; "
        "the first has subject 'ladle', relation 'UsedFor', object 'serve soup'"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.tsv", "kettle\tUsedFor\ttea\nhead\tPartOf\tbody"),
        ("packed.TSV.gz", "kettle\tUsedFor\ttea\r\n\r\nhead\tPartOf\tbody\r\n"),
        ("mac.csv", "kettle,UsedFor,tea\rhead,PartOf,body\r"),
        ("bars.txt", "kettle | UsedFor | tea\nhead | PartOf | body\n"),
        ("tabs.csv", "kettle\tUsedFor\ttea\t\nhead\tPartOf\tbody\t\n"),
        ("weights.txt", "UsedFor\tkettle\ttea\t1e+00\nPartOf\thead\tbody\t0.5\n"),
        ("scores.tsv", "kettle\tUsedFor\ttea\t-2.5\nhead\tPartOf\tbody\t0\n"),
        ("last.csv", "kettle,tea,UsedFor\nhead,body,PartOf\n"),
        ("order.csv", "TAIL,Head,relation\ntea,kettle,UsedFor\nbody,head,PartOf\n"),
        ("titled.csv", "UsedFor\nsubject,relation,object\nkettle,UsedFor,tea\nhead,PartOf,body"),
        ("extra.csv", ",source,subject,rel,obj\n0,x,kettle,UsedFor,tea\n1,,head,PartOf,body"),
        ("quoted.tsv", '"s"\t"p"\t"o"\n"kettle"\t"UsedFor"\t"tea"\n"head"\t"PartOf"\t"body"'),
        ("arrays.jsonl", '["kettle","UsedFor","tea"]\n["head","PartOf","body"]'),
        (
            "keys.jsonl.gz",
            '{"Head":"kettle","rel":"UsedFor","tail":"tea","more":{}}\n\n'
            '{"tail":"body","rel":"PartOf","Head":"head"}',
        ),
        (
            "kgtk.tsv",
            "id\tnode1\tlabel\tnode2\n# comment\n"
            "e1\t'kettle'@en\tUsedFor\ttea\ne2\t/c/en/head/n\t/r/PartOf\t/c/en/body",
        ),
        (
            "cskg.tsv",
            "node1\trelation\tnode2\tnode1;label\tnode2;label\n"
            "Q1\t/r/UsedFor\tQ2\tkettle|pot\ttea\nQ3\t/r/PartOf\t/c/en/body\thead\t",
        ),
        ("lines.json", '["kettle","UsedFor","tea"]\n["head","PartOf","body"]\n'),
        ("array.json.gz", '[["kettle","UsedFor","tea"]\n,["head","PartOf","body"]]'),
        ("wrapped.json", '{"facts":\n[["kettle","UsedFor","tea"],["head","PartOf","body"]]}'),
        (
            "neo4j.csv",
            "source,name:START_ID(Tool),:END_ID(Thing),:TYPE\nx,kettle,tea,UsedFor\nx,head,body,PartOf",
        ),
        ("comet.tsv", "kettle @@ UsedFor\ttea\tnote\nhead @@ PartOf\tbody\tnote"),
        ("apoc.csv", "_start,_end,_type\nkettle,tea,UsedFor\nhead,body,PartOf"),
        (
            "conceptnet.ttl.gz",
            "@base <http://conceptnet.io/> .\n</c/en/kettle/n> </r/UsedFor> </c/en/tea> .\n"
            "</c/en/head> </r/PartOf> </c/en/body/n/wn> .",
        ),
        ("marked.trig", "\ufeff<g> { <kettle> <UsedFor> 'tea' . <#head> <PartOf> <x/body/> }"),
    ],
)
def test_layouts_give_the_same_triples(save, name, text):
    kb = read_kb(save(name, text))
    assert (to_triples(kb.table), kb.left_out, kb.warnings) == ([KETTLE, HEAD], {}, [])


def test_relations_of_ones_own_need_no_header(save):
    path = save("own.csv", "head;has;eyes, ears, nose\ncat;chases;mice\ncat;has;fur\n")
    assert triples(path)[:2] == [("head", "has", "eyes, ears, nose"), ("cat", "chases", "mice")]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Facts\nvalue;Term;link\ntea;kettle;UsedFor\n", ("term", "link", "value")),
        ("7;tea;kettle;UsedFor\n", ("3", "4", "2")),
        ("object;relation;subject\nkettle;UsedFor;tea\n", ("1", "2", "3")),
        ("0,1,2\nkettle,UsedFor,tea\n", ("0", "1", "2")),
    ],
)
def test_columns_option(save, text, columns):
    assert triples(save("kb.csv", text), columns=columns) == [KETTLE]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encoding_option(save, encoding):
    path = save("kb.tsv", "café\tIsA\tplace\n", encoding)
    assert triples(path, encoding=encoding) == [("café", "IsA", "place")]


def test_a_quote_in_tsv_is_text_unless_it_encloses_the_cell(save):
    text = 'a\tIsA\tb\n"open\tIsA\t3"\n"a" or "b"\tIsA\t"say ""hi"""\n"x\ty"\tIsA\tz\n'
    assert triples(save("kb.tsv", text))[1:] == [
        ('"open', "IsA", '3"'),
        ('"a" or "b"', "IsA", 'say "hi"'),
        ("x y", "IsA", "z"),
    ]


def test_everything_left_out_is_counted(save):
    text = (
        "stray,row,here\nsubject,relation,object,label\n"
        "a,xWant, None. ,1\na,xWant,to go. .,1\na,xWant,to go,1\na,xWant,.,1\n,IsA,b,1\n"
        "subject,relation,object,label\na,IsA,none,1\na,IsA,Apple Inc.,1\na,IsA,b,False\n"
    )
    kb = read_kb(save("kb.csv", text))
    assert kb.table["object"].to_pylist() == ["to go", "to go", "none", "Apple Inc."]
    assert kb.left_out == {
        "above the header": 1,
        'with the object "none"': 1,
        "with an empty cell": 2,
        "repeating the header": 1,
        "labelled false": 1,
    }


def test_kgtk_edges_in_comments_are_counted(save):
    kb = read_kb(save("edges.tsv", "node1\tlabel\tnode2\n#a\tIsA\tb\nc\tIsA\td\n"))
    assert (len(kb.table), kb.left_out) == (1, {"commented out": 1})


def test_atomic_v4(save):
    text = 'event,oWant,xAttr,prefix\nX naps,[],"[""tired."", ""NONE"", ""lazy""]","[""naps""]"\n'
    path = save("v4.csv", text)
    assert triples(path) == [("X naps", "xAttr", "tired"), ("X naps", "xAttr", "lazy")]
    assert list(read_queries(path)) == [("X naps", "xAttr")]
    assert list(read_subjects(path)) == ["X naps"]


def test_kogito_lists_and_json_numbers(save):
    text = (
        '{"relation":"xNeed","head":"X pays","tails":["cash.","none",1.50,null]}\n'
        '{"relation":"xNeed","head":7,"tails":[]}'
    )
    kb = read_kb(save("kogito.jsonl", text))
    assert kb.table["object"].to_pylist() == ["cash", "1.50"]
    assert kb.left_out == {'with the object "none"': 1, "with an empty cell": 2}


def test_conceptnet_assertions(save):
    ends = [
        ("/r/AtLocation", "/c/en/tea_pot/n/wn/artifact", "/c/en/kitchen"),
        ("/r/Synonym", "/c/fr/thé", "/c/en/tea"),
        ("/r/ExternalURL", "/c/en/tea", "http://example.org/tea"),
    ]
    lines = [f'/a/[{r}/,{a}/,{b}/]\t{r}\t{a}\t{b}\t{{"w": 1}}' for r, a, b in ends]
    kb = read_kb(save("assertions.csv", "\n".join(lines)))
    assert to_triples(kb.table) == [("tea pot", "AtLocation", "kitchen")]
    assert kb.left_out == {"not English at both ends": 2}


def test_conceptnet_in_another_language():
    file = INPUTS / "conceptnet_german.csv"
    assert triples(file, language="de") == [
        ("kelle", "AtLocation", "schublade"),
        ("besen", "UsedFor", "hof fegen"),
    ]
    with pytest.raises(CkbcError, match=r"2 not English at both ends.*--language de"):
        read_kb(file)
    with pytest.raises(CkbcError, match=r"2 not in 'fr' at both ends.*--language"):
        triples(file, language="fr")


def test_rdf_labels_follow_the_language(save):
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    file = save("kb.ttl", f'<a> <keptIn> <drawer> ; {label} "ladle"@en, "Kelle"@de .')
    assert triples(file) == [("ladle", "keptIn", "drawer")]
    assert triples(file, language="de") == [("Kelle", "keptIn", "drawer")]


def test_parquet_with_other_types(tmp_path):
    table = pa.table(
        {
            "head": [7, None],
            "relation": pa.array(["IsA", "IsA"]).dictionary_encode(),
            "tails": [["prime", "digit"], ["nothing"]],
            "picture": [b"\xff", b""],
            "note": pa.array(["a", None], pa.large_string()),
            "rank": pa.array([1, 1]).dictionary_encode(),
            "added": pa.array([1, 2], pa.timestamp("ns", "UTC")),
            "tags": pa.array([[("a", "b")], []], pa.map_(pa.string(), pa.string())),
        }
    )
    pq.write_table(table, tmp_path / "kb.parquet")
    packed = tmp_path / "kb.parquet.gz"
    packed.write_bytes(gzip.compress((tmp_path / "kb.parquet").read_bytes()))
    for kb in read_kb(tmp_path / "kb.parquet"), read_kb(packed), read_kb(table):
        assert to_triples(kb.table) == [("7", "IsA", "prime"), ("7", "IsA", "digit")]
        assert kb.left_out == {"with an empty cell": 1}


def test_workbook_with_notes_a_margin_and_typed_cells(tmp_path):
    rows = [[], ["", "Facts"], ["", "Head", "Relation", "Tail"]]
    rows += [["", 7, "IsA", 1.5], ["", True, "on", date(2020, 1, 2)]]
    path = save_workbook(tmp_path / "kb.xlsx", {"notes": [["read me"]], "kb": rows, "blank": []})
    expected = [("7", "IsA", "1.5"), ("TRUE", "on", "2020-01-02")]
    assert triples(path) == expected
    assert triples(path, sheet="kb", columns=("2", "3", "4")) == expected


def test_a_sheet_must_be_chosen_among_several(tmp_path):
    path = save_workbook(tmp_path / "kb.xlsx", {"one": [KETTLE], "two": [HEAD]})
    assert triples(path, sheet="two") == [HEAD]
    with pytest.raises(CkbcError, match=r"several sheets.*'one', 'two'.*--sheet"):
        read_kb(path)
    with pytest.raises(CkbcError, match="Did you mean 'two'"):
        triples(path, sheet="twoo")


def test_the_xlsx_and_rdf_libraries_are_imported_on_demand():
    code = "import sys, ckbc.formats.reading, ckbc.formats.writing; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"python_calamine", "xlsxwriter", "pyoxigraph"} & set(modules)


def test_lists_are_cleaned_like_files():
    kb = read_kb([(" a\n b", "once", "c"), ("d", "xWant", "none"), KETTLE, KETTLE])
    assert to_triples(kb.table) == [("a b", "once", "c"), KETTLE, KETTLE]
    assert kb.left_out == {'with the object "none"': 1}
    with pytest.raises(CkbcError, match="row 2 has no object"):
        read_kb([KETTLE, ("a", "IsA")])
    with pytest.raises(CkbcError, match="row 1 is not a row of cells"):
        read_kb(KETTLE)


def test_cell_functions():
    assert normalise_space("\u00a0a \t\r\nb ") == "a b"
    assert strip_closing_stops("u.f.o. ..") == "u.f.o"


@pytest.mark.parametrize(
    "text",
    [
        "relation,subject\nUsedFor, kettle\nIsA,\nPartOf,head\n",
        "kettle\tUsedFor\n\tIsA\nhead\tPartOf\n",
        "UsedFor\tkettle\t\t0\nIsA\t\tx\t1\nPartOf\thead\tbody\t1\n",
    ],
)
def test_queries(save, text, caplog):
    queries = read_queries(save("queries.txt", text))
    assert list(queries) == [KETTLE[:2], HEAD[:2]]
    assert "2 queries; left out 1 with an empty cell" in caplog.text


def test_a_late_fault_in_queries_is_found_before_any_is_asked(save):
    with pytest.raises(CkbcError, match="line 501 has no relation"):
        read_queries(save("queries.tsv", "a\tIsA\n" * 500 + "short\n"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "head\n\n Paris,  France\n"),
        ("list.csv", 'Subject\nhead\n"Paris, France"\n'),
        ("column.csv", 'id,event\n1,head\n2,"Paris, France"\n'),
        ("kb.tsv", "head\tPartOf\tbody\nParis, France\tIsA\tcity\n"),
        ("list.jsonl", '{"head":"head"}\n{"head":"Paris, France"}\n'),
    ],
)
def test_subjects(save, name, text):
    assert list(read_subjects(save(name, text))) == ["head", "Paris, France"]


def test_predictions_keep_their_objects(save, caplog):
    text = (
        "subject\trelation\tobject\tscore\n a  b\txWant\t None. \t-1.5\nc\txWant\t\t\n\tIsA\tx\t1"
    )
    assert read_predictions(save("p.tsv", text)).to_pydict() == {
        "subject": ["a b", "c"],
        "relation": ["xWant", "xWant"],
        "object": [" None. ", ""],
        "score": [-1.5, None],
    }
    assert "left out 1 with an empty cell" in caplog.text
    assert read_predictions(INPUTS / "score_predictions.jsonl").schema == TRIPLE_SCHEMA


def test_generations_are_preferred_to_the_references_beside_them(save):
    record = {"head": "a", "relation": "xWant", "tails": ["gold"], "generations": ["one", "two"]}
    table = read_predictions(save("p.jsonl", json.dumps(record)))
    assert table["object"].to_pylist() == ["one", "two"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(*[st.text("ab,;|\"'\t\\é ", min_size=1).filter(str.strip)] * 3), min_size=1),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read(tmp_path_factory, rows, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([TRIPLE_SCHEMA.names, *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert triples(path) == [tuple(map(normalise_space, row)) for row in rows]
