"""A knowledge base in a model folder's place: with a local model, and with a server's."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import psutil
import pyarrow.parquet as pq
import pytest
import yaml

import ckbc
import stock
import tiny
from ckbc import devices, pretrained
from ckbc.config.read_options import ReadOptions
from ckbc.devices import has_bfloat16
from ckbc.errors import CkbcError
from ckbc.pipeline import engine
from ckbc.retrieval.encoders import Encoder
from ckbc.review.stores.candidates import read_candidates
from servers import chatting

SMALL = stock.TRIPLES[::8]


@pytest.fixture
def kb(tmp_path):
    return shutil.copy(tiny.EXAMPLE_KB, tmp_path / "kb.tsv")


@pytest.fixture
def options(models, tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(tiny.config(models)))
    return "--config", tmp_path / "tiny.yaml"


@pytest.fixture
def embedded(monkeypatch):
    counts, embed = [], Encoder.embed
    monkeypatch.setattr(
        Encoder,
        "embed",
        lambda self, rows, *rest: counts.append(len(rows)) or embed(self, rows, *rest),
    )
    return counts


def listing(*objects):
    """A server that gives these in turn, and no probabilities."""
    return lambda request: [
        {"message": {"content": objects[number % len(objects)]}}
        for number in range(request.get("n", 1))
    ]


def test_a_file_a_table_and_the_command_give_the_same(command, models, kb, options):
    config = tiny.config(models)
    [found] = ckbc.load(kb, config=config).complete("whisk", "UsedFor")
    assert ckbc.load(ckbc.read_triples(kb), config=config).complete("whisk", "UsedFor") == [found]
    assert [case.relation for case in found.cases] == ["UsedFor"] * 5
    [row] = json.loads(command("complete", kb, "whisk", "UsedFor", "--json", *options).out)
    assert (row["object"], row["score"]) == (found.object, found.score)


def test_an_object_that_was_cut_off_is_marked_everywhere(command, models, kb, options, tmp_path):
    [found] = ckbc.load(kb, config=tiny.config(models)).complete("whisk", "UsedFor")
    assert found.cut_off  # A random model never ends its line.
    asking = ("complete", kb, "whisk", "UsedFor", *options)
    assert "(cut off)" in command(*asking).out
    assert json.loads(command(*asking, "--json").out)[0]["cut_off"]
    for suffix in ("tsv", "parquet"):
        command(*asking, "--out", tmp_path / f"new.{suffix}")
        [candidate] = read_candidates(tmp_path / f"new.{suffix}", ReadOptions(), Counter())
        assert candidate.origin.endswith("cut off at the token limit")


def test_only_texts_that_are_new_are_embedded(command, kb, options, embedded, tmp_path):
    first = command("cases", kb, "whisk", "UsedFor", *options).out
    assert embedded == [sum(triple.relation == "UsedFor" for triple in set(stock.TRIPLES)), 1]
    moved = kb.rename(tmp_path / "moved.tsv")
    assert command("cases", moved, "whisk", "UsedFor", *options).out == first
    command("complete", moved, "whisk", "UsedFor", *options)
    assert len(embedded) == 2
    moved.write_text(moved.read_text() + "spork\tUsedFor\tlunch\n")
    command("cases", moved, "whisk", "UsedFor", *options)
    assert embedded[2:] == [1]
    command("cases", moved, "whisk", "UsedFor", "--phrase", "UsedFor=helps with", *options)
    assert embedded[3:] == [embedded[0] + 1, 1]


def test_a_damaged_cache_costs_only_time(command, kb, options, tmp_path):
    first = command("cases", kb, "whisk", "UsedFor", *options).out
    (tmp_path / "cache/vectors.sqlite").write_text("not a database, " * 100)
    again = command("cases", kb, "whisk", "UsedFor", *options)
    assert (again.out, "Cannot use the cache" in again.err) == (first, True)


@pytest.mark.parametrize(
    ("precision", "peak", "smaller_peak"),
    [("bfloat16", 4.7, 2.0), ("int8", 7.0, 2.5), ("float32", 8.1, 2.7)],
)
def test_the_download_and_the_memory_are_said_first(
    command, kb, monkeypatch, precision, peak, smaller_peak
):
    def stop(source):
        raise CkbcError("Stopped before the download.")

    monkeypatch.setattr(engine, "fetch", stop)
    monkeypatch.setattr(pretrained, "bytes_to_download", lambda name: 3.4e9 * ("1.7B" in name))
    monkeypatch.setattr(devices, "resolved", lambda *_: precision)
    for free, short in ((peak * 0.95e9, True), (peak * 1.05e9, False)):
        monkeypatch.setattr(psutil, "virtual_memory", lambda f=free: SimpleNamespace(available=f))
        said = command("complete", kb, "whisk", "UsedFor", "--device", "cpu", status=2).err
        assert "SmolLM2-1.7B-Instruct, 3.4 GB" in said
        assert f"about {peak} GB" in said
        assert ("of memory is free" in said) == short
        advised = f"--model smollm2_360m_instruct ({smaller_peak} GB)" in said
        assert advised == (short or precision == "float32")
    assert "downloads" not in command("complete", kb, "whisk", "Usedfor", status=2).err


@pytest.mark.slow
@pytest.mark.skipif(
    sys.platform != "linux" or not has_bfloat16("cpu"), reason="needs Linux and a CPU with bfloat16"
)
def test_the_default_model_stays_within_the_memory_that_it_announces(tmp_path):
    queries, out = tmp_path / "queries.tsv", tmp_path / "out.parquet"
    asked = {triple[:2] for triple in SMALL}
    queries.write_text("subject\trelation\n" + "".join(f"{s}\t{r}\n" for s, r in sorted(asked)))
    measured = (
        "from ckbc.cli.main import main; from ckbc.provenance import provenance; main();"
        "print(provenance()['peak_memory_mb'])"
    )
    arguments = ["complete", tiny.EXAMPLE_KB, "--queries", queries, "--out", out, "--device", "cpu"]
    done = subprocess.run(
        [sys.executable, "-c", measured, *arguments], capture_output=True, text=True, check=True
    )
    assert pq.read_metadata(out).num_rows == len(asked)
    announced = float(re.search(r"in bfloat16. Its memory is about ([\d.]+) GB", done.stderr)[1])
    peak = int(done.stdout) / 1e3
    assert 0.8 * announced < peak <= announced < 5


@pytest.mark.parametrize(
    ("wording", "asked"),
    [
        (["--phrase", "UsedFor=helps with"], "whisk helps with"),
        (["--template", "UsedFor=With a {subject} one does {object}"], "With a whisk one does"),
    ],
)
def test_phrases_and_templates_word_a_relation(command, kb, options, tmp_path, wording, asked):
    with chatting(listing("mixing")) as (url, requests):
        served = ("--server", url, "--model", "m", *options, *wording)
        command("complete", kb, "whisk", "UsedFor", *served)
        only = ("--subjects", "whisk", "--relations", "UsedFor", "--out", tmp_path / "new.tsv")
        command("harvest", kb, "--tune", *only, *served)
    assert [request["messages"][-1]["content"] for request in requests] == [asked] * 3
    command("fit", kb, "--out", tmp_path / "model", "--minutes", "0.001", *options, *wording)
    template = json.loads((tmp_path / "model/ckbc.json").read_text())["templates"]["UsedFor"]
    assert template.format(subject="whisk", object="x") == f"{asked} x"


def test_a_servers_answers_need_no_probabilities(command, kb, options, tmp_path):
    (tmp_path / "subjects.txt").write_text("".join(f"thing {number}\n" for number in range(70)))
    with chatting(listing("Mixing.", "", "mixing", "mixing", "beating eggs")) as (url, requests):
        asking = ("complete", kb, "--server", url, "--model", "m", *options, "-n", "3")
        asking += ("--queries", tmp_path / "subjects.txt", "--relations", "UsedFor")
        said = command(*asking, "--out", tmp_path / "new.parquet").err
        assert (said.count("Sending"), "Sending 70 requests" in said) == (1, True)
        assert "  mixing\n" in command(*asking).out
        assert "no probabilities" in command(*asking, "--min-score", "-1", status=2).err
    assert len(requests) == 70
    rows = pq.read_table(tmp_path / "new.parquet").to_pylist()
    assert [(row["object"], row["score"]) for row in rows] == [
        ("mixing", None),
        ("beating eggs", None),
    ] * 70


def test_a_harvest_on_a_server_samples(models, options):
    config = tiny.config(models, harvest={"command": {"filter": {"tidy": True}}})
    with chatting(listing("mixing, they say", "whisk", "cooking")) as (url, requests):
        asked = {"subjects": "whisk", "relations": "UsedFor", "config": config}
        table = ckbc.harvest(SMALL, server=url, model="m", tune=True, **asked)
    assert table.select(["object", "score"]).to_pydict() == {
        "object": ["mixing", "cooking"],
        "score": [None, None],
    }
    assert [(request["n"], request["temperature"]) for request in requests] == [(4, 1)] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--server", "http://127.0.0.1:1/v1"], "Give it with --model"),
        (["--server", "http://me:secret@127.0.0.1:1/v1", "--model", "m"], "without a user"),
        (["--template", "UsedFor={object} needs {subject}"], "end with"),
        (["--phrase", "Usedfor=helps"], "Did you mean 'UsedFor'"),
    ],
)
def test_a_misuse_is_explained(command, kb, options, arguments, message):
    said = command("complete", kb, "whisk", "UsedFor", *options, *arguments, status=2).err
    assert (message in said, "secret" in said) == (True, False)


def test_a_folder_has_its_own_model_and_a_knowledge_base_is_never_the_output(command, fitted, kb):
    assert "of its own" in command("complete", fitted, "a", "IsA", "--model", "m", status=2).err
    assert "also an input" in command("complete", kb, "a", "IsA", "--out", kb, status=2).err
    assert "does not exist" in command("complete", "missing.csv", "a", "IsA", status=2).err
