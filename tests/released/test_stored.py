"""What release 0.1.0 wrote is still read, and means what it meant."""

import json
import logging
import shutil
from pathlib import Path

import pytest
import yaml

import ckbc
from ckbc.cli.main import main
from driver import Workflow
from released import outputs, stored
from released.pages import fields, reviewing, text
from released.pins import HERE, assert_same, assert_same_weights, expected, weights_of

pytestmark = pytest.mark.usefixtures("copies")

TABLES = HERE / "expected/tables"


def test_a_model_folder_with_retained_triples():
    shutil.rmtree("base")  # A model folder needs nothing beside it.
    model = ckbc.load("model", device="cpu")
    assert_same(stored.of_retained(model), expected("stored")["retained"])
    assert [case[:3] for case in model.complete("dog", "Likes")[0].cases] == [stored.ACCEPTED[2]]


def test_a_store_takes_its_triples_out_of_the_model_again():
    assert main(["review", "retain", "review.sqlite", "model", "--undo", "--device", "cpu"]) == 0
    assert_same(outputs.of_model(ckbc.load("model", device="cpu")), expected("stored")["fitted"])


def test_an_interrupted_fit_goes_on_and_ends_as_an_unbroken_one(caplog):
    with caplog.at_level(logging.INFO, "ckbc"):
        resumed = outputs.of_model(stored.fit("interrupted"))
    assert f"Resuming from step {expected('stored')['interrupted_at']}" in caplog.text
    assert not Path("interrupted.unfinished").exists()
    assert_same_weights(weights_of("interrupted"), weights_of("model"))
    assert_same(resumed, outputs.of_model(stored.fit("unbroken")))


def test_a_harvester_folder(tmp_path):
    assert_same(stored.of_harvester(tmp_path / "blocks"), expected("stored")["harvester"])


def test_a_critic_folder():
    assert stored.of_critic() == expected("stored")["critic"]
    assert set(expected("stored")["critic"]) == {"0", "1"}


def test_a_review_store():
    with reviewing("revise", "--store", "review.sqlite") as browser:
        exported, decided = browser.exported(), text(browser.get("/decided"))
        waiting = [browser.get("/", skip=skip) for skip in range(3)]
        after_undoing = [fields(browser.undo_latest()) for _ in range(4)]
    assert stored.triples(exported) == stored.ACCEPTED
    assert_same(exported, expected("stored")["exported"])
    assert "moon" in decided
    assert "cheese" not in decided
    assert [fields(page).get("object") for page in waiting] == ["cheese", "bakery", None]
    for part in ("-0.50", "spoon", "eating", "0.75", "frying", "candidates.jsonl, line 5"):
        assert part in text(waiting[0])
    assert [shown["object"] for shown in after_undoing] == [r[2] for r in stored.CANDIDATES[3::-1]]


def test_rating_tasks_and_their_store():
    tasks = json.loads(Path("ratings/table3.json").read_text(encoding="utf-8"))["tasks"]
    ids = expected("stored")["task_ids"]
    with reviewing("rate", "ratings/table3.json") as browser:
        for rater, count in stored.RATED.items():
            assert fields(browser.get("/rate", name=rater))["task"] == ids[count]
            for number in range(count):
                page = browser.get("/rate", name=rater, task=ids[number])
                assert_same(fields(page), stored.answers(rater, number))
                assert tasks[number]["subject"] in text(page)


def test_stored_ratings_give_the_same_table(warm):
    shutil.copytree("ratings", "published/ratings")
    workflow = stored.rating_workflow(yaml.safe_load(Path("published/config.yaml").read_bytes()))
    workflow.run("table3", environment=warm)
    wanted = stored.table(TABLES / "table3.csv")
    assert_same(stored.table(workflow.results / "tables/table3.csv"), wanted)
    assert all(row["value"] != "" for row in wanted.values())


def test_published_records_give_the_same_tables(warm):
    shutil.rmtree("base")
    workflow = Workflow(Path.cwd(), {"results_dir": "results"})
    workflow.run("published", "--config", "published_dir=published", environment=warm)
    redrawn = workflow.results / "redrawn"
    wanted = {path.name: stored.table(path) for path in TABLES.iterdir() if path.stem != "table3"}
    assert len(wanted) == 8
    assert_same({name: stored.table(redrawn / "tables" / name) for name in wanted}, wanted)
    for name in ("report.html", "figures/figure2.png", "figures/harvest.pdf"):
        assert (redrawn / name).stat().st_size > 1000
