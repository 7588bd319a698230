"""A model's size is the stated one, or what its config.json tells, or unknown."""

import json

import pytest
import torch
import transformers as hf

from ckbc.config.overlays import default_config, merged
from ckbc.experiments.cells import Run
from ckbc.experiments.cost import Budget, describe_time, memory_request, size_from
from ckbc.experiments.plan import Plan

SMOLLM2 = hf.LlamaConfig(
    vocab_size=49152,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=24,
    tie_word_embeddings=True,
)


def budget(**models):
    return Budget(Plan(merged(default_config(), {"models": models})))


def training(own, model):
    return own.training(Run("conceptnet", model, "best", 40, 1))


@pytest.mark.parametrize(
    "config",
    [
        SMOLLM2,
        hf.BartConfig(),
        hf.GPT2Config(),
        hf.OPTConfig(),
        hf.T5Config(feed_forward_proj="gated-gelu"),
        hf.MistralConfig(),
        hf.MixtralConfig(num_hidden_layers=4),
        hf.Gemma2Config(),
    ],
    ids=lambda config: config.model_type,
)
def test_a_config_tells_the_number_of_parameters(config):
    kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    with torch.device("meta"):
        real = kind.from_config(config).num_parameters() / 1e6
    size = size_from(json.loads(config.to_json_string()))
    assert size.parameters == pytest.approx(real, rel=0.03)


@pytest.mark.parametrize("key", ["mine", "smollm2"])
def test_a_large_model_gets_its_memory_under_any_key(tmp_path, key):
    SMOLLM2.save_pretrained(tmp_path)
    request = memory_request(training(budget(**{key: {"name": str(tmp_path)}}), key), 1)
    stated = memory_request(training(budget(), "smollm2_1.7b"), 1)
    assert request == pytest.approx(stated, rel=0.01)


def test_a_users_own_size_stands(tmp_path):
    SMOLLM2.save_pretrained(tmp_path)
    size = {"parameters": 7, "per_input_token": 5}
    assert budget(mine={"name": str(tmp_path), "size": size}).size_of("mine").parameters == 7


def test_an_unknown_size_is_said_until_the_model_is_in_the_hubs_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    commit = "c" * 40
    own = budget(mine={"name": f"nobody/large@{commit}"})
    known = describe_time([training(own, "bart")], 2)
    assert describe_time([training(own, "mine")], 2).startswith("an unknown time for mine")
    both = describe_time([training(own, "mine"), training(own, "bart")], 2)
    assert both.startswith(f"{known}, and an unknown time for mine")

    SMOLLM2.save_pretrained(tmp_path / "models--nobody--large/snapshots" / commit)
    assert "unknown" not in describe_time([training(own, "mine")], 2)
