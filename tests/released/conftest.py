import shutil

import pytest

from released.pins import HERE


@pytest.fixture
def copies(tmp_path, monkeypatch):
    """Work in a copy of fixtures/, whose files name each other by relative paths."""
    monkeypatch.chdir(shutil.copytree(HERE / "fixtures", tmp_path / "fixtures"))
