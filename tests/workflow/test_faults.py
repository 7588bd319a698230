"""Killed and failing workflows."""

import os
import re
import signal

import pytest

import faults
from ckbc.experiments.failures import attempts_file, failure_report
from faults import RUN, changed

TRAINING_LOG = f"logs/train_generator/{RUN}.log"
AT_STEP_6 = "train_generator:at step 6"


@pytest.mark.slow
def test_killed_in_training_the_same_command_ends_with_the_same_tables(clone, finished):
    (clone.results / "runs" / RUN / "training.json").unlink()
    with faults.running(clone, kill=AT_STEP_6) as run:
        run.held("kill")
        assert "cannot be locked" in clone.run(succeeds=False)
        changed(clone, finished_only=True).run("table7", "--nolock")
    assert not (clone.results / "runs" / RUN / "model").exists()

    clone.run()
    assert faults.outcome(clone) == faults.outcome(finished)
    log = (clone.results / TRAINING_LOG).read_text()
    assert re.search("Started.*at step 3.*Started.*Resuming from step 3", log, re.DOTALL)
    assert not [*clone.results.rglob("checkpoints"), *clone.results.rglob("*.attempts")]


@pytest.mark.slow
def test_killed_in_every_stage_the_workflow_ends_with_the_same_tables(finished, models, tmp_path):
    workflow = faults.small_workflow(tmp_path, models)
    holds = [
        "prepare_splits:triples",
        "embed_sample:Started",
        "retrieve_cases:Started",
        "train_generator:at step 3",
        "train_generator:at step 9",
        "predict_objects:Started",
        "record_run:perplexity",
        "draw_output:Started",
    ]
    for number, hold in enumerate(holds):
        with faults.running(workflow, **{f"kill{number}": hold}) as run:
            run.held(f"kill{number}")
    workflow.run()
    assert faults.outcome(workflow) == faults.outcome(finished)
    assert not list(workflow.results.rglob(".partial*"))


@pytest.mark.slow
def test_a_job_that_outlived_its_snakemake_is_waited_for(clone, finished):
    (clone.results / "runs" / RUN / "training.json").unlink()
    with faults.running(clone, orphan=AT_STEP_6) as first:
        orphan = first.held("orphan")
        first.process.kill()
        first.process.wait()
        with faults.running(clone) as second:
            faults.wait_for(lambda: "Waiting for an earlier copy" in second.output())
            os.kill(orphan, signal.SIGTERM)
            second.finish()
    assert "Resuming from step 6" in (clone.results / TRAINING_LOG).read_text()
    assert faults.outcome(clone) == faults.outcome(finished)


@pytest.mark.slow
def test_a_checkpoint_is_not_resumed_under_other_settings(clone, finished):
    with faults.running(changed(clone, training={"learning_rate": 0.1}), kill=AT_STEP_6) as run:
        run.held("kill")
    assert "is from other settings, data or code" in clone.run()
    assert faults.outcome(clone) == faults.outcome(finished)


def test_a_diverged_run_stops_no_other_and_its_cells_are_marked(clone, warm):
    workflow = changed(
        clone,
        only={"variants": ["ecbrf", "no_prompt", "larger_case_base"]},
        variants={
            "no_prompt": {"training": {"learning_rate": 1e30}},
            # With these it needs only a prediction, which keeps the test short.
            "larger_case_base": {"cases": {"test_base": "sample"}, "decoding": {"beams": 2}},
        },
    )
    options = ["--keep-going", "--cores", "1", "--prioritize", "train_generator"]
    *_, log, message = workflow.run(
        "table7", *options, succeeds=False, environment=warm
    ).splitlines()
    assert log == "results/logs/train_generator/example/bart/no_prompt/3/seed1.log"
    assert message.startswith("Error: The training diverged")
    assert not list(clone.results.glob("runs/example/bart/no_prompt/3/seed1/*.json"))

    workflow.run("table7", "--config", "finished_only=true")
    filled = {row["variant"]: bool(row["value"]) for row in workflow.table("table7")}
    assert [variant for variant in filled if filled[variant]] == ["ecbrf", "larger_case_base"]
    assert not filled["no_prompt"]
    assert "finished so far: 2 of 3" in (clone.results / "tables/table7.md").read_text()
    assert workflow.planned("table7")["train_generator"] == 1


def test_the_report_gives_each_failed_steps_last_attempt(tmp_path):
    killed, refused, done, silent = (tmp_path / f"{name}.log" for name in "abcd")
    attempts_file(killed).write_text("[t] Started on x\n[t] Error: Old.\n[t] Started on y\n")
    attempts_file(refused).write_text("[t] Started on x\n[t] Error: Cause.\n  Mend.\n")
    report = failure_report([[killed], [refused, done], [silent]], {})
    assert f"{killed}\nError: The step ended without a message" in report
    assert f"{refused}\nError: Cause.\n  Mend.\n" in report
    assert f"{silent}\nError: The step left no message" in report
    assert str(done) not in report
