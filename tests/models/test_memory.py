"""The memory that is announced, and what a user is told when a GPU has too little."""

import peft
import pytest
import torch

import tiny
from ckbc import devices
from ckbc.config.overlays import check_config, default_config
from ckbc.config.schema import ModelEntry
from ckbc.errors import CkbcError
from ckbc.models import Runtime
from ckbc.models.interface import Prompt, Question
from ckbc.models.local.model import LocalModel
from ckbc.models.local.networks import PromptCache
from ckbc.models.memory import peak_gigabytes, weights_gigabytes
from ckbc.models.statements import Statement
from ckbc.pipeline import preparing


def beside_weights(folder):
    entry = ModelEntry(name=str(folder))
    return (peak_gigabytes(entry, "float32", "cpu", 2) - weights_gigabytes(entry, "float32")) * 1e9


def test_the_beams_copies_of_the_cache_are_counted(models, monkeypatch):
    keep, per_token = PromptCache.keep, []

    def measured(cache, rows):
        keep(cache, rows)
        held = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.key_values.layers)
        per_token.append(held / cache.mask.shape[1])

    monkeypatch.setattr(PromptCache, "keep", measured)
    settings = tiny.settings(decoding={"choose": "likeliest"}).decoding.for_completing(1)
    LocalModel(models["opt"], "cpu", 2).generate([Prompt("", "a whisk")] * 2, settings, ["", ""])
    copies = beside_weights(models["opt"]) - beside_weights(models["llama"])
    assert copies == pytest.approx(300 * max(per_token))


def test_a_cards_memory_is_checked_before_loading(monkeypatch, caplog):
    config = check_config(default_config())
    monkeypatch.setattr(preparing, "runtime_for", lambda _: Runtime("cuda:0", 32))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 1.5e9)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 0.5e9)

    def announce(free):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 24e9))
        preparing.announce_memory("Working", config, config.models["smollm3_3b"], "bfloat16")

    announce(7e9)
    assert "--device cpu" not in caplog.text
    announce(6e9)
    assert "Only 7.0 GB of the GPU's memory is free. If that runs out" in caplog.text
    with pytest.raises(CkbcError, match=r"Only 4.0 GB.*--device cpu.*--model smollm2_360m"):
        announce(3e9)


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_running_out_of_a_cards_memory_names_the_cpu(models, monkeypatch, error):
    model, prompt = LocalModel(models["llama"], "cpu", 2), Prompt("", "a whisk")
    monkeypatch.setattr(model.network.model, "forward", failing(error))
    monkeypatch.setattr(torch.nn.Module, "to", failing(error))
    for work in (
        lambda: LocalModel(models["llama"], "cpu", 2),
        lambda: model.score([prompt], [["b"]]),
        lambda: model.generate([prompt], tiny.settings().decoding, [""]),
        lambda: model.search([prompt], tiny.harvest_settings().search),
        lambda: model.guess([Question(prompt, 1)]),
        lambda: model.assess([Statement((), "a", "b")]),
        devices.with_gradients()(failing(error)),
    ):
        with pytest.raises(CkbcError, match=r"memory ran out\. Run with --device cpu"):
            work()
    with pytest.raises(RuntimeError, match="another fault"):
        devices.with_gradients()(failing(RuntimeError("another fault")))()


def test_adapters_stay_on_the_cpu_beside_a_gpu(models, tmp_path, monkeypatch):
    model = LocalModel(models["llama"], "cpu", 2)
    model.add_low_rank(2, 0)
    model.save(tmp_path)
    monkeypatch.setattr(peft.peft_model, "infer_device", lambda: "cuda:99")
    model = LocalModel(models["llama"], "cpu", 2)
    model.load_low_rank(tmp_path)
    assert {weight.device.type for weight in model.network.model.parameters()} == {"cpu"}
