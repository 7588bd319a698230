"""The course of a training in steps: its length, evaluations and learning rate."""

import math
from dataclasses import dataclass

from ckbc.config.settings import TrainingSettings


@dataclass(frozen=True)
class Schedule:
    settings: TrainingSettings
    example_count: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.example_count / self.settings.batch_size)

    @property
    def last_step(self) -> int | None:
        """Return the last step, or None if only early stopping ends the training."""
        epochs, most = self.settings.epochs, self.settings.max_steps
        if not epochs:
            return most if epochs is None else 0
        enough_epochs = math.ceil(self.settings.min_steps / self.steps_per_epoch)
        steps = max(epochs, enough_epochs) * self.steps_per_epoch
        return min(steps, most or steps)

    @property
    def evaluation_interval(self) -> int:
        every = self.settings.evaluate_every
        return self.steps_per_epoch if every == "epoch" else every

    def evaluates_at(self, step: int) -> bool:
        return step == self.last_step or (step > 0 and step % self.evaluation_interval == 0)

    def earliest_stop(self, best_step: int) -> int:
        """Return the step at which early stopping ends training, unless dev loss falls again."""
        best_step = best_step or self.evaluation_interval
        return best_step + self.settings.patience * self.evaluation_interval

    def learning_rate(self, steps_done: int) -> float:
        rate, warmup = self.settings.learning_rate, self.settings.warmup_steps
        if steps_done < warmup:
            return rate * (steps_done + 1) / warmup
        if self.settings.decay == "linear" and self.last_step:
            return rate * (self.last_step - steps_done) / (self.last_step - warmup)
        return rate
