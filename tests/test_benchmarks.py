"""The benchmark's baselines do the very work that ours does."""

import json
from types import SimpleNamespace

import pytest
import torch

import tiny
from benchmarks import baselines, filling, measure, run
from benchmarks.run import KEYS, TASKS, chosen, parse, summarise
from benchmarks.workload import Workload
from ckbc import devices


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
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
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


def test_all_that_fill_asked_is_asked_again(models, tmp_path, monkeypatch):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        "name,a,b,c\n" + "".join(f"n{n},x{n},y{n},z{n}\n" for n in range(6)) + "m,x,,\n"
    )
    monkeypatch.setattr(filling, "sheet_file", lambda: sheet)
    filling.note_questions("fill", tmp_path, {"model": "smollm2", "config": tiny.config(models)})
    asked = sum(map(len, json.loads((tmp_path / "fill.json").read_text())))
    [timing] = filling.replay("fill", "ours", models["llama"], "cpu", tmp_path)
    assert len(timing["texts"]) == asked > 3


def test_a_ratio_is_the_median_over_the_rounds():
    def runs(*seconds):
        return [{"seconds": each, "peak_memory_mb": 1} for each in seconds]

    ratios, details = summarise("task", {"ours": runs(1, 2, 4), "stock": runs(3, 4, 40)})
    assert ratios == {"task_vs_stock": 3}
    assert details["stock"] == {"seconds": [3, 4, 40], "peak_memory_mb": 1}


def test_the_faster_peer_counts():
    seconds = {"ours": 2, "ctranslate2": 8, "llama_cpp": 3}
    timings = {name: [{"seconds": own}] for name, own in seconds.items()}
    assert summarise("verify", timings)[0]["verify_vs_fastest_peer"] == 1.5
    del timings["llama_cpp"]
    assert "verify_vs_fastest_peer" not in summarise("verify", timings)[0]


@pytest.mark.parametrize("key", KEYS)
def test_a_key_runs_what_gives_it(key):
    [(task, baselines)] = chosen(parse(["--key", key])).items()
    timings = {name: [{"seconds": 1}] for name in ["ours", *baselines]}
    assert key in summarise(task, timings)[0]


def test_the_released_recipe_runs_only_when_asked_for():
    assert chosen(parse([])).keys() == TASKS.keys()
    assert chosen(parse([]))["train_comet"] == ("stock",)
    assert chosen(parse(["--released"]))["train_comet"] == ("stock", "released")


def test_an_interrupted_run_keeps_the_tasks_that_it_finished(tmp_path, monkeypatch):
    def in_turn(task, contenders, *_):
        if task == "train_gpt2":
            raise KeyboardInterrupt
        return {name: [{"seconds": 1 + at}] for at, name in enumerate(contenders)}

    out = tmp_path / "bench.json"
    monkeypatch.setenv("USE_HUB_KERNELS", "NO")
    monkeypatch.setattr(run, "in_turn", in_turn)
    monkeypatch.setattr(run, "in_own_process", lambda *_: 1e9)
    monkeypatch.setattr(run, "fetch", lambda _: SimpleNamespace(folder=lambda: tmp_path))
    monkeypatch.setattr("sys.argv", ["", "--out", str(out), "--tasks", "train_comet", "train_gpt2"])
    with pytest.raises(KeyboardInterrupt):
        run.main()
    record = json.loads(out.read_text())
    assert record["train_comet_vs_stock"] == 2
    assert list(record["details"]) == ["train_comet"]
