"""The training loop. It knows neither the model's family nor where the cases come from."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from types import FrameType
from typing import Any, Protocol, Self

import torch

from ckbc.config.settings import TrainingSettings
from ckbc.errors import CkbcError
from ckbc.files import digest
from ckbc.kb.sampling import shuffled
from ckbc.progress import Progress
from ckbc.resuming import WorkDir
from ckbc.schedule import Schedule
from ckbc.training.checkpoints import Checkpoints
from ckbc.training.optimiser import Optimiser

log = logging.getLogger(__name__)

MAX_SECONDS_BETWEEN_CHECKPOINTS = 600.0
# Evaluations save a checkpoint too, unless that would take more than this share of the time.
MAX_SHARE_OF_TIME_SAVING = 0.05


@lru_cache(maxsize=1)
def epoch_order(example_count: int, seed: int, epoch: int) -> list[int]:
    return shuffled(example_count, f"{seed} epoch {epoch}")


class Objective(Protocol):
    module: torch.nn.Module
    example_count: int

    def losses(self, rows: Sequence[int], epoch: int) -> Iterator[torch.Tensor]:
        """Yield the batch's loss in parts that add up to it, each computed when it is asked for."""

    def dev_loss(self) -> float: ...


@dataclass(frozen=True)
class TrainingSummary:
    steps: int
    best_step: int
    seconds: float
    precision: str
    dev_losses: list[tuple[int, float]]
    train_losses: list[tuple[int, float]]


class Trainer:
    """Trains until the schedule, the patience or `time_limit` (in seconds) runs out.

    Data order, cases and dropout follow from the seed and the step alone, so a resumed training
    ends with the same weights as an uninterrupted one.
    """

    def __init__(
        self,
        objective: Objective,
        settings: TrainingSettings,
        seed: int,
        workdir: WorkDir,
        time_limit: float = math.inf,
        before_step: Callable[[int], None] | None = None,
    ) -> None:
        self._objective, self._seed, self._time_limit = objective, seed, time_limit
        self._before_step = before_step
        objective.module.eval()  # So that the first step switches all of its parts to training.
        self._schedule = Schedule(settings, objective.example_count)
        self._optimiser = Optimiser(objective.module, settings)
        self._checkpoints = Checkpoints(workdir, self._optimiser)
        self._interruption = Interruption()
        self.state = self._checkpoints.resume()
        self._recent_losses: list[torch.Tensor] = []
        self._saved_at = time.monotonic()
        self._started_at = self._saved_at - self.state.seconds
        self._seconds_to_save = 0.0

    def run(self) -> TrainingSummary:
        """Train, and leave the module in evaluation mode with its best weights."""
        state, first_step = self.state, self.state.step
        progress = Progress("Training step", 0, state.step)
        with self._interruption:
            try:
                while not self._finished():
                    if self._evaluation_due():
                        self._evaluate()
                        self._save_after(self._seconds_to_save / MAX_SHARE_OF_TIME_SAVING)
                    else:
                        self.step()
                        self._report(progress)
                        self._save_after(MAX_SECONDS_BETWEEN_CHECKPOINTS)
                if state.step > first_step:
                    # So that a fault in what follows, such as scoring, costs no training.
                    with self._interruption.deferred():
                        self._save()
            except KeyboardInterrupt:
                self._save()
                log.warning(f"Interrupted at step {state.step:,}. Run again to resume from there.")
                raise
        self._optimiser.adamw.zero_grad()
        self._checkpoints.load_best(state.best_step)
        self._objective.module.eval()
        return TrainingSummary(
            state.step,
            state.best_step,
            self._seconds(),
            self._optimiser.precision,
            state.dev_losses,
            state.train_losses,
        )

    def step(self) -> None:
        """Update the weights once. On a GPU nothing in here waits for a result."""
        epoch, batch = divmod(self.state.step, self._schedule.steps_per_epoch)
        size = self._schedule.settings.batch_size
        order = epoch_order(self._objective.example_count, self._seed, epoch)
        rows = order[batch * size : (batch + 1) * size]
        if self._before_step:
            self._before_step(self.state.step)
        if not self._objective.module.training:
            self._objective.module.train()
        loss = self._optimiser.backward(
            self._objective.losses(rows, epoch), int(digest(self._seed, self.state.step), 16)
        )
        with self._interruption.deferred():
            self._optimiser.update(self._schedule.learning_rate(self.state.step))
            self._recent_losses.append(loss)
            self.state.step += 1

    def _seconds(self) -> float:
        return time.monotonic() - self._started_at

    def _out_of_time(self) -> bool:
        return self.state.step > 0 and self._seconds() >= self._time_limit

    def _evaluation_due(self) -> bool:
        scheduled = self._schedule.evaluates_at(self.state.step)
        return not self.state.evaluated and (scheduled or self._out_of_time())

    def _finished(self) -> bool:
        return self.state.evaluated and (
            self.state.step == self._schedule.last_step
            or self.state.evaluations_since_best >= self._schedule.settings.patience
            or self._out_of_time()
        )

    def _evaluate(self) -> None:
        state = self.state
        self._objective.module.eval()
        loss = self._finite(self._objective.dev_loss())
        with self._interruption.deferred():
            self._read_losses()
            if state.loss_count:
                state.train_losses.append((state.step, state.loss_sum / state.loss_count))
            state.loss_sum, state.loss_count = 0.0, 0
            state.dev_losses.append((state.step, loss))
            if best := state.best_step == state.step:
                self._checkpoints.save_best(state.step)
        log.info(
            f"Dev loss at step {state.step:,}: {loss:.4f}{', the best so far' if best else ''}"
        )

    def _report(self, progress: Progress) -> None:
        progress.count(1)
        if not progress.due:
            return
        with self._interruption.deferred():
            loss = fmean(self._read_losses())
        last_step = self._schedule.last_step
        progress.total = last_step or self._schedule.earliest_stop(self.state.best_step)
        allowed = max(0.0, self._time_limit - self._seconds())
        progress.report(f", loss {loss:.3f}", "up to" if last_step else "at least", allowed)

    def _read_losses(self) -> list[float]:
        """Fetch the latest steps' losses from the device, and add them to the state."""
        losses = [self._finite(loss.item()) for loss in self._recent_losses]
        self._recent_losses.clear()
        for loss in losses:  # One by one, so that a resumed training has the very same sum.
            self.state.loss_sum += loss
        self.state.loss_count += len(losses)
        return losses

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise CkbcError(
                f"The training diverged: the loss is {loss} by step {self.state.step:,}. "
                "Lower `training.learning_rate`, or set `training.precision` to float32."
            )
        return loss

    def _save_after(self, seconds: float) -> None:
        if time.monotonic() - self._saved_at >= seconds and not self._finished():
            with self._interruption.deferred():
                self._save()

    def _save(self) -> None:
        self._read_losses()  # Diverged weights must not replace a sound checkpoint.
        start = time.monotonic()
        self.state.seconds = self._seconds()
        self._checkpoints.save(self.state)
        self._saved_at = time.monotonic()
        self._seconds_to_save = self._saved_at - start


class Interruption:
    """Inside this context, Ctrl-C or a scheduler's SIGTERM raises KeyboardInterrupt, once."""

    def __init__(self) -> None:
        self._received = False
        self._deferring = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Delay an interruption until the block ends: midway, the state is inconsistent."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        if self._received:
            raise KeyboardInterrupt

    def _receive(self, number: int, frame: FrameType | None) -> None:
        # Slurm and Snakemake both pass the signal on; the second must not cut the saving short.
        first, self._received = not self._received, True
        if first and not self._deferring:
            raise KeyboardInterrupt
