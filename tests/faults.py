"""A small workflow, and the means to strike it at a chosen point."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import tiny
from ckbc.config.overlays import WORKFLOW_DIR, merged
from driver import OFFLINE, Workflow

RUN = "example/bart/ecbrf/3/seed1"
HOOKS = Path(__file__).parent / "workflow/hooks"
_PARTS = ["Snakefile", "config.yaml", "envs", "presets", "profiles", "rules", "workflow_scripts"]


def small_workflow(folder, models):
    """One run with retrieval behind a table and a figure, in a checkout of its own."""
    folder.mkdir(exist_ok=True)
    for part in _PARTS:
        (shutil.copytree if (WORKFLOW_DIR / part).is_dir() else shutil.copy)(
            WORKFLOW_DIR / part, folder / part
        )
    (folder / "raw").mkdir()
    shutil.copy(tiny.EXAMPLE_KB, folder / "raw/kb.tsv")
    config = tiny.config(
        models,
        outputs=["table7", "figure2"],
        only={"variants": ["ecbrf"]},
        training={"epochs": 3},
        datasets={"example": {"file": "{raw_dir}/kb.tsv"}},
    )
    return Workflow(folder, config, folder)


def changed(workflow, **changes):
    return Workflow(workflow.folder, merged(workflow.config, changes), workflow.checkout)


def copied(workflow, folder):
    shutil.copytree(workflow.folder, folder, symlinks=True)
    return Workflow(folder, workflow.config, folder)


def edit(workflow, file, old, new):
    path = workflow.checkout / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def with_driver(folder, version):
    """A folder for PATH, whose `nvidia-smi` reports this driver. With None there is none."""
    if version:
        (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho {version}\n")
        (folder / "nvidia-smi").chmod(0o755)
    return folder


def outcome(workflow):
    """What must be the same however a run went."""
    record = workflow.record(RUN)
    return workflow.table("table7"), record["metrics"], record["training"]["dev_losses"]


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return result


class Running:
    def __init__(self, workflow, process):
        self.folder, self.process = workflow.folder, process

    def output(self):
        return (self.folder / "output.txt").read_text()

    def held(self, hold):
        """Wait until a step is at this hold, and give its process id."""
        file = self.folder / f"{hold}.held"
        wait_for(lambda: file.exists() or self.process.poll() is not None)
        assert file.exists(), self.output()[-6000:]
        return int(file.read_text())

    def finish(self):
        assert self.process.wait(900) == 0, self.output()[-6000:]


@contextmanager
def running(workflow, *arguments, **holds):
    """Snakemake in the background, until it and its steps get SIGKILL. A hold is "step:text"."""
    for name, hold in holds.items():
        (workflow.folder / f"{name}.armed").write_text(hold)
    hooks = {"HOLDS": str(workflow.folder), "PYTHONPATH": str(HOOKS)}
    with (workflow.folder / "output.txt").open("w") as output:
        process = subprocess.Popen(
            workflow.command(*arguments),
            cwd=workflow.folder,
            env=os.environ | OFFLINE | hooks,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield Running(workflow, process)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
