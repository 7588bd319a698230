"""The workflow inside someone else's, with renamed rules; and Snakemake's own report."""

import zipfile

import pytest

from ckbc.config.overlays import WORKFLOW_DIR
from driver import Workflow
from faults import RUN, edit
from manual import blocks

SNAKEFILE = """
module ckbc:
    snakefile: "../Snakefile"
    config: config
{prefix}
use rule * from ckbc as ckbc_*

onstart:
    print("The caller starts")

rule mine:
    input: rules.ckbc_table7.input
    output: touch("mine.txt")
"""


def calling(clone, prefix=""):
    (clone.folder / "caller").mkdir()
    (clone.folder / "caller/Snakefile").write_text(SNAKEFILE.format(prefix=prefix))
    return Workflow(clone.folder, clone.config, clone.folder / "caller")


def test_a_module_has_the_defaults_the_estimate_and_the_guard(clone):
    caller = calling(clone)
    edit(clone, "workflow_scripts/ckbc/training/loop.py", "= 600.0", "= 601.0")
    dry = caller.run("-n", "mine")
    assert "rule ckbc_train_generator:" in dry
    assert "the jobs that run a model take roughly" in dry
    output = caller.run("mine", succeeds=False)
    assert "The caller starts" in output
    assert f"1 finished training, such as results/runs/{RUN}." in output


@pytest.mark.slow
def test_a_module_with_an_empty_config_leaves_the_callers_keys_alone(tmp_path):
    (tmp_path / "Snakefile").write_text(
        blocks("docs/guides/extending.md", "snakemake")[0].replace(
            "path/to/ckbc", str(WORKFLOW_DIR)
        )
    )
    assert (
        Workflow(tmp_path, {"mine": 1}, tmp_path).planned("ckbc_table7")["ckbc_train_generator"]
        == 9
    )


@pytest.mark.slow
def test_a_module_with_a_prefix_on_its_paths_is_refused(clone):
    output = calling(clone, '    prefix: "sub"\n').run("-n", "mine", succeeds=False)
    assert "set `results_dir` instead" in output


def test_snakemakes_report_has_the_tables_and_figures(clone):
    clone.run("--report", "all.zip")
    names = {
        name.rpartition("/")[2] for name in zipfile.ZipFile(clone.folder / "all.zip").namelist()
    }
    assert names >= {"table7.md", "table7.tex", "table7.csv", "figure2.pdf", "figure2.png"}
