import random
import shutil
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

import ckbc
import tiny
from ckbc.evaluation.rating_tasks import Tasks, draw_tasks
from ckbc.files import write_json
from ckbc.kb.triples import Query, write_parquet
from ckbc.models.folder import CASE_BASE_FILE
from ckbc.review import bulk


@pytest.fixture(autouse=True)
def seeded_samples(monkeypatch):
    monkeypatch.setattr(bulk, "random", SimpleNamespace(SystemRandom=lambda: random.Random(0)))


@pytest.fixture(scope="session")
def fitted(models, tmp_path_factory):
    """A tiny model with two cases for each relation, so that a third is sure to be retrieved."""
    out = tmp_path_factory.mktemp("fitted") / "model"
    triples = ckbc.read_triples(tiny.EXAMPLE_KB).take(list(range(0, 400, 10)))
    # All that a tiny model learns in so few steps is to write nothing.
    config = tiny.config(models, fit={"training": {"learning_rate": 1e-9, "epochs": 1}})
    ckbc.fit(triples, out, config=config, device="cpu")
    cases = pq.read_table(out / CASE_BASE_FILE)
    relations = cases["relation"].to_pylist()
    kept = [row for row, name in enumerate(relations) if relations[:row].count(name) < 2]
    write_parquet(cases.take(kept), out / CASE_BASE_FILE)
    return out


@pytest.fixture
def model(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "model")


@pytest.fixture
def candidates(tmp_path):
    path = tmp_path / "candidates.tsv"
    path.write_text(
        "subject\trelation\tobject\tscore\n"
        "ladle\tUsedFor\tsoup\t-0.2\n"
        "whisk\tUsedFor\tbeating eggs\t-0.1\n"
        "whisk\tAtLocation\tmoon\t-0.3\n"
        "sieve\tAtLocation\tkitchen\t-2\n"
    )
    return path


@pytest.fixture
def tasks_file(tmp_path):
    queries = [Query(f"thing {number}", "UsedFor") for number in range(20)]
    systems = {
        "kb/bart/comet/3": dict.fromkeys(queries, "cooking"),
        "kb/bart/ecbrf/3": dict.fromkeys(queries, "<b>stirring</b> soup"),
    }
    path = tmp_path / "table3.json"
    write_json(path, Tasks(tasks=list(draw_tasks("kb/3", systems, {}, 20, 0))).model_dump())
    return path


@pytest.fixture
def serve():
    """Start `ckbc review` on a free port; gives the process and its address."""
    with ExitStack() as stack:

        def start(*arguments, port="0"):
            command = [sys.executable, "-m", "ckbc", "review", *arguments, "--port", port]
            server = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            )
            stack.callback(server.kill)
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            return server, address

        yield start
