"""A real `llama-server` on loopback, with a real SmolLM2."""

import shutil
import socket
import subprocess
import time

import pytest
import requests

import ckbc
import tiny
from benchmarks.gguf_files import write_gguf
from ckbc.errors import CkbcError
from ckbc.pretrained import fetch

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="no `llama-server` on PATH"),
]
KEY = "a-key-for-this-test"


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
    # So small a model earns little confidence in its backtest.
    asked = {"subjects": "teapot", "relations": "AtLocation", "min_confidence": 0}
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
