"""The workflow and the commands' functions with `device: cuda`, on tiny random models."""

import json

import pytest
import torch

import ckbc
import stock
import tiny
from driver import Workflow

pytestmark = stock.needs_cuda


def test_every_stage_runs_and_its_model_opens_on_a_cpu(models, tmp_path):
    workflow = Workflow(tmp_path, tiny.config(models, device="cuda", runs_per_gpu=8))
    workflow.run("table7", "beyond", "harvest", "--cores", "all")
    trainings = [json.loads(file.read_text()) for file in workflow.results.rglob("training.json")]
    assert len(trainings) > 5
    assert {one["device"] for one in trainings} == {torch.cuda.get_device_name()}
    assert all(row["value"] for row in workflow.table("table7"))
    model = ckbc.load(workflow.results / "runs/example/bart/end_to_end/3/seed1/model", device="cpu")
    assert model.complete("whisk", "UsedFor")


def test_a_fitted_model_answers_alike_on_both_devices(models, tmp_path):
    config = tiny.config(models, device="cuda")
    model = ckbc.fit(stock.TRIPLES[::4], tmp_path / "model", config=config, device="cuda")
    [on_gpu] = model.complete("whisk", "UsedFor")
    [on_cpu] = ckbc.load(tmp_path / "model", device="cpu").complete("whisk", "UsedFor")
    assert (on_gpu.object, on_gpu.score) == (on_cpu.object, pytest.approx(on_cpu.score, abs=1e-3))


def test_harvest_finds_new_triples(models):
    config = tiny.config(models, device="cuda")
    table = ckbc.harvest(tiny.EXAMPLE_KB, subjects=["whisk"], config=config, device="cuda")
    assert set(table["subject"].to_pylist()) == {"whisk"}
