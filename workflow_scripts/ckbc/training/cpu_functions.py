"""Cheaper forms of three of PyTorch's functions, for training on a CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class CpuFunctions(TorchFunctionMode):
    """Inside this context, dropout, attention and embedding lookups take their cheaper forms."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._bits = np.random.SFC64(seed)
        self._cheaper: dict[Callable[..., Any], Callable[..., Any]] = {
            functional.dropout: self._dropout,
            functional.scaled_dot_product_attention: self._attention,
            functional.embedding: _lookup,
        }

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return self._cheaper.get(func, func)(*args, **(kwargs or {}))

    def _dropout(
        self, values: torch.Tensor, p: float, training: bool = True, inplace: bool = False
    ) -> torch.Tensor:
        """Drop by 16 random bits an element, where PyTorch draws its masks one number at a time.

        The probability is rounded to a multiple of 1/65,536, and the mean stays exact.
        """
        dropped = round(p * 2**16)
        if not training or not 0 < dropped < 2**16 or values.device.type != "cpu":
            return functional.dropout(values, p, training, inplace)
        count = values.numel()
        draws = self._bits.random_raw((count + 3) // 4).view(np.uint16)[:count]
        keep = torch.from_numpy(draws >= dropped).view(values.shape)
        return _Masked.apply(values, keep.view(torch.uint8), 2**16 / (2**16 - dropped))

    def _attention(self, *inputs: Any, **options: Any) -> torch.Tensor:
        """Attend with our dropout. PyTorch has no fused kernel for that, and would use float32."""
        mask, scale = options.get("attn_mask"), options.get("scale")
        is_plain = not (options.get("is_causal") or options.get("enable_gqa"))
        is_additive = mask is not None and mask.is_floating_point()
        if not (options.get("dropout_p") and scale and is_plain and is_additive):
            return functional.scaled_dot_product_attention(*inputs, **options)
        queries, keys, values = inputs
        scores = ((queries * scale) @ keys.mT).add_(mask)
        return self._dropout(scores.softmax(-1), options["dropout_p"]) @ values


class _Masked(torch.autograd.Function):
    """Keeps its mask for the backward pass as bytes, a quarter of the size of floats."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, keep: torch.Tensor, scale: float) -> Any:
        context.keep, context.scale = keep, scale
        return keep.to(values.dtype).mul_(scale).mul_(values)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        return context.keep.to(gradient.dtype).mul_(context.scale).mul_(gradient), None, None


def _lookup(
    ids: torch.Tensor, weight: torch.Tensor, padding_idx: int | None = None, **options: Any
) -> torch.Tensor:
    """Look up rows whose gradients are added in place. Autograd would copy the whole matrix."""
    is_trained = torch.is_grad_enabled() and weight.is_leaf and weight.requires_grad
    if not is_trained or options.get("scale_grad_by_freq") or options.get("max_norm"):
        return functional.embedding(ids, weight, padding_idx, **options)

    def add(gradient: torch.Tensor) -> None:
        if weight.grad is None:
            weight.grad = torch.zeros_like(weight)
        counts = ids != (-1 if padding_idx is None else padding_idx)
        weight.grad.index_add_(0, ids[counts], gradient[counts])

    rows = functional.embedding(ids, weight.detach()).requires_grad_()
    rows.register_hook(add)
    # A model may change the result in place, which a leaf forbids.
    return rows.clone()
