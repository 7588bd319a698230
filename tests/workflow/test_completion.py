"""The targets `completion` and `fill`, on a small sheet and tiny random models."""

import json

import pyarrow.parquet as pq
import pytest

import ckbc
import tiny
from ckbc.formats.notes import note_in
from driver import Workflow
from faults import changed

ROWS = "completions/things"


@pytest.fixture(scope="module")
def completed(models, tmp_path_factory, warm):
    folder = tmp_path_factory.mktemp("completion")
    lines = ["name,town,region"]
    for number in range(24):
        town, region = [("Ayr", "east"), ("Bath", "east"), ("Cork", "west")][number % 3]
        lines.append(f"gadget {number},{town},{region if number < 21 else ''}")
    (folder / "things.csv").write_text("\n".join(lines))
    config = tiny.config(
        models,
        outputs=["completion"],
        published_dir="published",
        only={"datasets": ["things"]},
        datasets={"things": {"file": "things.csv", "read": {"wide": True}}},
        completion={
            "datasets": ["things", "starwars"],
            "audited": ["things"],
            "rows": ["similar_row", "fill", "audit"],
            "hidden": 0.2,
            "planted_errors": 2,
            "shards": 2,
        },
        fill={"tested": 4, "min_confidence": 0.05},
    )
    workflow = Workflow(folder, config)
    workflow.run("all", "fill", environment=warm)
    return workflow


def test_the_table_has_what_the_answers_show(completed):
    values = {
        (row["variant"], row["metric"]): row
        for row in completed.table("completion")
        if row["dataset"] == "things"
    }
    for model, variant in (("none", "similar_row"), ("smollm2", "fill")):
        answers = pq.read_table(completed.results / ROWS / model / variant / "answers.parquet")
        kept = answers.filter(answers["kept"])["right"].to_pylist()
        low, value, high = (
            float(values[variant, "precision"][key]) for key in ("low", "value", "high")
        )
        assert low <= value <= high
        assert value == pytest.approx(100 * sum(kept) / len(kept))
        assert values[variant, "queries"]["value"] == "9"
    assert 0 <= float(values["fill", "calibration_error"]["value"]) <= 100
    assert values["audit", "found_errors"]["value"] in {"0", "1", "2"}
    assert "A random forest" not in (report := (completed.results / "report.html").read_text())
    assert "things, 9 queries" in report


def test_the_shards_share_the_queries_by_subject_and_the_cache(completed):
    summaries = (completed.results / ROWS / "smollm2/fill").glob("shards/*/answering.json")
    first, second = (json.loads(path.read_text())["queries"] for path in summaries)
    assert len(first + second) == 9
    assert not dict(first).keys() & dict(second).keys()
    assert list((completed.results / "filler_cache").iterdir())


def test_real_gaps_are_filled_and_can_be_merged(completed, tmp_path):
    filled = completed.results / "fill/things.parquet"
    triples = pq.read_table(filled).to_pylist()
    assert {row["subject"] for row in triples} == {"gadget 21", "gadget 22", "gadget 23"}
    assert min(row["confidence"] for row in triples) >= 0.05
    assert len(note_in(filled).cells) == 3
    assert ckbc.merge(completed.folder / "things.csv", filled, tmp_path / "grown.csv").added


def test_what_is_published_has_none_of_the_datas_texts(completed, warm):
    completed.run("publish", environment=warm)
    published = completed.folder / "published"
    assert (published / "tables/completion.csv").read_text() == (
        completed.results / "tables/completion.csv"
    ).read_text()
    files = [path for path in (published / "completions").rglob("*") if path.is_file()]
    assert sorted(path.name for path in files) == ["record.json"] * 3 + ["scores.parquet"] * 3
    for path in files:
        text = path.read_text() if path.suffix == ".json" else str(pq.read_table(path).to_pylist())
        assert not [word for word in ("gadget", "Cork", "west") if word in text]


def test_a_change_of_fills_settings_leaves_the_baselines(completed):
    planned = changed(completed, fill={"own_facts": 1}).planned()
    assert planned["fill_cells"] == 2
    assert "fill_without_model" not in planned


@pytest.mark.slow
def test_the_rows_that_read_re_docreds_texts(models, tmp_path, warm):
    def article(name):
        return {
            "title": name,
            "sents": [[name, "lives", "in", "Peru", "."]],
            "vertexSet": [[{"name": text, "type": "PER"}] for text in (name, "Peru")],
            "labels": [{"h": 0, "t": 1, "r": "P27"}],
        }

    files = {split: f"{split}.json" for split in ("train", "test")}
    for split, names in {"train": ["Ann", "Bo", "Cy"], "test": ["Di", "Ed"]}.items():
        (tmp_path / files[split]).write_text(json.dumps(list(map(article, names))))
    rows = ["best_passage", "fill_with_docs"]
    config = tiny.config(
        models,
        datasets={"articles": {"benchmark": "redocred", "files": files}},
        only={"datasets": ["articles"]},
        completion={"datasets": ["articles"], "audited": [], "rows": rows, "shards": 1},
    )
    Workflow(tmp_path, config).run("completion", environment=warm)
    table = (tmp_path / "results/tables/completion.md").read_text()
    assert table.count("of the queries that have one") == len(rows)
