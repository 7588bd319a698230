import pytest

import ckbc
import tiny
from ckbc.cli.main import main


@pytest.fixture(scope="session")
def fitted(models, tmp_path_factory):
    """A model folder, fitted on the example KB. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("fitted") / "model"
    ckbc.fit(tiny.EXAMPLE_KB, folder, config=tiny.config(models, fit={"training": {"epochs": 3}}))
    return folder


@pytest.fixture
def command(capsys):
    """Run `ckbc` in this process, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run
