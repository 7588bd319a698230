"""The examples of docs/guides/extending.md, added to a finished workflow."""

import pyarrow.parquet as pq
import pytest
import yaml

import faults
from ckbc.kb.triples import objects_by_query, read_parquet_triples
from faults import RUN, changed, edit
from manual import blocks

_, BM25, METRIC, SWEEP, THEIRS, *_ = map(yaml.safe_load, blocks("docs/guides/extending.md", "yaml"))
MINE = RUN.replace("ecbrf", "bm25")
ONE_RUN = {"train_generator": 1, "predict_objects": 1, "record_run": 1}
TABLE = {"draw_table": 1, "table7": 1}


@pytest.fixture(scope="module")
def ideas(finished, tmp_path_factory, warm):
    workflow = faults.copied(finished, tmp_path_factory.mktemp("ideas") / "copy")
    for name, code in zip(
        ("bm25", "words"), blocks("docs/guides/extending.md", "python"), strict=True
    ):
        (workflow.folder / f"{name}.py").write_text(code)
    test = objects_by_query(read_parquet_triples(workflow.results / "data/example/test.parquet"))
    lines = ["subject\trelation\tobject\tscore\n"]
    for (subject, relation), objects in test.items():
        lines += [f"{subject}\t{relation}\t{end}\n" for end in ("wrong\t1", f"{objects[0]}\t2")]
    (workflow.folder / "theirs").mkdir()
    (workflow.folder / "theirs/example-3-seed1.tsv").write_text("".join(lines))
    rows = [*THEIRS["tables"]["table7"]["rows"], {"model": "bart", "variant": "bm25"}]
    workflow = changed(
        workflow,
        variants=BM25["variants"] | THEIRS["variants"],
        metrics=METRIC["metrics"],
        tables={"table7": {"rows": rows, "metrics": ["exact", "words"]}},
        only={"variants": None},
    )
    workflow.run("table7", environment=warm)
    return workflow


@pytest.fixture
def copy(ideas, tmp_path):
    return faults.copied(ideas, tmp_path / "copy")


def test_a_source_a_metric_and_another_system_stand_in_one_table(ideas, finished):
    values = {(row["variant"], row["metric"]): row["value"] for row in ideas.table("table7")}
    queries = pq.read_table(ideas.results / "runs" / MINE / "queries.parquet").to_pylist()
    words = [len(row["object"].split()) for row in queries]
    assert [row["words"] for row in queries] == words
    assert float(values["bm25", "words"]) == pytest.approx(sum(words) / len(words))
    assert float(values["theirs", "exact"]) == 100
    cases = [case for row in queries for case in row["cases"]]
    assert cases
    assert {case["similarity"] for case in cases} == {None}
    mine, ecbrf = ideas.record(MINE), ideas.record(RUN)
    assert (mine["models"]["retriever"], [*mine["training"]["own_code"]]) == (
        None,
        ["bm25.py:BM25"],
    )
    assert mine["training"]["examples_without_cases"] == 0
    assert mine["training"]["train_losses"] != ecbrf["training"]["train_losses"]
    assert ecbrf["training"] == finished.record(RUN)["training"]
    text = (ideas.results / "tables/table7.md").read_text()
    for shown in ("| Their system ", "| BART: ECBRF with BM25 ", " Words |", "was not run here"):
        assert shown in text


def test_a_parameter_or_an_edit_redoes_only_what_uses_it(copy):
    other = changed(copy, variants={"bm25": {"cases": {"parameters": {"k1": 2}}}})
    assert other.planned("table7") == ONE_RUN | TABLE
    edit(copy, "words.py", "return len", "return 1 + len")
    edit(copy, "bm25.py", "0.5)", "0.4)")
    assert copy.planned("table7") == ONE_RUN | TABLE | {"record_run": 3}


def test_only_leaves_the_other_cells_as_they_are(copy, warm):
    before = copy.table("table7")
    edit(copy, "bm25.py", "0.5)", "0.4)")
    output = changed(copy, only={"variants": ["theirs"]}).run("table7", "--force", environment=warm)
    assert "rule draw_table:" in output
    assert "train_generator" not in output
    assert copy.table("table7") == before


@pytest.mark.slow
def test_predictions_that_lack_a_query_are_refused(copy, warm):
    file = copy.folder / "theirs/example-3-seed1.tsv"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-2]))
    assert "seed1.tsv lacks 1 of the" in copy.run("table7", succeeds=False, environment=warm)


def test_a_sweep_marks_its_best_value_and_adopting_one_trains_nothing(clone, warm):
    small = {"datasets": ["example"], "shots": [3], "values": [0.003, 0.01]}
    swept = changed(
        clone, sweeps={"rate": SWEEP["sweeps"]["rate"] | small}, only={"variants": None}
    )
    output = changed(swept, score_on="dev").run("rate", environment=warm)
    assert output.count("rule train_generator:") == 1
    lines = (clone.results / "dev/tables/rate.md").read_text().splitlines()
    rows = [line for line in lines if line.startswith("| BART")]
    lowest = min(rows, key=lambda row: float(row.split("|")[2].split()[-1]))
    assert (len(rows), [row for row in rows if "(best)" in row]) == (2, [lowest])

    adopted = changed(swept, training={"learning_rate": 0.01}, only={"variants": ["ecbrf"]})
    assert adopted.planned("table7") == {"predict_objects": 1, "record_run": 1} | TABLE
