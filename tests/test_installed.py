"""The package installed outside the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import venv

import pytest
import yaml

import tiny
from ckbc.config.overlays import WORKFLOW_DIR
from driver import OFFLINE


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_fit_complete_and_run_work_when_installed(models, tmp_path, source):
    def call(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | OFFLINE, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    pip = [sys.executable, "-m", "pip"]
    package = f"git+{WORKFLOW_DIR.as_uri()}"
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", WORKFLOW_DIR)
        [package] = tmp_path.glob("ckbc-*.whl")
    venv.create(tmp_path / "env", symlinks=True)
    call(*pip, "--python", "env/bin/python", "install", "--no-deps", package)
    # The dependencies are borrowed. A plain path does not bring the checkout's editable ckbc along.
    [site] = tmp_path.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert call("env/bin/python", "-c", "import ckbc; print(ckbc.__file__)").startswith(str(site))

    (tmp_path / "tiny.yaml").write_text(
        yaml.safe_dump(tiny.config(models, only={"variants": ["comet"]}))
    )
    assert "(all)" in call(
        "env/bin/ckbc", "fit", tiny.EXAMPLE_KB, "--out", "m", "--config", "tiny.yaml"
    )
    completions = json.loads(
        call("env/bin/ckbc", "complete", "m", "owl", "IsA", "-n", "2", "--json")
    )
    assert [len(completion["cases"]) for completion in completions] == [5, 5]
    call(
        "env/bin/ckbc",
        "run",
        "table5",
        "--cores",
        "2",
        "--configfile",
        "presets/cpu.yaml",
        "tiny.yaml",
        "--config",
        "only={shots: [3]}",
    )
    record = json.loads(
        (tmp_path / "results/runs/example/bart/comet/3/seed1/record.json").read_text()
    )
    assert (record["commit"], record["settings"]["training"]["min_steps"]) == (None, 100)
    assert "BART: COMET" in (tmp_path / "results/tables/table5.md").read_text()
