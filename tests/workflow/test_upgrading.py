"""A results folder that the release made, under today's code."""

import shlex
import subprocess

import pytest

import tiny
from ckbc.config.overlays import WORKFLOW_DIR
from driver import Workflow
from faults import RUN, changed

RELEASE = "8d0f608"
pytestmark = pytest.mark.slow


def test_finished_trainings_are_kept_and_serve_new_runs(models, tmp_path, warm):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=WORKFLOW_DIR, capture_output=True)
    if archive.returncode:
        pytest.skip("This clone lacks the release's commit")
    (tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", tmp_path / "release"], input=archive.stdout, check=True)
    config = tiny.config(
        models, outputs=["table7", "harvest"], only={"variants": ["ecbrf", "prefix_pdbs"]}
    )
    del config["fill"]["reader"]  # The release has no such key.
    Workflow(tmp_path / "work", config, tmp_path / "release").run(environment=warm)

    workflow = Workflow(tmp_path / "work", config)
    before = workflow.record(RUN), workflow.table("table7")
    output = workflow.run(succeeds=False)
    assert "3 finished trainings" in output
    [command] = [line for line in output.splitlines() if line.endswith(" --touch")]
    subprocess.run(shlex.split(command), cwd=workflow.folder, check=True, capture_output=True)
    assert not workflow.planned()

    workflow.run("--forcerun", "predict_objects", "generate_candidates", environment=warm)
    assert workflow.record(RUN)["training"] == before[0]["training"]
    # Two versions of the code need agree only to float32's precision.
    for row, old in zip(workflow.table("table7"), before[1], strict=True):
        assert float(row.pop("value") or 0) == pytest.approx(float(old.pop("value") or 0), rel=1e-6)
        assert row == old
    assert "train_generator" not in changed(workflow, score_on="dev").planned()
