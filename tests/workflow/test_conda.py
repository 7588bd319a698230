"""The conda environment: its pins, and a run in it."""

import re
import shutil
import tomllib

import pytest
import yaml

import faults
from ckbc.config.overlays import WORKFLOW_DIR
from driver import OFFLINE


def test_the_environment_pins_what_the_steps_need_as_the_requirements_do():
    environment = yaml.safe_load((WORKFLOW_DIR / "envs/ckbc.yaml").read_text())
    *from_conda, from_pip = environment["dependencies"]
    pins = dict(re.split("=+", line)[:2] for line in from_conda + from_pip["pip"] if line != "pip")
    pins["torch"] = pins.pop("pytorch")
    del pins["python"]
    requirements = (WORKFLOW_DIR / "envs/requirements.txt").read_text()
    assert pins.items() <= dict(re.findall(r"^(\S+)==(\S+)", requirements, re.M)).items()

    project = tomllib.loads((WORKFLOW_DIR / "pyproject.toml").read_text())["project"]
    needed = {re.split("[<>=]", line)[0] for line in project["dependencies"]}
    outside_the_jobs = {"snakemake", "snakemake-executor-plugin-slurm", "flask", "waitress"}
    outside_the_jobs.add("cyclopts")
    assert needed - outside_the_jobs <= set(pins)
    assert environment["channels"] == ["conda-forge"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("conda"), reason="conda is not on the PATH")
def test_a_run_in_conda_gets_the_numbers_of_one_in_the_virtual_environment(
    finished, models, tmp_path
):
    workflow = faults.small_workflow(tmp_path / "conda", models)
    without_cuda = OFFLINE | {"CONDA_OVERRIDE_CUDA": ""}
    workflow.run("--sdm", "conda", environment=without_cuda)
    record = workflow.record(faults.RUN)
    assert "ckbc" not in record["training"]["libraries"], "The virtual environment did the work."
    expected = finished.record(faults.RUN)["metrics"]["perplexity"]
    assert record["metrics"]["perplexity"] == pytest.approx(expected, rel=1e-3)

    moved = workflow.folder.rename(tmp_path / "moved")
    workflow.folder = workflow.checkout = moved
    assert not workflow.planned("--sdm", "conda")
    shutil.rmtree(moved / ".snakemake/conda")
