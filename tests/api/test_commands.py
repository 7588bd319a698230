"""convert, cases, score and run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import ckbc
import tiny
from ckbc import Completion, Model
from ckbc.retrieval.cases import Case

INPUTS = Path(__file__).parents[1] / "kb/inputs"
PREDICTIONS, REFERENCES = INPUTS / "score_predictions.jsonl", INPUTS / "score_references.tsv"


def process(*arguments, **options):
    command = [sys.executable, "-m", "ckbc", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def test_the_api_is_small_and_takes_a_path_a_table_or_a_list():
    functions = [
        "backtest",
        "cases",
        "complete",
        "convert",
        "fill",
        "fit",
        "harvest",
        "load",
        "merge",
    ]
    functions += ["read_triples", "score", "verify"]
    assert ckbc.__all__ == ["Case", "Completion", "Merged", "Model", *functions]
    assert (ckbc.Case, ckbc.Completion, ckbc.Model) == (Case, Completion, Model)
    table = ckbc.read_triples(str(INPUTS / "spreadsheet_export.csv"))
    rows = [tuple(row.values()) for row in table.to_pylist()]
    assert rows[2] == ("crème fraîche", "AtLocation", "fridge")
    assert ckbc.read_triples(table) == ckbc.read_triples(rows) == table


def test_convert_reports_what_it_left_out(command, tmp_path):
    printed = command("convert", INPUTS / "labelled_relation_first.txt", tmp_path / "kb.jsonl")
    assert (printed.out, "2 labelled false" in printed.err) == ("", True)
    assert ckbc.read_triples(tmp_path / "kb.jsonl")["subject"].to_pylist() == ["ladle"] * 2
    refusal = command("convert", tmp_path / "kb.jsonl", tmp_path / "kb.jsonl", status=2)
    assert "also an input" in refusal.err


def test_a_mistake_is_one_message_and_status_2(tmp_path):
    done = process("convert", INPUTS / "short_row.csv", tmp_path / "out.tsv")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "line 3" in done.stderr
    assert not list(tmp_path.iterdir())


def test_help_loads_no_heavy_library():
    done = process("fit", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--minutes" in done.stdout
    assert "cyclopts" in imported
    assert not imported & {"torch", "nltk", "scipy", "faiss", "flask", "snakemake"}


def test_cases_are_nearest_first_and_never_the_subjects_own(command, models):
    arguments = ["cases", tiny.EXAMPLE_KB, "kettle", "MadeOf", "--retriever", models["encoder"]]
    cases = json.loads(command(*arguments, "-k", "99", "--json").out)
    similarities = [case["similarity"] for case in cases]
    assert [case["relation"] for case in cases if case["subject"] != "kettle"] == ["MadeOf"] * 49
    assert similarities == sorted(similarities, reverse=True)
    lines = command(*arguments).out.splitlines()
    assert [line.split()[0] for line in lines[2:]] == [case["subject"] for case in cases[:5]]


@pytest.mark.parametrize("order", [1, -1])
def test_score_matches_by_query_and_not_by_row(command, tmp_path, order):
    lines = PREDICTIONS.read_text().splitlines()[::order]
    (tmp_path / "p.jsonl").write_text("\n".join(lines))
    printed = command("score", tmp_path / "p.jsonl", "--references", REFERENCES, "--json")
    scores = json.loads(printed.out)
    assert (scores["bleu2"], scores["queries"]) == (pytest.approx(43.25, abs=0.005), 4)
    assert "novel_triples" not in scores


def test_score_takes_the_best_scored_or_the_first_and_counts_what_is_missing(caplog):
    references = [("a", "R", "red wine"), ("b", "R", "green tea")]
    rows = [("a", "R", "no"), ("a", "R", "red wine"), ("z", "R", "no")]
    assert ckbc.score(rows, references)["bleu2"] == 0
    table = pa.table(
        [*zip(*rows, strict=True), [-2, -1, 0]], ["subject", "relation", "object", "score"]
    )
    scores = ckbc.score(table, references, train=references)
    assert (scores["bleu2"], scores["novel_triples"], scores["queries"]) == (50, 0, 2)
    assert "1 of 2 queries have no prediction" in caplog.text
    assert "1 of 2 predicted queries have no reference" in caplog.text


def test_run_finds_the_packaged_presets_and_works_in_the_current_folder(tmp_path):
    done = process("run", "data", "--cores", "1", "--configfile", "presets/demo.yaml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(ckbc.read_triples(tmp_path / "results/demo/data/example/test.parquet")) >= 60


def test_reading_a_knowledge_base_shows_its_counts_its_first_triple_and_any_doubt(
    command, tmp_path
):
    printed = command("convert", INPUTS / "head_tail_relation.tsv", tmp_path / "kb.jsonl").err
    assert printed.count("the first has subject") == 1
    assert "--columns 1,3,2" in printed


def test_accents_match_however_they_are_stored(command):
    files = (INPUTS / "accents_predictions.tsv", "--references", INPUTS / "accents_references.tsv")
    printed = command("score", *files, "--json")
    assert json.loads(printed.out)["bleu2"] == 100
    assert "no prediction" not in printed.err
