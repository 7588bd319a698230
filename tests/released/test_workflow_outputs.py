"""The workflow gives what release 0.1.0 gave, on the tiny models, and has all its targets."""

import shutil

import pytest

from driver import Workflow
from released import outputs, stored
from released.pages import standing_in
from released.pins import HERE, assert_same, expected


@pytest.fixture(scope="module")
def prepared(models, tmp_path_factory, warm):
    """The workflow, and the files that `data` and `critic` made before any target needed them."""
    workflow = outputs.new_workflow(models, tmp_path_factory.mktemp("released"))
    workflow.run("data", "critic", environment=warm)
    return workflow, {
        str(path.relative_to(workflow.results)) for path in workflow.results.rglob("*")
    }


@pytest.fixture(scope="module")
def workflow(prepared, warm):
    return outputs.run_pinned(prepared[0], warm)


@pytest.mark.parametrize("run", outputs.RUNS)
def test_a_runs_predictions(workflow, run):
    assert_same(outputs.of_run(workflow, run), expected("runs")[run])


@pytest.mark.parametrize("row", outputs.HARVESTS)
def test_a_harvests_candidates(workflow, row):
    assert_same(outputs.of_harvest(workflow, row), expected("harvests")[row])


def test_the_targets_data_and_critic(prepared):
    splits = {f"data/example/{split}.parquet" for split in ("train", "dev", "test")}
    assert splits | {"critics/example/model", "critics/example/record.json"} <= prepared[1]
    assert "runs" not in prepared[1]


def test_the_targets_that_draw_and_publish(workflow, warm):
    tables = [*(f"table{number}" for number in range(2, 8)), "beyond", "claims", "harvest"]
    workflow.run(*tables, "figure2", environment=warm)
    files = [f"tables/{name}.{suffix}" for name in tables for suffix in ("md", "tex", "csv")]
    files += [
        f"figures/{name}.{kind}" for name in ("figure2", "harvest") for kind in ("pdf", "png")
    ]
    for name in [*files, "tables/figure2.csv", "ratings/table3.json"]:
        assert (workflow.results / name).stat().st_size > 100
    assert len(workflow.table("table2")) == 14
    for row in workflow.table("table2"):
        pinned = expected("runs")["{model}/{variant}".format(**row)]["metrics"]
        assert_same(float(row["value"]), pinned[row["metric"]])

    report = workflow.results / "report.html"
    for target in ("report", "all"):
        workflow.run(target, environment=warm)
        assert "example/gpt2/comet/3" in report.read_text(encoding="utf-8")
        report.unlink()

    workflow.run("publish", "--config", "published_dir=published", environment=warm)
    published = workflow.folder / "published"
    assert (published / "runs/example/bart/ecbrf/3/seed1/record.json").is_file()
    table = "tables/table2.csv"
    assert stored.table(published / table) == stored.table(workflow.results / table)


def test_a_released_judges_cache_is_used(workflow, warm, tmp_path):
    copy = Workflow(shutil.copytree(workflow.folder, tmp_path / "copy"), workflow.config)
    cache, wanted = copy.results / "judge_cache", expected("judge")
    cache.mkdir()
    with standing_in() as (address, asked):
        url = f"{address}/v1"
        for request in wanted["requests"]:
            answer = HERE / "fixtures/judge_cache" / stored.cache_name(wanted["url"], request)
            shutil.copy(answer, cache / stored.cache_name(url, request))
        score = stored.judged(copy, url, warm)
    assert asked == []
    assert score == pytest.approx(wanted["score"])
