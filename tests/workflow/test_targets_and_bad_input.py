import gzip
import hashlib
import os
import re

import pyarrow.parquet as pq
import pytest
import torch

import tiny
from ckbc.config.overlays import WORKFLOW_DIR, merged, read_overlay
from driver import OFFLINE, Workflow, jobs_in
from faults import with_driver
from servers import serving

SPLITS = ("train", "dev", "test")
LINES = b"IsA\towl\tbird.\t1\nIsA\toak\ttree\t1\n"


def preset(name, **changes):
    return read_overlay(WORKFLOW_DIR / f"presets/{name}.yaml") | {
        "results_dir": "results",
        **changes,
    }


def downloading(folder, host, content, **changes):
    """The paper's config, with ConceptNet coming from a local server."""
    checksum = hashlib.sha256(content).hexdigest()
    downloads = [
        {"provides": [split], "sha256": checksum, "urls": [f"{host}/file"]}
        for split in (*SPLITS, "dev2")
    ]
    config = {
        "raw_dir": "raw",
        "results_dir": "results",
        "only": {"datasets": ["conceptnet"]},
        "datasets": {"conceptnet": {"downloads": downloads}},
    }
    return Workflow(folder, config | changes)


def test_the_whole_paper_has_a_dry_run_and_trains_each_model_once(tmp_path):
    jobs = Workflow(tmp_path, {"results_dir": "results"}).planned()
    assert jobs["generate_candidates"] == jobs["criticise_candidates"] == 5 * 13
    # Table 2's 7 rows by 6 sizes by 2 datasets, 2 more in Table 7, 8 in Figure 2, and 16 beyond.
    assert jobs["train_generator"] == 3 * (84 + 2 + 8 + 16)
    assert jobs["predict_objects"] == jobs["train_generator"] + 3


def test_a_target_builds_only_what_it_needs(tmp_path):
    workflow = Workflow(tmp_path, preset("cpu"))
    jobs = workflow.planned("table7")
    assert (jobs["download_data"], jobs["fetch_model"], jobs["train_generator"]) == (1, 1, 3)
    assert set(workflow.planned("data")) == {"download_data", "prepare_splits", "data"}
    few_shot = workflow.run("-n", "table2", "figure2")
    assert "vectors/train-40-seed1.cases" in few_shot
    assert "vectors/train.cases" not in few_shot


def test_the_demo_goes_through_every_stage(tmp_path):
    demo = Workflow(tmp_path, preset("demo"))
    paper = Workflow(tmp_path, merged(preset("cpu"), preset("verified")))
    assert set(demo.planned()) == set(paper.planned())


def test_the_rehearsal_has_the_papers_jobs_and_no_model_to_download(tmp_path):
    rehearsal = Workflow(tmp_path, preset("rehearsal"))
    small = {"results_dir": "results", "seeds": [1], "harvest": {"shards": 2}}
    paper = Workflow(tmp_path, merged(preset("verified"), small))
    commands = rehearsal.run("-n", "--printshellcmds")
    assert jobs_in(commands) == paper.planned()
    assert "random_models/dpr_context" in commands
    assert not re.search(
        "facebook/|openai-community/|HuggingFaceTB/|sentence-transformers/", commands
    )


def test_null_on_the_command_line_means_what_it_does_in_a_file(tmp_path):
    narrowed = preset("cpu", only={"shots": [5], "models": ["gpt2"]})
    in_a_file = Workflow(tmp_path, narrowed | {"only": {"models": ["gpt2"], "shots": None}})
    jobs = Workflow(tmp_path, narrowed).planned("table2", "--config", "only={shots: null}")
    assert jobs == in_a_file.planned("table2")
    assert jobs["train_generator"] == 2 * 2 * 6


def test_a_config_error_is_one_message_before_any_job(tmp_path):
    workflow = Workflow(tmp_path, {"results_dir": "results"})
    output = workflow.run("--config", "only={variants: [commet]}", succeeds=False)
    assert "Did you mean 'comet'" in output
    assert "Traceback" not in output
    assert not workflow.results.exists()


def test_a_target_that_only_leaves_nothing_of_is_refused(tmp_path):
    workflow = Workflow(tmp_path, {"results_dir": "results", "only": {"shots": [5]}})
    output = workflow.run("table7", succeeds=False)
    assert "`only` (shots 5) leaves out every run of table7" in output
    assert "Traceback" not in output


def test_without_a_gpu_the_paper_stops_before_downloading_but_data_works(tmp_path):
    content = gzip.compress(LINES)
    with serving({"/file": content}) as (host, asked):
        workflow = downloading(tmp_path, host, content)
        no_gpu = OFFLINE | {"CUDA_VISIBLE_DEVICES": ""}
        output = workflow.run("table7", succeeds=False, environment=no_gpu)
        for words in (
            "train 9 models",
            "on 2 CPU cores",
            "presets/cpu.yaml",
            "--config device=cpu",
        ):
            assert words in output
        assert "Traceback" not in output
        assert not asked

        workflow.run("data", environment=no_gpu)
        assert "Nothing to be done" in workflow.run("data")
    assert (tmp_path / "raw/conceptnet/test.txt.gz").read_bytes() == content
    train = pq.read_table(workflow.results / "data/conceptnet/train.parquet")
    assert train["object"].to_pylist() == ["bird", "tree"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="The GPU works")
def test_a_card_that_cannot_be_used_stops_the_workflow_before_any_job(tmp_path, models):
    workflow = Workflow(tmp_path, tiny.config(models, device="cuda"))
    path = {"PATH": f"{with_driver(tmp_path, '470.1')}:{os.environ['PATH']}"}
    output = workflow.run("table7", succeeds=False, environment=OFFLINE | path)
    assert ("has 470.1" if torch.version.cuda else "built without CUDA") in output
    assert "no GPU here" not in output
    assert not workflow.results.exists()


def test_a_malformed_raw_line_is_named_and_leaves_no_split(tmp_path):
    content = gzip.compress(LINES + b"IsA\tant\n")
    with serving({"/file": content}) as (host, _):
        workflow = downloading(tmp_path, host, content)
        output = workflow.run("data", succeeds=False)
    assert "line 3" in output
    assert "Traceback" not in output
    assert not list(workflow.results.rglob("*.parquet"))


@pytest.mark.parametrize("name", ["nobody/nothing", "./no/such/folder"])
def test_a_model_that_cannot_be_found_is_named(models, tmp_path, name):
    workflow = Workflow(tmp_path, tiny.config(models, models={"bart": {"name": name}}))
    with serving({}) as (host, _):
        hub = {"HF_ENDPOINT": host, "HF_HOME": str(tmp_path / "hub")}
        output = workflow.run(
            "results/pretrained/models/bart.json", succeeds=False, environment=hub
        )
    assert f"Cannot find the model {name!r}" in output
    assert "Traceback" not in output
    assert not list(workflow.results.rglob("*.json"))


@pytest.mark.slow
def test_the_real_splits_have_the_published_counts(raw_dir, tmp_path):
    workflow = Workflow(tmp_path, preset("cpu", raw_dir=str(raw_dir)))
    workflow.run("data")
    expected = {
        "conceptnet/dev": (600, 552),
        "conceptnet/test": (1200, 951),
        "atomic/dev": (66493, 16232),
        "atomic/test": (72873, 17748),
    }
    for name, counts in expected.items():
        table = pq.read_table(workflow.results / f"data/{name}.parquet")
        assert (len(table), len(table.group_by(["subject", "relation"]).aggregate([]))) == counts
    train = pq.read_table(workflow.results / "data/conceptnet/train.parquet")
    assert (len(train), len(train["relation"].unique())) == (100_000, 34)
