"""A real `llama-server` on loopback, with a real SmolLM2."""

import json
import shutil
import socket
import subprocess
import time

import gguf
import pytest
import requests
from safetensors.torch import load_file

import ckbc
import tiny
from ckbc.errors import CkbcError
from ckbc.pretrained import fetch

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="no `llama-server` on PATH"),
]
KEY = "a-key-for-this-test"


def write_gguf(folder, path):
    """conda-forge's llama.cpp comes without its converter."""
    config, tokenizer, special = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    out = gguf.GGUFWriter(path, "llama")
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    vocabulary = tokenizer["model"]["vocab"]
    tokens, marks = sorted(vocabulary, key=vocabulary.get), len(tokenizer["added_tokens"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    kinds = [gguf.TokenType.CONTROL] * marks + [gguf.TokenType.NORMAL] * (len(tokens) - marks)
    out.add_token_types(kinds)
    merges = tokenizer["model"]["merges"]
    out.add_token_merges([one if isinstance(one, str) else " ".join(one) for one in merges])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(special["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_a_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weight in load_file(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves.
            weight = weight.unflatten(0, (-1, 2, half_a_head)).transpose(1, 2).flatten(0, 2)
        out.add_tensor(names.get_name(name, (".weight",)), weight.float().numpy())
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "model.gguf"
    write_gguf(fetch("HuggingFaceTB/SmolLM2-135M-Instruct").folder(), path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--offline --host 127.0.0.1 --port {port} --api-key {KEY} -t 1 -np 2 -c 2048"
    with subprocess.Popen(["llama-server", "-m", path, *options.split()]) as server:
        try:
            while not healthy(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def healthy(address):
    try:
        return requests.get(address, timeout=5).ok
    except requests.ConnectionError:
        return False


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("CKBC_API_KEY", KEY)


def test_it_continues_a_list_as_the_same_model_does_here(url):
    greedy = {"choose": "agreement", "samples": 1, "precision": "float32"}
    config = {"complete": {"prompt": {"chat": False}, "decoding": greedy}}
    there, here = (
        ckbc.load(tiny.EXAMPLE_KB, model="smollm2", server=server, config=config)
        for server in (url, None)
    )
    for query in [("teapot", "AtLocation"), ("sparrow", "IsA"), ("pencil", "UsedFor")]:
        [served], [local] = there.complete(*query), here.complete(*query)
        assert served.object == local.object
        assert served.score < 0


def test_it_chats_and_samples_past_its_limit_on_n(url):
    model = ckbc.load(tiny.EXAMPLE_KB, model="smollm2", server=url)
    found = model.complete("teapot", "AtLocation", n=3)
    assert len({one.object for one in found}) > 1
    assert all(one.score < 0 for one in found)
    asked = {"subjects": "teapot", "relations": "AtLocation"}
    config = {"harvest": {"search": {"beams": 6, "orders": 1}}}
    assert len(ckbc.harvest(tiny.EXAMPLE_KB, model="smollm2", server=url, config=config, **asked))


@pytest.mark.parametrize("chat", [True, False])
def test_it_verifies_by_the_servers_probabilities(url, chat):
    config = {"models": {"served": {"name": "m", "server": url, "prompt": {"chat": chat}}}}
    triples = [("dog", "IsA", "animal"), ("dog", "IsA", "staircase"), ("pen", "MadeOf", "milk")]
    found = ckbc.verify(triples, model="served", config=config)["confidence"].to_pylist()
    assert len(set(found)) == 3
    assert found[0] > found[1]


def test_a_wrong_key_shows_the_servers_message(url, monkeypatch):
    monkeypatch.setenv("CKBC_API_KEY", "another")
    with pytest.raises(CkbcError, match="401: Invalid API Key"):
        ckbc.load(tiny.EXAMPLE_KB, model="smollm2", server=url).complete("owl", "MadeOf")
