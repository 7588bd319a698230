"""A training that is interrupted, or whose checkpoints or disk fail it."""

import logging
import resource
import signal
from contextlib import contextmanager

import pytest
import torch

import tiny
from ckbc.errors import CkbcError
from ckbc.resuming import WorkDir
from ckbc.training import loop as training
from ckbc.training.loop import Trainer

STEPS = 12


class KilledError(Exception):
    """Stands for SIGKILL: the trainer does nothing more after it."""


class Regression:
    """An objective with dropout, whose dev loss is best half-way."""

    example_count = 12

    def __init__(self, before_step):
        torch.manual_seed(0)
        self.module = torch.nn.Sequential(
            torch.nn.Linear(8, 64), torch.nn.Dropout(0.3), torch.nn.Linear(64, 1)
        )
        self.inputs, self.before_step, self.step = torch.randn(12, 8), before_step, lambda: 0

    def losses(self, rows, epoch):
        self.before_step(self)
        yield (self.module(self.inputs[rows]) - 1).square().mean()

    def dev_loss(self):
        return abs(self.step() - 6) + self.module(self.inputs).square().mean().item() / 100


def train(folder, fingerprint="fingerprint", at=None, fault=None):
    """The best weights and the losses. `fault` strikes during step `at`."""
    objective = Regression(lambda objective: objective.step() == at and fault(objective))
    changes = {"batch_size": 4, "epochs": 4, "learning_rate": 0.01, "warmup_steps": 4}
    trainer = Trainer(
        objective, tiny.settings(training=changes).training, 1, WorkDir(folder, fingerprint)
    )
    objective.step = lambda: trainer.state.step
    summary = trainer.run()
    assert (summary.steps, summary.best_step) == (STEPS, 6)
    weights = [weight.tolist() for weight in objective.module.parameters()]
    return weights, (summary.dev_losses, summary.train_losses)


def kill(_):
    raise KilledError


@pytest.fixture(autouse=True)
def save_at_every_evaluation(monkeypatch, caplog):
    monkeypatch.setattr(training, "MAX_SHARE_OF_TIME_SAVING", float("inf"))
    caplog.set_level(logging.INFO, "ckbc")


@pytest.fixture
def unbroken(tmp_path):
    return train(tmp_path / "unbroken")


@pytest.fixture
def folder(tmp_path):
    """The checkpoints of a training that was killed after step 7."""
    with pytest.raises(KilledError):
        train(tmp_path / "killed", at=7, fault=kill)
    return tmp_path / "killed"


@pytest.mark.parametrize("step", range(STEPS))
def test_killed_at_any_step_it_ends_as_an_unbroken_training(tmp_path, unbroken, caplog, step):
    with pytest.raises(KilledError):
        train(tmp_path / "killed", at=step, fault=kill)
    assert train(tmp_path / "killed") == unbroken
    assert (f"Resuming from step {step - step % 3}" in caplog.text) == (step >= 3)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("step", [0, 4, 11])
def test_a_signal_saves_the_very_step(tmp_path, unbroken, caplog, number, step):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "stopped", at=step, fault=lambda _: signal.raise_signal(number))
    assert train(tmp_path / "stopped") == unbroken
    assert f"Resuming from step {step}\n" in caplog.text


def test_signals_during_an_update_let_it_finish(tmp_path, unbroken, caplog, monkeypatch):
    update = training.Optimiser.update

    def signalled(self, rate):
        signal.raise_signal(signal.SIGTERM)
        update(self, rate)
        signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training.Optimiser, "update", signalled)
        train(tmp_path / "stopped")
    assert train(tmp_path / "stopped") == unbroken
    assert "Resuming from step 1\n" in caplog.text


@pytest.mark.parametrize("name", ["latest.safetensors", "best-6.safetensors"])
@pytest.mark.parametrize("end", [0, 100, -1])
def test_a_cut_off_checkpoint_is_named_and_not_used(folder, unbroken, caplog, name, end):
    (folder / "checkpoints" / name).write_bytes((folder / "checkpoints" / name).read_bytes()[:end])
    assert train(folder) == unbroken
    assert f"{name} is cut off or damaged" in caplog.text
    assert "Resuming" not in caplog.text


def test_a_checkpoint_from_other_settings_is_named_and_not_used(folder, unbroken, caplog):
    assert train(folder, fingerprint="other") == unbroken
    assert "is from other settings, data or code" in caplog.text
    assert "Resuming" not in caplog.text


@contextmanager
def full_disk():
    """The kernel refuses to grow a file beyond a kilobyte, part-way through a write."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_is_named_and_spares_the_last_checkpoint(folder, unbroken, caplog):
    before = {path: path.read_bytes() for path in folder.glob("*/*")}
    with pytest.raises(CkbcError, match=r"Cannot write .*latest.*disk has room"), full_disk():
        train(folder)
    assert {path: path.read_bytes() for path in folder.glob("*/*")} == before
    assert train(folder) == unbroken


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_diverged_loss_is_named_and_spares_the_last_checkpoint(folder, unbroken, interrupted):
    def diverge(objective):
        objective.inputs.fill_(float("nan"))
        if interrupted:
            objective.before_step = lambda _: signal.raise_signal(signal.SIGTERM)

    with pytest.raises(CkbcError, match="diverged: the loss is nan"):
        train(folder, at=7, fault=diverge)
    assert train(folder) == unbroken
