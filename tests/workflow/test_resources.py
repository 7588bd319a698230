"""What the paper's jobs ask of a cluster, and that they need no network there."""

import hashlib
import json
import re
import shutil
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

import faults
from ckbc.config.overlays import WORKFLOW_DIR, default_config, read_overlay
from ckbc.experiments.cells import Run
from ckbc.experiments.cost import Budget, memory_request, time_request
from ckbc.experiments.plan import Plan
from driver import Workflow

PROFILE = WORKFLOW_DIR / "profiles/slurm"
GPU_RULES = {
    "embed_subjects",
    "tune_harvester",
    "generate_candidates",
    "verify_candidates",
    "verify_benchmark",
    "criticise_benchmark",
    "train_critic",
    "criticise_candidates",
    "criticise_run",
    "embed_sample",
    "train_generator",
    "predict_objects",
    *("backtest_cells", "fill_cells", "audit_cells", "backtest_gaps", "fill_gaps"),
    "read_best_passage",
}
COMMIT = "c" * 40


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    """A dry run of all of the paper's targets on a cluster, at one sample size."""
    models = ["bart", "gpt2_xl", "smollm2_1.7b", "smollm2_1.7b_instruct", "smollm3_3b", "none"]
    only = {"datasets": ["conceptnet", "ckbp2", "starwars"], "models": models, "shots": [40]}
    config = read_overlay(WORKFLOW_DIR / "presets/verified.yaml") | {"seeds": [1], "only": only}
    paper = Workflow(tmp_path_factory.mktemp("paper"), config)
    flags = "-n", "--printshellcmds", "--profile", PROFILE
    # Only a benchmark has documents, and `fill` refuses one.
    reading = paper.run("completion", *flags, "--config", "only={datasets: [redocred]}")
    return reading + paper.run("all", "completion", "fill", *flags)


def test_the_workflow_lints_clean(tmp_path):
    assert "good condition" in Workflow(tmp_path, {"seeds": [1]}).run("--lint")


def test_only_the_rules_that_run_a_model_ask_for_a_gpu(listing):
    asking = defaultdict(set)
    for rule, resources in re.findall(r"rule (\w+):\n.*?resources: ([^\n]*)", listing, re.DOTALL):
        asking["gpu=1" in resources].add(rule)
    assert asking[True] == GPU_RULES
    assert asking[False] >= {"index_cases", "retrieve_cases", "record_run"}
    in_profile = yaml.safe_load((PROFILE / "config.yaml").read_text())["set-resources"]
    assert set(in_profile) == GPU_RULES


def test_short_jobs_are_local_or_grouped(listing):
    text = "\n".join(path.read_text() for path in (WORKFLOW_DIR / "rules").glob("*.smk"))
    rules = dict(
        re.findall(r"^ *(?:use rule \w+ as|rule) (\w+)(?: with)?:\n((?: +.*\n)+)", text, re.M)
    )
    local = {name for name, body in rules.items() if "localrule: True" in body}
    assert local >= {"download_data", "fetch_model", "fetch_retriever"}
    ungrouped = set(re.findall(r"^(?:local)?rule (\w+):", listing, re.M))
    targets = {"all", "verification", "completion", "fill", *default_config()["outputs"]}
    assert ungrouped - local - targets == GPU_RULES - {"embed_sample"} | {"find_contexts"}
    assert set(re.findall(r"Group job (\w+)", listing)) == {"embed", "search"}


def test_only_fetching_may_use_the_hub(listing):
    commands = re.findall(r"(HF_HUB_OFFLINE=1 )?exec .*? -m ckbc\.steps (\w+)", listing)
    assert {step for offline, step in commands if not offline} == {"fetch_model", "fetch_retriever"}


def test_a_dry_run_ends_with_its_cost(listing):
    assert re.search(r"take roughly [\d.]+ \w+ on 2 CPU cores, or [\d.]+ h on a GPU.$", listing)


def test_the_profiles_runtime_reaches_no_group():
    text = (PROFILE / "config.yaml").read_text().replace("# runtime", "runtime")
    limited = {
        name for name, own in yaml.safe_load(text)["set-resources"].items() if "runtime" in own
    }
    assert limited == GPU_RULES - {"embed_sample"}


def test_requests_grow_with_a_runs_size_and_with_each_attempt():
    budget = Budget(Plan(default_config()))
    small, large = (budget.training(Run("atomic", "bart", "ecbrf", n, 1)) for n in (5, "full"))
    assert memory_request(small, 1) < memory_request(large, 1) < memory_request(large, 2)
    minutes = [time_request(cost, True, 4, n) for cost, n in ((small, 1), (large, 1), (large, 2))]
    assert minutes[0] < minutes[1] < minutes[2]


class Hub(BaseHTTPRequestHandler):
    """Serves the folders in `server.models` as tiny/NAME."""

    def do_GET(self):
        self.server.requests.append(self.path)
        name, action, file = re.search(r"tiny/(\w+)/?(\w*)/?\w*/?([^?]*)", self.path).groups()
        folder = self.server.models[name]
        if action == "resolve":
            body = (folder / file).read_bytes()
        elif action == "tree":
            files = [
                {"type": "file", "path": path.name, "size": path.stat().st_size, "oid": path.name}
                for path in folder.iterdir()
            ]
            body = json.dumps(files).encode()
        else:
            body = json.dumps({"id": f"tiny/{name}", "sha": COMMIT}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815


@pytest.fixture
def hub(models):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.models, server.requests = models, []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_once_models_are_fetched_no_job_connects_anywhere(hub, finished, models, tmp_path):
    workflow = faults.changed(
        faults.small_workflow(tmp_path, models),
        models={"bart": {"name": "tiny/bart"}},
        retrievers={"tiny": {"name": "tiny/encoder"}},
    )
    connections = tmp_path / "connections.txt"
    online = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": "0",
        "CONNECTIONS": str(connections),
        "PYTHONPATH": str(faults.HOOKS),
    }
    workflow.run(environment=online)
    assert set(connections.read_text().split()) == {"fetch_model", "fetch_retriever"}
    assert workflow.record(faults.RUN)["models"]["pretrained"]["revision"] == COMMIT
    assert faults.outcome(workflow) == faults.outcome(finished)

    shutil.rmtree(tmp_path / "cache")
    hub.requests.clear()
    output = workflow.run("--forcerun", "train_generator", succeeds=False, environment=online)
    assert f"hf download tiny/bart --revision {COMMIT}" in output.splitlines()[-1]
    assert not hub.requests
