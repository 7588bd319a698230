"""Jobs that run at once get different cards, and a card that cannot work says why."""

import re
import subprocess
import sys
from contextlib import ExitStack
from itertools import accumulate, chain, repeat
from types import SimpleNamespace

import pytest
import torch

from ckbc import devices
from ckbc.config.settings import Hardware
from ckbc.devices import choose_device, claim_card, claim_device
from ckbc.errors import CkbcError
from faults import with_driver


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
        "get_arch_list": lambda: ["sm_90"],
        "get_device_capability": lambda: (9, 0),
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


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Pretend a driver, a build of PyTorch, and a card that it starts."""

    def pretend(driver=None, cuda="13.0", capability=None, listed="9.0", newest="compute_120"):
        answer = driver and f'$(case "$1" in *compute_cap) echo {listed};; *) echo {driver};; esac)'
        monkeypatch.setenv("PATH", str(with_driver(tmp_path, answer)))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        for name, value in {
            "is_available": bool(capability),
            "current_device": 0,
            "get_arch_list": ["sm_75", "sm_90", newest],
            "get_device_capability": capability,
            "get_device_name": "Tesla",
        }.items():
            monkeypatch.setattr(torch.cuda, name, lambda value=value: value)

    return pretend


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"driver": "550.54.15"}, "driver 580 or later, and this machine has 550.54.15.*cu126"),
        ({"driver": "580.1", "cuda": None}, "built without CUDA"),
        ({"driver": "580.1", "capability": (7, 0)}, r"as old as this Tesla \(sm_70\).*cu126"),
        ({"driver": "550.1", "cuda": "12.6"}, "cannot start CUDA"),
        ({"driver": "570.1", "listed": "12.0"}, r"has 570.1. Update the driver\.(?!.*cu126)"),
        ({"driver": "470.1"}, r"has 470.1. Update the driver\.(?!.*cu126)"),
        ({"driver": "580.1", "capability": (12, 0), "newest": "sm_90a"}, "as new as this"),
    ],
)
def test_a_card_that_cannot_be_used_is_never_passed_over_in_silence(machine, caplog, facts, words):
    machine(**facts)
    with pytest.raises(CkbcError, match=words):
        choose_device("cuda")
    assert choose_device("cpu") == "cpu"
    assert not caplog.text
    assert choose_device("auto") == "cpu"
    assert re.search(words, caplog.text)


def test_without_a_card_only_cuda_has_something_to_say(machine, caplog):
    machine()
    assert choose_device("auto") == "cpu"
    assert not caplog.text
    assert choose_device("cuda") == "cpu"
    assert "This runs on the CPU" in caplog.text
    with pytest.raises(CkbcError, match="finds no GPU"):
        choose_device("cuda", insist=True)


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (13, 0)])
def test_a_card_that_is_new_enough_is_taken(machine, capability):
    machine("580.1", capability=capability)
    assert choose_device("cuda") == "cuda:0"


def test_a_passing_load_does_not_set_the_cpus_rate(monkeypatch):
    def rate(slow_readings):
        ticks = accumulate(chain([0.003] * slow_readings, repeat(0.001)))
        monkeypatch.setattr(devices, "time", SimpleNamespace(perf_counter=ticks.__next__))
        return devices.cpu_product_rate()

    idle = rate(0)
    assert rate(70) == pytest.approx(idle, rel=0.05)
    assert rate(1000) == pytest.approx(idle / 3, rel=0.05)
