"""One step of AdamW with gradient clipping, and with dropout that is cheap on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from ckbc.config.settings import TrainingSettings
from ckbc.devices import own_random_state, resolved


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
        with own_random_state(str(self.device)):
            return self._backward(losses, seed)

    def _backward(self, losses: Iterator[torch.Tensor], seed: int) -> torch.Tensor:
        self.adamw.zero_grad()
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        dropout = CheapDropout(seed) if self.device.type == "cpu" else nullcontext()
        total = torch.zeros((), device=self.device)
        while True:
            with (
                torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16"),
                dropout,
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


class CheapDropout(TorchFunctionMode):
    """Dropout on 16 random bits an element. On a CPU, torch draws its masks one number at a time.

    The probability is rounded to a multiple of 1/65,536, and the mean stays exact.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._bits = np.random.SFC64(seed)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is nn.functional.dropout:
            func = self._dropout
        return func(*args, **(kwargs or {}))

    def _dropout(
        self, values: torch.Tensor, p: float, training: bool, inplace: bool
    ) -> torch.Tensor:
        dropped = round(p * 2**16)
        if not training or not 0 < dropped < 2**16 or values.device.type != "cpu":
            return nn.functional.dropout(values, p, training, inplace)
        count = values.numel()
        draws = self._bits.random_raw((count + 3) // 4).view(np.uint16)[:count]
        keep = torch.from_numpy(draws >= dropped).view(values.shape)
        return _Masked.apply(values, keep.view(torch.uint8), 2**16 / (2**16 - dropped))


class _Masked(torch.autograd.Function):
    """Keeps its mask for the backward pass as bytes, a quarter of the size of floats."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, keep: torch.Tensor, scale: float) -> Any:
        context.keep, context.scale = keep, scale
        return keep.to(values.dtype).mul_(scale).mul_(values)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        return context.keep.to(gradient.dtype).mul_(context.scale).mul_(gradient), None, None
