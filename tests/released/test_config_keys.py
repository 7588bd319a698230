"""Every released config key is still taken. configs/ has the released files, as they were."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from string import Template

import pyarrow.parquet as pq
import pytest
import xlsxwriter
import yaml

import ckbc
from ckbc.errors import CkbcError
from driver import OFFLINE, Workflow
from released.pages import standing_in
from released.pins import HERE, assert_same
from released.stored import triples

CONFIGS = HERE / "configs"


def every_key(url="http://127.0.0.1", train=b"", rest=b""):
    train, rest = (hashlib.sha256(content).hexdigest() for content in (train, rest))
    template = Template((CONFIGS / "every_key.yaml").read_text())
    return yaml.safe_load(template.substitute(URL=url, TRAIN=train, REST=rest))


def has(content, path):
    if not path:
        return True
    if isinstance(content, list):
        return any(has(item, path) for item in content)
    if not isinstance(content, dict):
        return False
    return any(has(value, path[1:]) for key, value in content.items() if path[0] in (key, "*"))


def test_the_configs_that_are_run_here_have_every_released_key():
    configs = [yaml.safe_load((CONFIGS / "config.yaml").read_bytes()), every_key()]
    keys = (HERE / "expected/config_keys.txt").read_text().split()
    assert len(keys) > 300
    assert [key for key in keys if not has(configs, key.split("."))] == []


def test_a_key_that_was_never_there_is_refused(copies):
    with pytest.raises(CkbcError, match="no_such_key"):
        ckbc.fit("kb.tsv", "new", config={"fit": {"training": {"no_such_key": 1}}})


@pytest.mark.parametrize(
    ("files", "planned"),
    [
        ([CONFIGS / "config.yaml"], "results/paper/runs/conceptnet/bart/no_prompt/40/seed3/"),
        ([CONFIGS / "cpu.yaml"], "results/cpu/runs/conceptnet/bart/no_prompt/40/seed1/"),
        ([CONFIGS / "demo.yaml"], "results/demo/runs/example/flan_t5/ecbrf/15/seed1/"),
        (["presets/demo.yaml"], "results/demo/tables/table7.csv"),
    ],
    ids=["config", "cpu", "demo", "packaged"],
)
def test_ckbc_run_plans_with_a_released_file(tmp_path, files, planned):
    command = [sys.executable, "-m", "ckbc", "run", "table7", "-n", "--configfile", *files]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | OFFLINE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert planned in done.stdout + done.stderr


def raw_file(name, count):
    rows = [f"{name} {n},{('loc', 'use')[n % 2]},café {n}." for n in range(count)]
    return "\n".join(["thing,link,other", *rows]).encode("cp1252")


def archive(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return content.getvalue()


def test_the_workflow_runs_with_every_key(copies, warm):
    train = raw_file("train", 6)
    rest = archive({f"{name}.csv": raw_file(name, 4) for name in ("dev", "test", "dev2")})
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("Other").write_row(0, 0, "xyz")
        sheet = book.add_worksheet("Facts")
        for number in range(10):
            sheet.write_row(number, 0, (f"thing {number}", "IsA", "thing"))
    with standing_in({"/train.csv": train, "/rest.tgz": rest}) as (url, asked):
        config = every_key(url, train, rest)
        workflow = Workflow(Path.cwd(), config)
        targets = ("mine", "shown", "results/data/book/test.parquet")
        workflow.run(*targets, environment=warm | {"no_proxy": "127.0.0.1"})
    assert set(asked) == {"/gone", "/train.csv", "/rest.tgz"}
    assert Path("downloads/train.csv").read_bytes() == train

    data = workflow.results / "data"
    assert triples(pq.read_table(data / "own/train.parquet"))[0] == ("train 0", "loc", "café 0")
    assert len(pq.read_table(data / "book/test.parquet")) == 3

    record = workflow.record("own/small/mine/2/seed4")
    settings = {
        key: dict(config["fit"][key]) for key in ("cases", "prompt", "training", "decoding")
    }
    settings["cases"]["learning"] = None  # Without effect, since no retriever learns here.
    assert_same(record["settings"], settings)
    rows = {name: sample["rows"] for name, sample in record["data"]["samples"].items()}
    assert_same(rows, {"train": 2, "dev": 2, "test": 3})
    assert record["data"]["official_train_file"] is False
    assert record["training"]["steps"] == 4
    [model] = workflow.results.glob("runs/own/small/*/2/seed4/model")
    wording = {
        "phrases": {"loc": "is found in"},
        "templates": config["datasets"]["own"]["templates"],
    }
    assert_same(json.loads((model / "ckbc.json").read_text()), wording)

    assert {row["metric"] for row in workflow.table("mine")} == {
        *config["tables"]["mine"]["metrics"]
    }
    assert len(workflow.table("shown")) == 4
    page = (workflow.results / "tables/mine.md").read_text(encoding="utf-8")
    for words in ("My table", "My data", "My model", "My variant", "A note of", "A departure of"):
        assert words in page


def test_fit_and_harvest_run_with_every_key(copies):
    config = every_key()
    [found] = ckbc.fit("kb.tsv", "new", config=config).complete("kettle", "IsA")
    assert len(found.cases) == 1
    asked = {"subjects": ["kettle"], "relations": ["IsA", "UsedFor", "PartOf"]}
    rows = ckbc.harvest("kb.tsv", config=config, tune=True, **asked).to_pylist()
    assert 0 < len(rows) <= 3 * 8
    assert {len(row["cases"]) for row in rows} <= {1, 2}
