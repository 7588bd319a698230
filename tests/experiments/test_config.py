import json

import pytest

from ckbc.config.overlays import WORKFLOW_DIR, default_config, layered, merged, read_overlay
from ckbc.config.schema import Config
from ckbc.errors import CkbcError
from ckbc.experiments.cells import Cell, Run
from ckbc.experiments.plan import Plan
from ckbc.schedule import Schedule
from docs.config_page import reference


def plan(preset=None, **changes):
    overlay = read_overlay(WORKFLOW_DIR / f"presets/{preset}.yaml") if preset else {}
    return Plan(merged(merged(default_config(), overlay), changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seedz": [1]}, "seedz: there is no such key. Did you mean 'seeds'?"),
        (
            {"training": {"epoch": 2}},
            "training.epoch: there is no such key. Did you mean 'epochs'?",
        ),
        ({"variants": {"mine": {"cases": {"cuont": 2}}}}, "variants.mine.cases.cuont: there is no"),
        ({"datasets": {"atomic": {"read": {"shet": "a"}}}}, "Did you mean 'sheet'?"),
        (
            {"training": {"batch_size": "big"}},
            "training.batch_size: this should be a valid integer",
        ),
        (
            {"training": {"batch_size": True}},
            "training.batch_size: this should be a number, not True",
        ),
        ({"cases": {"mask_probability": 30}}, "less than or equal to 1, not 30."),
        ({"only": {"shots": ["all"]}}, "or 'full', not 'all'."),
        (
            {"only": {"variants": ["commet"]}},
            "'commet' is not among the variants of either paper. Did you mean 'comet'",
        ),
        ({"tables": {"table7": {"rows": [{"model": "bart", "variant": "x"}]}}}, "table7.rows: 'x'"),
        ({"tables": {"mine": {"title": "Mine"}}}, "tables.mine.rows: this key is missing"),
        ({"cases": {"retriever": "minlm"}}, "Did you mean 'minilm'?"),
        (
            {"prompt": {"query": "{subject} {object}"}},
            "slots should be among {subject}, {relation}",
        ),
        ({"prompt": {"case": "{subject.__class__}"}}, "slots should be among"),
        ({"variants": {"a/b": {}}}, "variants.a/b"),
        ({"datasets": {"mine": {}}}, "Give either `file`, or `files`"),
        ({"harvest": {"rows": ["prefix_pbds"]}}, "Did you mean 'prefix_pdbs'"),
        (
            {"harvest": {"variants": {"a": {"search": {"beam": 2}}}}},
            "harvest.variants.a.search.beam:",
        ),
        ({"harvest": {"contexts": {"least": 9}}}, "`least` should not be above `most`"),
        (
            {"harvest": {"variants": {"prefix_dbs": {"precision": "int8"}}}},
            "sets `precision`, which is for an untuned model",
        ),
        ({"harvest": {"variants": {"untuned": {"model": "gtp2"}}}}, "Did you mean 'gpt2'?"),
        ({"verification": {"rows": ["no_lables"]}}, "Did you mean 'no_labels'"),
        ({"verification": {"variants": {"critic": {"labels": True}}}}, "Only the verifier learns"),
        ({"completion": {"rows": ["fil"]}}, "Did you mean 'fill'"),
        ({"completion": {"audited": ["star_wars"]}}, "Did you mean 'starwars'"),
        ({"tables": {"table7": {"datasets": ["physical"]}}}, "has no splits to train on"),
        ({"datasets": {"mine": {"benchmark": "lmkbc", "file": "a"}}}, "the `files` train, test"),
        ({"seeds": [1, 1]}, "seeds: 1 is listed twice"),
        ({"training": {"decay": "linear"}}, "`training.epochs` sets no end"),
    ],
)
def test_a_fault_is_named_with_its_place_and_remedy(changes, message):
    with pytest.raises(CkbcError) as fault:
        plan(**changes)
    assert message in str(fault.value)


def test_values_from_the_command_line_arrive_as_text_and_are_typed():
    config = plan(training={"learning_rate": "1e-4"}, prompt={"nearest_last": "false"}).config
    assert (config.training.learning_rate, config.prompt.nearest_last) == (1e-4, False)
    assert plan(only={"shots": ["5", "full"]}).config.only.shots == [5, "full"]


def test_the_json_schema_is_current():
    stored = json.loads((WORKFLOW_DIR / "rules/config.schema.json").read_text())
    assert stored == Config.model_json_schema(), "run `make schema`"


def test_the_page_of_config_keys_is_current():
    assert (WORKFLOW_DIR / "docs/reference/config.md").read_text() == reference() + "\n", (
        "run `make schema`"
    )


@pytest.mark.parametrize(
    ("dataset", "warmup", "batches", "epochs"),
    [
        ("conceptnet", [60, 200, 200, 200, 200, 200], {"bart": 16, "gpt2": 8}, 20),
        ("atomic", [60, 240, 300, 300, 300, 300], {"bart": 32, "gpt2": 32}, 2),
    ],
)
def test_the_default_schedule_is_the_papers(dataset, warmup, batches, epochs):
    for model, batch_size in batches.items():
        cells = [Cell(dataset, model, "ecbrf", shots) for shots in (5, 20, 40, 160, 320, "full")]
        runs = [settings.training for settings in map(plan().settings, cells)]
        assert [run.warmup_steps for run in runs] == warmup
        assert [run.evaluate_every for run in runs] == [30, 120, 240, 1000, 2000, 5000]
        assert [(run.decay, run.epochs) for run in runs] == [("constant", None)] * 5 + [
            ("linear", epochs)
        ]
        assert {(run.batch_size, run.learning_rate) for run in runs} == {(batch_size, 1e-5)}


def test_a_setting_holds_against_an_earlier_schedule_but_not_its_own():
    def training(*overlays):
        return Plan(layered(*overlays)).settings(Cell("atomic", "bart", "ecbrf", 5)).training

    mine, cpu = {"training": {"evaluate_every": 7}}, read_overlay(WORKFLOW_DIR / "presets/cpu.yaml")
    assert (training(mine).evaluate_every, training(mine).warmup_steps) == (7, 60)
    assert (training(cpu, mine).evaluate_every, training(mine, cpu).evaluate_every) == (7, 10)
    assert training(mine | {"schedule": cpu["schedule"]}).evaluate_every == 10


def test_the_cpu_preset_replaces_the_schedule_and_tests_atomic_on_one_sample():
    cpu = plan("cpu")
    training = cpu.settings(Cell("atomic", "bart", "ecbrf", 20)).training
    assert (training.warmup_steps, training.evaluate_every, training.batch_size) == (
        20,
        "epoch",
        32,
    )
    assert cpu.sampling("atomic", "test") == ("query", 1000, 0)
    assert {run.shots for run in cpu.runs("table2")} == {5, 20, 40}


@pytest.mark.parametrize(
    ("changes", "model_owner"),
    [
        ({"cases": {"test_base": "full"}}, "ecbrf"),
        ({"decoding": {"beams": 4}}, "ecbrf"),
        ({"cases": {"mask_probability": 0}}, "ecbrf"),
        ({"cases": {"mask_probability": 1}}, "comet"),
        ({"cases": {"count": 0}, "prompt": {"opening": "Look:"}}, "comet"),
        ({"prompt": {"opening": "Look:"}}, "mine"),
    ],
)
def test_variants_that_train_alike_share_a_model(changes, model_owner):
    run = Run("conceptnet", "bart", "mine", 40, 1)
    config = default_config()
    config["variants"] = {"mine": changes} | config["variants"]  # in Snakemake's order
    assert Plan(config).model_owner(run).variant == model_owner


def test_which_samples_a_run_uses():
    samples = plan().samples
    few = "train-40-seed2"
    run, given = Run("conceptnet", "bart", "ecbrf", 40, 2), "train-40-given2"
    assert samples(run) == (given, "dev", "test", given)
    assert plan("cpu").samples(run) == (few, "dev", "test", few)
    assert plan(shots_per="dataset").samples(run).train == few
    assert samples(run._replace(seed=4)).train == "train-40-seed4"
    assert samples(Run("atomic", "bart", "larger_case_base", 40, 2)) == (
        few,
        "dev-100-seed2",
        "test",
        "train",
    )
    assert samples(Run("atomic", "bart", "ecbrf", "full", 2)) == ("train", "dev", "test", "train")
    assert plan(shots_per="dataset").sampling("atomic", few) == ("dataset", 40, 2)


def test_the_papers_prefix_is_tuned_until_its_dev_loss_stops_falling():
    assert Schedule(plan().config.harvest.training, 100_000).last_step is None
    assert Schedule(plan("cpu").config.harvest.training, 1200).last_step == 150
