"""The library in someone else's program: its threads, its PyTorch state, and its mistakes."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import yaml

import ckbc
import stock
import tiny
from ckbc.errors import CkbcError
from ckbc.formats.writing import write_table
from ckbc.kb.triples import to_table

SMALL = stock.TRIPLES[::8]
QUERIES = [triple.query for triple in stock.TRIPLES[::25]]


def test_threads_share_one_model(fitted):
    expected = [ckbc.load(fitted).complete(*query, n=2) for query in QUERIES[:1]]
    model = ckbc.load(fitted)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda query: model.complete(*query, n=2), QUERIES))
    assert together == [model.complete(*query, n=2) for query in QUERIES]
    assert together[:1] == expected


def test_threads_load_at_once_in_a_fresh_process(fitted, models):
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
import ckbc

with ThreadPoolExecutor(4) as pool:
    answers = list(pool.map(lambda _: ckbc.load(sys.argv[1]).complete("owl", "IsA"), range(12)))
assert answers[0] and answers.count(answers[0]) == 12

import transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[2], use_kernels=False)
assert model.lm_head.weight is model.transformer.wte.weight
"""
    done = subprocess.run(
        [sys.executable, "-c", script, fitted, models["gpt2"]], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_training_leaves_the_random_state_and_works_without_gradients(models, tmp_path, mode):
    config = tiny.config(models)
    torch.manual_seed(7)
    before = torch.get_rng_state()
    with mode():
        model = ckbc.fit(SMALL, tmp_path / "model", config=config)
        assert model.complete("owl", "IsA", n=2)
        assert len(ckbc.harvest(SMALL, config=config, subjects=SMALL[0].subject, tune=True))
        assert not torch.is_grad_enabled()
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.initial_seed() == 7


def test_a_tilde_is_the_home_folder_in_every_path(models, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(tiny.config(models)))
    write_table(to_table(SMALL), tmp_path / "kb.tsv")
    assert ckbc.fit("~/kb.tsv", "~/m", config="~/tiny.yaml").complete("owl", "IsA", n=2)
    assert ckbc.load("~/m", case_base="~/kb.tsv").path == tmp_path / "m"
    assert ckbc.score("~/kb.tsv", "~/kb.tsv")["bleu2"] > 30
    with pytest.raises(CkbcError, match="also an input"):
        ckbc.harvest("~/kb.tsv", "~/kb.tsv")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, _: model.complete(42, "IsA"), "`subject` is 42"),
        (lambda model, _: model.complete("owl", None), "`relation` is None"),
        (lambda model, _: model.complete("owl\udcff", "IsA"), "valid UTF-8"),
        (lambda model, _: model.complete("owl", "IsA", n=2.5), "`n` is 2.5"),
        (lambda model, _: model.complete("owl", "IsA", min_score="low"), "`min_score`"),
        (lambda model, _: list(model.complete_many(["ab"])), "`query` is 'ab'"),
        (lambda model, _: list(model.complete_many(None)), "`queries`"),
        (lambda _, out: ckbc.fit(SMALL, out, retriever=object()), "`retriever`"),
        (lambda _, out: ckbc.fit(SMALL, out, model=3), "`model`"),
        (lambda _, out: ckbc.fit(SMALL, out, minutes="five"), "`minutes`"),
        (lambda _, out: ckbc.fit(SMALL, out, phrases=["IsA"]), "`phrases`"),
        (lambda _, out: ckbc.fit(SMALL, out, config=[1]), "`config`"),
        (lambda _, out: ckbc.fit(SMALL, None), "`out`"),
        (lambda *_: ckbc.load(None), "`path`"),
        (lambda *_: ckbc.read_triples(42), "`kb`"),
        (lambda *_: ckbc.read_triples(tiny.EXAMPLE_KB, sheet=1), "`sheet`"),
        (lambda *_: ckbc.read_triples(tiny.EXAMPLE_KB, columns=3), "`columns`"),
        (lambda *_: ckbc.score([(1, "IsA", "x")], SMALL), "`subject`"),
        (lambda *_: ckbc.score(None, SMALL), "`predictions`"),
        (lambda *_: ckbc.harvest(SMALL, subjects=[1]), "`subjects`"),
        (lambda *_: ckbc.harvest(SMALL, keep="all"), "`keep`"),
        (lambda *_: ckbc.harvest(SMALL, templates={"IsA": 1}), "`templates`"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(fitted, tmp_path, call, message):
    with pytest.raises(CkbcError, match=message):
        call(ckbc.load(fitted), tmp_path / "model")


@pytest.mark.parametrize("missing", ["config.json", "model.safetensors", "tokenizer*", None])
def test_a_retriever_that_cannot_work_gets_one_message(command, models, tmp_path, missing):
    """With nothing missing, it is one without a padding token."""
    retriever = shutil.copytree(models["encoder" if missing else "gpt2"], tmp_path / "retriever")
    for file in retriever.glob(missing or "none"):
        file.unlink()
    printed = command("cases", tiny.EXAMPLE_KB, "owl", "IsA", "--retriever", retriever, status=2)
    assert str(retriever) in printed.err.splitlines()[-1]


def test_a_plain_checkpoint_is_told_from_a_damaged_model(command, models):
    message = command("complete", models["gpt2"], "owl", "IsA", status=2).err
    assert f"ckbc fit KB --model {models['gpt2']}" in message
    assert "damaged" not in message


@pytest.mark.parametrize(
    "arguments",
    [
        [b"cases", b"kb.tsv", b"caf\xe9", b"IsA"],
        [b"cases", b"kb.tsv", b"owl", b"caf\xe9"],
        [b"convert", b"caf\xe9.parquet", b"kb.tsv"],
    ],
)
def test_an_argument_that_is_not_utf8_gets_one_message(tmp_path, arguments):
    for name in (b"kb.tsv", b"caf\xe9.parquet"):
        write_table(to_table(SMALL), tmp_path / os.fsdecode(name))
    done = subprocess.run(
        [sys.executable, "-m", "ckbc", *arguments], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (2, False)
    assert b"UTF-8" in done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_a_full_disk_under_standard_output_gets_one_message():
    command = [
        sys.executable,
        "-m",
        "ckbc",
        "score",
        tiny.EXAMPLE_KB,
        "--references",
        tiny.EXAMPLE_KB,
    ]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("No space left on device. Make room, and run again.\n")
