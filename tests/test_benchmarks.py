"""The benchmark's baselines do the very work that ours does."""

import pytest
import torch

from benchmarks import baselines, measure
from benchmarks.run import KEYS, TASKS, chosen, parse, summarise
from benchmarks.workload import Workload


@pytest.fixture(autouse=True)
def on_the_bundled_example(monkeypatch, tmp_path):
    monkeypatch.setenv("CKBC_RAW_DIR", str(tmp_path))


@pytest.mark.parametrize(
    ("model", "variant", "length"),
    [
        ("bart", "ecbrf", None),
        ("bart", "comet", None),
        ("bart", "comet", 246),
        ("gpt2", "ecbrf", None),
    ],
)
def test_a_baselines_step_has_our_examples_and_our_loss(
    models, tmp_path, monkeypatch, model, variant, length
):
    monkeypatch.setattr(
        torch.nn.Module, "train", lambda module, mode=True: _without_dropout(module)
    )
    workload = Workload.of(model, variant)
    trainer, _ = measure.our_trainer(
        models[model], workload, workload.settings.training, "cpu", tmp_path
    )
    trainer.step()
    theirs = baselines.training(models[model], workload, "cpu")(0, length)
    torch.testing.assert_close(trainer._recent_losses[0], theirs)


def _without_dropout(module):
    for part in module.modules():
        part.training = False
    return module


def test_a_ratio_is_the_median_over_the_rounds():
    def runs(*seconds):
        return [{"seconds": each, "operations": 10, "peak_memory_mb": 1} for each in seconds]

    ratios, details = summarise("task", {"ours": runs(1, 2, 4), "stock": runs(3, 4, 40)}, rate=10)
    assert ratios == {"task_vs_stock": 3}
    assert details["ours"]["share_of_matrix_rate"] == 0.5


def test_the_faster_peer_counts():
    seconds = {"ours": 2, "ctranslate2": 8, "llama_cpp": 3}
    timings = {name: [{"seconds": own}] for name, own in seconds.items()}
    assert summarise("verify", timings, rate=1)[0]["verify_vs_fastest_peer"] == 1.5
    del timings["llama_cpp"]
    assert "verify_vs_fastest_peer" not in summarise("verify", timings, rate=1)[0]


@pytest.mark.parametrize("key", KEYS)
def test_a_key_runs_what_gives_it(key):
    [(task, baselines)] = chosen(parse(["--key", key])).items()
    timings = {name: [{"seconds": 1}] for name in ["ours", *baselines]}
    assert key in summarise(task, timings, rate=1)[0]


def test_the_released_recipe_runs_only_when_asked_for():
    assert chosen(parse([])).keys() == TASKS.keys()
    assert chosen(parse([]))["train_comet"] == ("stock",)
    assert chosen(parse(["--released"]))["train_comet"] == ("stock", "released")
