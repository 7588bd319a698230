"""The commands in the README and the docs, as they are written, on tiny models."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

import stock
import tiny
from ckbc.cli.main import main
from ckbc.config import recipes
from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged
from ckbc.formats.writing import write_table
from ckbc.kb.triples import to_table
from ckbc.review import server
from driver import Workflow
from manual import PAGES, blocks
from servers import chatting

# They set up a machine, or are tests themselves.
NOT_RUN = {"make", "pytest", "python3", ".venv/bin/pip", "source", "export", "ssh", "rm"}
# It names real models, and has a test of its own.
TUTORIAL = WORKFLOW_DIR / "docs/tutorials/papers.md"


def commands(page, program=None):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = (shlex.split(re.sub(r"^[A-Z_]+=\S+ ", "", line), comments=True) for line in lines)
    return [words for words in split if words and program in (None, words[0])]


def pages_with(program):
    pages = [page for page in PAGES if commands(page, program) and page != TUTORIAL]
    # The pages share a folder, and `--touch` passes one page's runs off as those of the next.
    pages.sort(key=lambda page: any("--touch" in words for words in commands(page)))
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def served(monkeypatch):
    """Pages are opened once, and not served."""

    def open_once(app, *_):
        assert app.test_client().get("/", follow_redirects=True).status_code == 200

    monkeypatch.setattr(server, "serve", open_once)


def test_no_kind_of_command_is_overlooked():
    programs = {words[0] for page in PAGES for words in commands(page)}
    assert programs - NOT_RUN == {"ckbc", "snakemake"}


@pages_with("ckbc")
def test_ckbc(page, models, tmp_path, monkeypatch, capsys):
    # Passages are longer than the tiny models read, and a random model is sure of nothing.
    reader = shutil.copytree(models["llama"], tmp_path / "reader")
    shape = json.loads((reader / "config.json").read_text()) | {"max_position_embeddings": 1024}
    (reader / "config.json").write_text(json.dumps(shape))
    changes = {
        "models": {"long": {"name": str(reader)}},
        "fill": {"reader": "long", "min_confidence": 0},
    }
    config = merged(default_config(), tiny.config(models, **changes))
    monkeypatch.setattr(recipes, "default_config", lambda: config)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "presets").symlink_to(WORKFLOW_DIR / "presets")
    for name in (
        "kb.xlsx",
        "larger-kb.tsv",
        "train.tsv",
        "test.tsv",
        "predictions.jsonl",
        "others.jsonl",
    ):
        write_table(to_table(stock.TRIPLES[::4]), tmp_path / name)
    (tmp_path / "queries.csv").write_text("subject,relation\nwhisk,UsedFor\n")
    (tmp_path / "subjects.txt").write_text("whisk\nkettle\n")
    shown = [words[1:] for words in commands(page, "ckbc") if "rate" not in words]
    if any("my-model" in words for words in shown) and "fit" not in [words[0] for words in shown]:
        shown.insert(0, ["fit", "kb.xlsx", "--out", "my-model"])
    with chatting(lambda request: "Yes" if "top_logprobs" in request else "mixing") as (url, _):
        for arguments in shown:
            if "--server" in arguments:
                arguments[arguments.index("--server") + 1] = url
            assert main(arguments) == 0, (arguments, capsys.readouterr().err)


@pytest.fixture(scope="module")
def workflow(models, tmp_path_factory):
    """The tiny config in the place of the paper's, so that every command has its data."""
    folder = tmp_path_factory.mktemp("docs")
    for name in ("presets", "profiles"):
        (folder / name).symlink_to(WORKFLOW_DIR / name)
    shutil.copytree(WORKFLOW_DIR / "results/published", folder / "results/published")
    mine = yaml.safe_load(blocks("docs/guides/extending.md", "yaml")[0])
    mine["tables"]["mine"] |= {"datasets": ["example"], "shots": [3]}
    (folder / "mine.yaml").write_text(yaml.safe_dump(mine))
    changes = tiny.verifying(verification={"dataset": "example", "kb": "example"})
    changes["completion"] = {"datasets": ["example"], "audited": [], "shards": 1}
    config = tiny.config(models, results_dir="results/paper", only={"shots": None}, **changes)
    config["outputs"].append("harvest")
    return Workflow(folder, config)


@pytest.mark.slow
@pages_with("snakemake")
def test_snakemake(page, workflow, warm, monkeypatch):
    for _, *arguments in commands(page, "snakemake"):
        if "--profile" in arguments:  # tests/workflow/test_slurm.py submits jobs.
            arguments = [*arguments[: arguments.index("--profile") + 2], "-n"]
        if "publish" in arguments:
            arguments += ["--config", "published_dir=tiny_results"]
        if any(word.startswith("only={datasets") for word in arguments):
            arguments.insert(0, "-n")  # It names real data, so it is planned with the real config.
        elif "--configfile" in arguments:  # The last --configfile counts, and its last file wins.
            start = arguments.index("--configfile") + 1
            files = sum(word.endswith(".yaml") for word in arguments[start:])
            arguments.insert(start + files, "overlay.yaml")
        workflow.run(*arguments, environment=warm)
    monkeypatch.chdir(workflow.folder)
    for words in commands(page, "ckbc"):
        assert "rate" not in words or main(words[1:]) == 0


@pytest.mark.slow
def test_the_researchers_tutorial_on_its_real_models(tmp_path):
    for name in ("presets", "docs"):
        (tmp_path / name).symlink_to(WORKFLOW_DIR / name)
    shutil.copytree(WORKFLOW_DIR / "results/published", tmp_path / "results/published")
    starts = {"ckbc": ["ckbc"], "snakemake": ["ckbc", "run"]}
    for program, *arguments in commands(TUTORIAL):
        if program in starts:
            command = [sys.executable, "-m", *starts[program], *arguments]
            subprocess.run(command, cwd=tmp_path, check=True)
    assert blocks(TUTORIAL, "yaml") == [TUTORIAL.with_name("beams.yaml").read_text()]
    assert "Four beams" in (tmp_path / "results/demo/tables/mine.md").read_text()
    assert len(list(tmp_path.glob("results/demo/runs/*/*/*/*/*/model"))) == 2
    for path in re.findall(r"`(results/[^`]+)`", TUTORIAL.read_text()):
        assert (tmp_path / path).exists(), path
