"""`score_on: dev`: the same models, other queries, and results that never pass for test."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import faults
from ckbc.kb.triples import distinct_queries, read_parquet_triples
from faults import RUN, changed

ON_DEV = {"score_on": "dev", "datasets": {"example": {"dev_queries": 7}}}


@pytest.fixture(scope="module")
def on_dev(finished, tmp_path_factory, warm):
    workflow = changed(faults.copied(finished, tmp_path_factory.mktemp("dev") / "copy"), **ON_DEV)
    assert "train_generator" not in workflow.planned()
    workflow.run(environment=warm)
    return workflow


def test_the_model_answers_a_sample_of_the_dev_queries(on_dev):
    run = on_dev.results / "dev/runs" / RUN
    asked = distinct_queries(read_parquet_triples(run / "predictions.parquet"))
    dev = distinct_queries(read_parquet_triples(on_dev.results / "data/example/dev.parquet"))
    assert len(asked) == 7
    assert set(asked) < set(dev)
    assert all(pq.read_table(run / "predictions.parquet")["cases"].to_pylist())
    record = json.loads((run / "record.json").read_text())
    assert record["settings"]["data"]["score_on"] == "dev"
    assert "test" not in record["data"]["samples"]


def test_its_outputs_say_dev_and_those_of_test_stay_as_they_are(on_dev, finished):
    text = (on_dev.results / "dev/tables/table7.md").read_text()
    for words in ("(dev)\n", "no test results", "scored on a fixed sample of 7 queries"):
        assert words in text
    assert ",dev\n" in (on_dev.results / "dev/tables/table7.csv").read_text()
    assert "(dev)" in (on_dev.results / "dev/report.html").read_text()
    assert faults.outcome(on_dev) == faults.outcome(finished)
    assert not changed(on_dev, score_on="test").planned()


def test_a_dev_result_is_never_published(on_dev, tmp_path):
    workflow = changed(faults.copied(on_dev, tmp_path / "copy"), published_dir="published")
    assert "only test results are published" in workflow.run("publish", succeeds=False)
    shutil.copy(
        workflow.results / "dev/runs" / RUN / "record.json", workflow.results / "runs" / RUN
    )
    output = changed(workflow, score_on="test").run("publish", succeeds=False)
    assert 'data.score_on is "dev" in the record' in output
    assert not (workflow.folder / "published").exists()


def test_a_harvest_takes_dev_queries_and_shares_its_tuning(on_dev):
    output = changed(on_dev, only={"variants": ["prefix_pdbs"]}).run("-n", "harvest")
    [job] = [part for part in output.split("\n\n") if "rule generate_candidates:" in part]
    for path in (
        "data/example/dev.parquet",
        "harvests/example/gpt2/prefix_pdbs/model",
        "dev/harvests",
    ):
        assert f" results/{path}" in job
