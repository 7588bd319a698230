import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Folders of tiny random models, by name."""
    import torch

    import tiny

    torch.set_num_threads(1)
    return tiny.build_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def raw_dir():
    if "CKBC_RAW_DIR" not in os.environ:
        pytest.skip("CKBC_RAW_DIR does not name the real data")
    return Path(os.environ["CKBC_RAW_DIR"]).resolve()


@pytest.fixture(autouse=True)
def messages_reach_caplog():
    """The command and the steps take the logger for themselves."""
    logging.getLogger("ckbc").propagate = True
