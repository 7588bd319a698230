"""One step of AdamW with gradient clipping."""

from collections.abc import Iterator
from contextlib import nullcontext

import torch

from ckbc.config.settings import TrainingSettings
from ckbc.devices import own_random_state, resolved
from ckbc.training.cpu_functions import CpuFunctions


class Optimiser:
    def __init__(self, module: torch.nn.Module, settings: TrainingSettings) -> None:
        self.parameters = {
            name: weight for name, weight in module.named_parameters() if weight.requires_grad
        }
        self.adamw = torch.optim.AdamW(
            self.parameters.values(), weight_decay=settings.weight_decay, fused=True
        )
        self.device = next(iter(self.parameters.values())).device
        self.precision = resolved(settings.precision, str(self.device))
        self._max_norm = settings.max_gradient_norm

    def backward(self, losses: Iterator[torch.Tensor], seed: int) -> torch.Tensor:
        """Compute the gradients. With a seed for each step, there is no random state to save."""
        # An outer autocast context keeps the weights' bfloat16 copies from one pass to the next.
        with own_random_state(str(self.device)), torch.autocast(self.device.type, enabled=False):
            return self._backward(losses, seed)

    def _backward(self, losses: Iterator[torch.Tensor], seed: int) -> torch.Tensor:
        self.adamw.zero_grad()
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        functions = CpuFunctions(seed) if self.device.type == "cpu" else nullcontext()
        total = torch.zeros((), device=self.device)
        while True:
            with (
                torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16"),
                functions,
            ):
                loss = next(losses, None)
            if loss is None:
                return total
            loss.backward()
            total += loss.detach()

    def update(self, learning_rate: float) -> None:
        gradients = [weight.grad for weight in self.parameters.values() if weight.grad is not None]
        if self.device.type == "cpu":
            # BLAS sums the squares on all threads, several times faster than `vector_norm`.
            flat = (gradient.reshape(-1) for gradient in gradients)
            norm = torch.stack([values @ values for values in flat]).sum().sqrt()
        else:
            norm = torch.nn.utils.get_total_norm(gradients)
        # The fused kernel divides the gradients by `grad_scale`, as it does for torch's
        # GradScaler, so clipping needs no pass of its own.
        scale = ((norm + 1e-6) / self._max_norm).clamp(min=1.0)
        self.adamw.grad_scale = scale  # type: ignore[attr-defined]
        self.adamw.param_groups[0]["lr"] = learning_rate
        self.adamw.step()
