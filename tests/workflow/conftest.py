import pytest

import faults


@pytest.fixture(scope="session")
def finished(models, tmp_path_factory, warm):
    """A small workflow's unbroken run. Tests leave it as it is."""
    workflow = faults.small_workflow(tmp_path_factory.mktemp("finished"), models)
    workflow.run(environment=warm)
    return workflow


@pytest.fixture
def clone(finished, tmp_path):
    return faults.copied(finished, tmp_path / "clone")
