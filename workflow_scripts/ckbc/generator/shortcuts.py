"""Ways to leave out work that cannot change a result. None needs to know a model's code."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from ckbc.generator.batches import flat_positions

# Below this share of padding, moving the real tokens costs more than the padding does.
_PADDING_WORTH_SKIPPING = 0.08


def streamline(model: Any) -> None:
    """Swap in cheaper forms of the same functions."""
    head = model.get_output_embeddings()
    for module in list(model.modules()):
        # A tied embedding gets a dense gradient from the output layer anyway. Each lookup then
        # adds its few rows to that, where it would fill and add a whole matrix of zeros.
        if isinstance(module, nn.Embedding) and module.weight is head.weight:
            module.sparse = model.device.type == "cpu"
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(module, name, nn.GELU(approximate="tanh"))


@contextmanager
def logits_only_at(model: Any, positions: torch.Tensor) -> Iterator[None]:
    """Make the model's logits one row for each of these positions in the flattened batch."""

    def select(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        return inputs[0].flatten(0, 1).index_select(0, positions)[None]

    with model.get_output_embeddings().register_forward_pre_hook(select):
        yield


@contextmanager
def skipping_padding(model: Any, *masks: torch.Tensor) -> Iterator[None]:
    """On a CPU, apply linear layers to real tokens only; padding gets zeros, which nothing reads.

    A layer's input is matched to a mask by its shape, so masks of one shape count together.
    """
    real: dict[tuple[int, ...], torch.Tensor] = {}
    for mask in masks:
        real[mask.shape] = real.get(mask.shape, mask) | mask
    positions = {
        shape: flat_positions(mask)
        for shape, mask in real.items()
        if mask.float().mean() < 1 - _PADDING_WORTH_SKIPPING
    }
    shape: tuple[int, ...] | None = None

    def gather(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor | None:
        nonlocal shape
        shape = inputs[0].shape[:-1]
        if shape not in positions:
            return None
        return inputs[0].flatten(0, 1).index_select(0, positions[shape])

    def scatter(_: nn.Module, __: Any, output: torch.Tensor) -> torch.Tensor | None:
        if shape not in positions:
            return None
        whole = output.new_zeros(shape[0] * shape[1], output.shape[-1])
        return whole.index_copy_(0, positions[shape], output).view(*shape, -1)

    with ExitStack() as hooks:
        if positions and model.device.type == "cpu":
            head = model.get_output_embeddings()
            for layer in model.modules():
                if isinstance(layer, nn.Linear | Conv1D) and layer is not head:
                    hooks.enter_context(layer.register_forward_pre_hook(gather))
                    hooks.enter_context(layer.register_forward_hook(scatter))
        yield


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
