"""What a killed training needs to resume: weights, optimiser state, progress, the best weights."""

import json
import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from ckbc.files import atomic, remove
from ckbc.resuming import WorkDir
from ckbc.training.optimiser import Optimiser

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass
class TrainingState:
    step: int = 0
    seconds: float = 0.0
    dev_losses: list[tuple[int, float]] = field(default_factory=list)
    """(step, mean loss per token) of each evaluation."""
    train_losses: list[tuple[int, float]] = field(default_factory=list)
    """(step, mean of the batches' losses since the one before) of each evaluation."""
    loss_sum: float = 0.0
    loss_count: int = 0
    """The sum and the number of the batches' losses since the last evaluation."""

    @property
    def best_step(self) -> int:
        return min(self.dev_losses, key=lambda point: point[1], default=(0, 0.0))[0]

    @property
    def evaluated(self) -> bool:
        return bool(self.dev_losses) and self.dev_losses[-1][0] == self.step

    @property
    def evaluations_since_best(self) -> int:
        best_step = self.best_step
        return sum(step > best_step for step, _ in self.dev_losses)


class Checkpoints:
    def __init__(self, workdir: WorkDir, optimiser: Optimiser) -> None:
        self._folder, self._optimiser = workdir.checkpoints, optimiser
        self._fingerprint = f"{FORMAT_VERSION} {workdir.fingerprint}"
        self._latest = self._folder / "latest.safetensors"
        self._best_of_latest = 0

    def resume(self) -> TrainingState:
        """Load the latest checkpoint. One that cannot be trusted is reported and discarded."""
        if self._latest.exists():
            try:
                return self._load()
            except (SafetensorError, OSError, ValueError, KeyError) as error:
                log.warning(f"Cannot resume from {self._folder}: {error}. Training starts anew.")
        remove(self._folder)
        return TrainingState()

    def save(self, state: TrainingState) -> None:
        tensors = dict(self._optimiser.parameters)
        for name, weight in self._optimiser.parameters.items():
            for part, tensor in self._optimiser.adamw.state.get(weight, {}).items():
                tensors[f"{name}/{part}"] = tensor
        self._write(self._latest, tensors, state=json.dumps(asdict(state)))
        self._best_of_latest = state.best_step
        self._prune(state.best_step)

    def save_best(self, step: int) -> None:
        self._write(self._best(step), self._optimiser.parameters)
        self._prune(step)

    def load_best(self, step: int) -> None:
        self._load_weights(self._best(step))

    def _best(self, step: int) -> Path:
        return self._folder / f"best-{step}.safetensors"

    def _prune(self, best_step: int) -> None:
        # A run resumed from the latest checkpoint needs the weights that were best back then.
        needed = {self._best(best_step), self._best(self._best_of_latest)}
        for path in set(self._folder.glob("best-*")) - needed:
            path.unlink()

    def _write(self, path: Path, tensors: dict, **metadata: str) -> None:
        with atomic(path, SafetensorError) as partial:
            plain = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
            save_file(plain, partial, {"fingerprint": self._fingerprint, **metadata})

    def _load(self) -> TrainingState:
        with self._open(self._latest) as file:
            saved = json.loads(file.metadata()["state"])
            for curve in ("dev_losses", "train_losses"):
                saved[curve] = list(map(tuple, saved.get(curve, ())))
            state = TrainingState(**saved)
            if state.best_step:
                self._open(self._best(state.best_step))
            self._load_weights(self._latest)
            for key in file.keys():  # noqa: SIM118
                name, _, part = key.partition("/")
                if part:
                    weight = self._optimiser.parameters[name]
                    tensor = file.get_tensor(key).to(weight.device, copy=True)
                    self._optimiser.adamw.state[weight][part] = tensor
        self._best_of_latest = state.best_step
        log.info(f"Resuming from step {state.step:,}")
        return state

    def _open(self, path: Path) -> safe_open:
        try:
            file = safe_open(path, "pt")
        except SafetensorError as error:
            raise ValueError(f"{path.name} is cut off or damaged ({error})") from error
        if (file.metadata() or {}).get("fingerprint") != self._fingerprint:
            raise ValueError(f"{path.name} is from other settings, data or code")
        return file

    @torch.no_grad()
    def _load_weights(self, path: Path) -> None:
        for name, weight in self._optimiser.parameters.items():
            # What was read of an open file counts as the job's memory: a whole second model.
            with safe_open(path, "pt") as file:
                weight.copy_(file.get_tensor(name))
