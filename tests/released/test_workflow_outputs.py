"""The workflow gives what release 0.1.0 gave, on the tiny models."""

import pytest

from released import outputs
from released.pins import assert_same, expected


@pytest.fixture(scope="module")
def workflow(models, tmp_path_factory, warm):
    return outputs.run_workflow(models, tmp_path_factory.mktemp("released"), warm)


@pytest.mark.parametrize("run", outputs.RUNS)
def test_a_runs_predictions(workflow, run):
    assert_same(outputs.of_run(workflow, run), expected("runs")[run])


@pytest.mark.parametrize("row", outputs.HARVESTS)
def test_a_harvests_candidates(workflow, row):
    assert_same(outputs.of_harvest(workflow, row), expected("harvests")[row])
