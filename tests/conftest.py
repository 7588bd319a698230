import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

from driver import OFFLINE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Folders of tiny random models, by name."""
    import torch

    from ckbc.models.random_models import build_models

    torch.set_num_threads(1)
    return build_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def raw_dir():
    if "CKBC_RAW_DIR" not in os.environ:
        pytest.skip("CKBC_RAW_DIR does not name the real data")
    return Path(os.environ["CKBC_RAW_DIR"]).resolve()


@pytest.fixture(scope="session")
def warm():
    """An environment in which steps start at once."""
    import faults

    with TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket.
        address = f"{folder}/socket"
        with subprocess.Popen(
            [sys.executable, faults.HOOKS / "warm.py", address],
            env=os.environ | OFFLINE | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
        ) as server:
            try:
                assert server.stdout.readline() == b"ready\n"
                yield OFFLINE | {"WARM": address, "PYTHONPATH": str(faults.HOOKS)}
            finally:
                server.terminate()


@pytest.fixture(scope="session", autouse=True)
def no_test_uses_the_users_cache_or_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CKBC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CKBC_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def no_quick_test_finds_a_real_model(request, monkeypatch, tmp_path_factory):
    if not request.node.get_closest_marker("slow"):
        empty = tmp_path_factory.getbasetemp() / "hub"
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(empty))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture(autouse=True)
def messages_reach_caplog():
    """The command and the steps take the logger for themselves."""
    logging.getLogger("ckbc").propagate = True


@pytest.fixture
def page():
    """A page in Chromium, on which a script's error fails the test."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_context(viewport={"width": 1280, "height": 720}).new_page()
        page.set_default_timeout(120_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        browser.close()
    assert not faults
