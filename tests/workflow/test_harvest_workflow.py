"""The target `harvest` on tiny random models, with a mock judge."""

import re
import shutil
from heapq import nlargest
from statistics import fmean

import pyarrow.parquet as pq
import pytest
import yaml

import tiny
from ckbc.evaluation.record import read_record
from ckbc.kb.triples import distinct_queries, read_parquet_triples, to_triples
from driver import Workflow
from faults import changed
from servers import chatting

KEY = "sk-not-a-real-key"


@pytest.fixture(scope="module")
def workflow(models, tmp_path_factory, warm):
    workflow = Workflow(tmp_path_factory.mktemp("harvest"), tiny.config(models, **tiny.verifying()))
    workflow.run("harvest", "labelling", environment=warm)
    return workflow


def folder(workflow, variant):
    model = "smollm2" if variant.startswith("untuned") else "gpt2"
    return workflow.results / "harvests/example" / model / variant


def values(workflow, metric):
    rows = workflow.table("harvest")
    return {row["variant"]: row["value"] for row in rows if row["metric"] == metric}


def test_each_row_is_its_records_and_those_are_the_critics_verdicts(workflow):
    assert len(values(workflow, "accuracy")) == 9
    for variant, quantity in values(workflow, "quantity").items():
        record = read_record(folder(workflow, variant) / "record.json")
        scores = pq.read_table(folder(workflow, variant) / "scores.parquet").to_pylist()
        verdicts = [row["accepted"] for row in scores if row["kept"]]
        assert float(quantity) == record.metrics["quantity"] == len(verdicts)
        if verdicts:
            accuracy = float(values(workflow, "accuracy")[variant])
            assert accuracy == pytest.approx(100 * fmean(verdicts))
    quantities = {name: float(value) for name, value in values(workflow, "quantity").items()}
    assert quantities["prefix_pdbs_filtered"] == round(0.83 * quantities["prefix_pdbs"]) > 10
    assert (workflow.results / "figures/harvest.png").stat().st_size > 10_000


def test_rows_share_their_tuning_and_their_search(workflow):
    def having(name):
        return {path.parent.name for path in workflow.results.glob(f"harvests/*/*/*/{name}")}

    assert having("model") == {"pretrained", "fine_tuned", "prefix_pdbs", "untuned"}
    assert having("candidates.parquet") == having("model") | {
        "prefix_beam",
        "prefix_dbs",
        "untuned",
    }
    assert having("blocks") == having("checkpoints") == set()


def test_what_was_not_measured_says_so(workflow):
    assert set(values(workflow, "score").values()) == {""}
    assert values(workflow, "critic_accuracy_test") == {"critic": ""}
    assert "not measured |" in (workflow.results / "tables/harvest.md").read_text()
    assert 0 <= float(values(workflow, "critic_accepts_swapped")["critic"]) <= 100


def test_another_beta_generates_nothing_and_another_critic_filters_nothing(workflow):
    beta = {"variants": {"prefix_pdbs_filtered": {"filter": {"min_score": 0.5}}}}
    redrawn = {"draw_harvest": 1, "harvest": 1}
    jobs = changed(workflow, harvest=beta).planned("harvest")
    assert jobs == redrawn | {"filter_candidates": 1, "record_harvest": 1}
    jobs = changed(workflow, critic={"seed": 2}).planned("harvest")
    assert jobs == redrawn | {"train_critic": 1, "criticise_candidates": 6, "record_harvest": 9}


def test_the_verified_row_keeps_the_most_confident_of_the_other_rows_triples(workflow):
    every = read_parquet_triples(folder(workflow, "untuned") / "triples.parquet")
    judged, kept = (
        pq.read_table(folder(workflow, "untuned_verified") / f"{name}.parquet")
        for name in ("confidences", "triples")
    )
    confidence = dict(zip(to_triples(judged), judged["confidence"].to_pylist(), strict=True))
    assert set(confidence) == set(every)
    best = [
        value
        for query in distinct_queries(every)
        for value in nlargest(2, (confidence[one] for one in every if one.query == query))
    ]
    assert kept["confidence"].to_pylist() == sorted(best, reverse=True)
    record = read_record(folder(workflow, "untuned_verified") / "record.json")
    assert record.filter["left_out"]["with a lower confidence"] == len(every) - len(kept) > 0
    assert record.filter["verifier"]["pretrained"]["revision"].startswith("sha256:")
    assert record.settings["verified"] == {"most": 2, "min_confidence": None}


def test_the_sheets_labels_lead_the_table_and_only_redraw_it(workflow, warm, tmp_path):
    labelled = Workflow(shutil.copytree(workflow.folder, tmp_path / "copy"), workflow.config)
    sheet = yaml.safe_load((labelled.results / "labelling_sheet.yaml").read_text())
    for line in sheet["triples"]:
        line["label"] = True  # Synthetic.
    sheet |= {"labeller": "a test", "model_labelled": True}
    (labelled.results / "labels.yaml").write_text(yaml.safe_dump(sheet))
    output = labelled.run("harvest", environment=warm)
    assert set(re.findall(r"^localrule (\w+):", output, re.M)) == {"draw_harvest", "harvest"}
    counted = {row: value for row, value in values(labelled, "true_labelled").items() if value}
    assert counted == dict.fromkeys(
        ["prefix_pdbs_filtered", "untuned", "untuned_verified"], "100.0"
    )


def test_a_judge_adds_the_score_and_its_key_is_written_nowhere(workflow, warm):
    with chatting(lambda request: "60" if len(asked) > 1 else "Hmm.") as (url, asked):
        judge = {"url": url, "model": "rater", "triples": 4, "requests_per_minute": 6000}
        judged = changed(workflow, judge=judge, only={"variants": ["prefix_pdbs"]})
        output = judged.run("harvest", environment=warm | {"CKBC_JUDGE_KEY": KEY})
    assert [request["key"] for request in asked] == [f"Bearer {KEY}"] * 4
    assert values(workflow, "score")["prefix_pdbs"] == "60.0"
    assert "3 ratings by rater; 1 more" in (workflow.results / "tables/harvest.md").read_text()
    files = filter(lambda path: path.is_file(), workflow.folder.rglob("*"))
    assert KEY not in output
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "rule"),
    [("prefix_pdbs_filtered", "generate_candidates"), ("untuned_verified", "verify_candidates")],
)
def test_any_number_of_shards_gives_the_same_harvest(workflow, warm, row, rule):
    def harvested(shards):
        harvest = {"queries": {"split": "train", "count": 70}, "shards": shards}
        sharded = changed(workflow, harvest=harvest, only={"variants": [row]})
        output = sharded.run("harvest", environment=warm)
        assert output.count(f"localrule {rule}:") == shards
        own = folder(workflow, row)
        record = read_record(own / "record.json")
        tables = [pq.read_table(own / f"{name}.parquet") for name in ("scores", "triples")]
        return tables, record.metrics, record.data, record.settings

    # There are three blocks of queries, so one of four shards is empty.
    assert harvested(1) == harvested(4)
