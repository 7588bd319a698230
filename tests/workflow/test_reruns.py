"""Exactly what changed is redone. Each test changes a copy of one finished workflow."""

import os
import shlex
import shutil
import subprocess
import time

import pytest

from faults import RUN, changed, edit

PACKAGE = "workflow_scripts/ckbc"
OUTPUTS = {"draw_table": 1, "draw_figure": 1, "report": 1, "all": 1}
FROM_PREDICTION = OUTPUTS | {"predict_objects": 1, "record_run": 1}
FROM_TRAINING = FROM_PREDICTION | {"train_generator": 1}


def edit_code(workflow, module):
    with (workflow.checkout / PACKAGE / module).open("a") as file:
        file.write("\nEDITED = True\n")


def test_moving_touching_comments_and_hardware_redo_nothing(clone):
    # Later stages get the earlier times, so that every input is newer than its outputs.
    paths = sorted(clone.folder.rglob("*"), key=lambda path: -path.stat().st_mtime)
    start = time.time() - 1
    for number, path in enumerate(paths):
        os.utime(path, (start + number / len(paths),) * 2)
    edit(
        clone, "rules/generator.smk", "rule train_generator:\n", "rule train_generator:\n    # x\n"
    )
    edit(clone, f"{PACKAGE}/training/loop.py", '"""The training loop.', '# x\n"""The loop.')
    (clone.folder / "raw").rename(clone.folder / "elsewhere")
    hardware = {"threads": 4, "device": "auto", "inference_batch_size": 2}
    assert not changed(clone, raw_dir="elsewhere", **hardware).planned("--cores", "7")


@pytest.mark.parametrize(
    ("module", "redone"),
    [
        ("report/tables.py", OUTPUTS),
        ("models/local/pdbs.py", {}),
        ("models/local/decoding.py", FROM_PREDICTION),
        ("training/optimiser.py", FROM_TRAINING),
    ],
)
def test_edited_code_redoes_its_step_and_what_follows(clone, module, redone):
    edit_code(clone, module)
    assert clone.planned() == redone


@pytest.mark.parametrize(
    ("changes", "redone"),
    [
        ({"decoding": {"beams": 2}}, FROM_PREDICTION),
        ({"training": {"learning_rate": 0.01}}, FROM_TRAINING),
        ({"only": {"variants": ["ecbrf", "no_prompt"]}}, FROM_TRAINING | {"draw_figure": 0}),
        ({"models": {"gpt2": {"training": {"batch_size": 2}}}}, {}),
    ],
    ids=["decoding", "training", "one more variant", "another model's training"],
)
def test_a_setting_redoes_what_depends_on_it(clone, changes, redone):
    assert changed(clone, **changes).planned() == {rule: n for rule, n in redone.items() if n}


def test_a_dry_run_names_what_changed_and_says_that_the_guard_will_stop(clone):
    edit_code(clone, "training/optimiser.py")
    output = changed(clone, training={"learning_rate": 0.01}).run("-n")
    said = output.partition("Finished work would be redone")[2]
    assert "`training.learning_rate` was 0.003 and is 0.01 (train_generator)" in said
    assert "  ckbc/training/optimiser.py changed (train_generator)" in said
    assert "this command will stop before its first job" in said
    assert "'retrain=[ecbrf]'" in said
    assert " -n " not in said.partition("give your command again")[2]


def test_forcing_a_table_redraws_it_and_no_more(clone):
    assert clone.planned("table7", "--force") == {"draw_table": 1, "table7": 1}


def test_one_more_seed_runs_only_that_seed(clone):
    output = changed(clone, seeds=[1, 2]).run("-n")
    wildcards = [line for line in output.splitlines() if line.startswith("    wildcards:")]
    assert output.count("rule train_generator:") == 1
    assert [line for line in wildcards if "target=table7" in line]
    assert all("seed2" in line or "seed=2" in line or "target=" in line for line in wildcards)


def test_a_raw_files_content_redoes_its_runs(clone):
    with (clone.folder / "raw/kb.tsv").open("a") as file:
        file.write("whisk\tUsedFor\tbeating eggs\n")
    jobs = clone.planned()
    assert jobs.items() >= (FROM_TRAINING | {"prepare_splits": 1}).items()
    assert "fetch_model" not in jobs


def test_freed_weights_are_trained_again_only_for_new_predictions(clone):
    shutil.rmtree(clone.results / "runs" / RUN / "model")
    assert not clone.planned()
    assert changed(clone, decoding={"beams": 2}).planned() == FROM_TRAINING


def stopped_by_an_edit(workflow, module):
    # With the weights freed, new predictions would need a new training.
    shutil.rmtree(workflow.results / "runs" / RUN / "model")
    edit_code(workflow, module)
    output = workflow.run(succeeds=False)
    assert f"1 finished training, such as results/runs/{RUN}." in output
    return output


@pytest.mark.parametrize("module", ["kb/splits.py", "models/local/decoding.py"])
def test_new_code_before_or_after_a_finished_training_stops_the_workflow(clone, module):
    assert f"has changed ckbc/{module}." in stopped_by_an_edit(clone, module)


def test_finished_runs_can_be_kept_after_an_edit_of_the_training(clone):
    summary = clone.results / "runs" / RUN / "training.json"
    before = summary.read_text()
    output = stopped_by_an_edit(clone, "training/loop.py")
    assert not clone.planned("--rerun-triggers", "mtime")
    [command] = [line for line in output.splitlines() if line.endswith(" --touch")]
    subprocess.run(shlex.split(command), cwd=clone.folder, check=True, capture_output=True)
    assert not clone.planned()
    assert summary.read_text() == before


@pytest.mark.parametrize(
    "consent", [("--config", "retrain=true"), ("--forcerun", "train_generator")]
)
def test_new_code_retrains_when_it_is_told_to(clone, warm, consent):
    edit_code(clone, "training/loop.py")
    output = clone.run(f"results/runs/{RUN}/model", *consent, environment=warm)
    assert "Dev loss at step 3" in output


@pytest.mark.parametrize(
    "lost",
    [
        f"runs/{RUN}/training.json",
        f"runs/{RUN}/prediction.json",
        "data/example/manifest.json",
        "retrieval/example/tiny/vectors/test.queries.parquet",
    ],
)
def test_an_old_table_is_not_current_after_a_job_behind_it_failed(clone, lost):
    (clone.results / lost).unlink()
    assert clone.planned("table7").keys() >= {"predict_objects", "draw_table"}


def test_forcing_and_deleting_leave_raw_and_published_files_alone(clone, warm):
    published = clone.results / "published/tables/table7.csv"
    published.parent.mkdir(parents=True)
    published.write_text("ours")
    raw = clone.folder / "raw/kb.tsv"
    before = raw.stat().st_mtime_ns

    assert "published" not in clone.run("-n", "--forceall").partition("Building DAG")[2]
    assert "download_data" in clone.run("--forceall", "data", environment=warm)
    clone.run("--delete-all-output")
    assert not list(clone.results.glob("tables/*")) + list(clone.results.glob("runs/**/*.json"))
    assert published.read_text() == "ours"
    assert raw.stat().st_mtime_ns == before
