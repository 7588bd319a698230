"""Jobs that run at once get different cards."""

import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch

from ckbc import devices
from ckbc.devices import claim_card, claim_device
from ckbc.settings import Hardware


class WaitingError(Exception):
    pass


@pytest.fixture(autouse=True)
def waiting_raises(monkeypatch):
    def sleep(_):
        raise WaitingError

    monkeypatch.setattr(devices, "time", SimpleNamespace(sleep=sleep))


def test_jobs_spread_over_the_cards_before_they_share_one(tmp_path):
    with ExitStack() as jobs:
        cards = [jobs.enter_context(claim_card(["a", "b"], 2, tmp_path)) for _ in range(4)]
        assert cards == [0, 1, 0, 1]
        with pytest.raises(WaitingError):
            jobs.enter_context(claim_card(["a", "b"], 2, tmp_path))
    with claim_card(["a", "b"], 2, tmp_path) as card:
        assert card == 0


def test_a_card_is_the_same_under_another_number(tmp_path):
    with claim_card(["b"], 1, tmp_path), claim_card(["b", "a"], 1, tmp_path) as card:
        assert card == 1


def test_a_killed_job_frees_its_card(tmp_path):
    hold = "import sys, filelock\nwith filelock.FileLock(sys.argv[1]): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, tmp_path / "a.0"], **pipes) as job:
        job.stdout.readline()
        with claim_card(["a", "b"], 1, tmp_path) as card:
            assert card == 1
        job.kill()
    with claim_card(["a", "b"], 1, tmp_path) as card:
        assert card == 0


def test_a_job_computes_on_the_card_that_it_claimed(tmp_path, monkeypatch):
    chosen = []
    pretended = {
        "is_available": lambda: True,
        "current_device": lambda: 0,
        "device_count": lambda: 2,
        "get_device_properties": lambda card: SimpleNamespace(uuid=f"card{card}"),
        "set_device": chosen.append,
    }
    for name, function in pretended.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    hardware = Hardware(device="cuda", runs_per_gpu=1, inference_batch_size=1)
    with claim_device(hardware) as first, claim_device(hardware) as second:
        assert (first, second, chosen) == ("cuda:0", "cuda:1", [0, 1])
