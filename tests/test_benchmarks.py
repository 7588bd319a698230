"""The benchmark's baselines do the very work that ours does."""

import pytest
import torch

from benchmarks import baselines, measure
from benchmarks.run import summarise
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
