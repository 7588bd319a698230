"""Linear layers in 8-bit integers, for inference on an x86 CPU.

Each row of the weights, and each token's input, is scaled to integers on its own, so a token's
result does not depend on its batch. A few of a language model's channels are far larger than the
rest, and would take up the whole range. So both sides are first multiplied by the same orthogonal
matrix, which spreads each channel over the others and leaves their product as it was.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ckbc.models.local.int8_cache import WeightCache, Weights

# Raise it with any change to how weights are rounded or cached.
_VERSION = 2
_BLOCK = 32
# A narrower layer spends more on rounding its input than it saves.
_LEAST_WIDTH = 512
# So many stay in the CPU's cache from the rotation to the rounding.
_VALUES_AT_ONCE = 2**16
_UNSCALED = (1.0, 0)  # A scale and a zero point.
_ONE_BY_ONE = ([1, 1], [0, 0], [1, 1], 1)  # Stride, padding, dilation and groups.
onednn = torch.ops.onednn

Rounding = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


@cache
def _largest() -> int:
    """Return the largest magnitude. Without VNNI, 16 bits must hold two products: 2 * 180 * 90."""
    has = torch.cpu.get_capabilities().get
    return 127 if has("avx512_vnni") or has("avx_vnni") else 90


def _by_convolution() -> bool:
    """Return whether to multiply by a 1 by 1 convolution, four times as fast for a few rows.

    With AVX2 alone, oneDNN's product lays its weights out anew at each call. A convolution doesn't.
    """
    has = torch.cpu.get_capabilities().get
    return not (has("avx512_f") or has("avx_vnni"))


@cache
def _hadamard(size: int) -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / size**0.5


def _rounded(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the rotated rows as integers plus `_largest()`, (rows, width), and their scales."""
    rows = values.reshape(-1, values.shape[-1])
    integers, scales = torch.empty(rows.shape, dtype=torch.uint8), torch.empty(len(rows), 1)
    blocks = math.gcd(rows.shape[1] // _BLOCK, 64)
    count = max(1, torch.get_num_threads() * _VALUES_AT_ONCE // rows.shape[1])
    for start in range(0, len(rows), count):
        chunk = slice(start, start + count)
        # Within blocks and then across them: two small products in place of a large one.
        within = rows[chunk].float().reshape(-1, blocks, _BLOCK) @ _hadamard(_BLOCK)
        rotated = (_hadamard(blocks).expand(len(within), -1, -1) @ within).view(-1, rows.shape[1])
        scales[chunk] = rotated.abs().amax(1, keepdim=True).clamp_(min=1e-12) / _largest()
        # The conversion cuts off, so the half makes it round. By way of int16 it is vectorised.
        integers[chunk] = rotated.mul_(1 / scales[chunk]).add_(_largest() + 0.5).to(torch.int16)
    return integers, scales


def _packed(integers: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    if not _by_convolution():
        return onednn.qlinear_prepack(integers, None)
    kernel, typical = integers[..., None, None], [1, integers.shape[1], 64, 1]
    return onednn.qconv_prepack(kernel, scales, *_UNSCALED, *_ONE_BY_ONE, typical)


def _weights_of(layer: nn.Linear) -> Weights:
    shifted, scales = _rounded(layer.weight.detach())
    integers = shifted.sub_(_largest()).view(torch.int8)
    return Weights(_packed(integers, scales.flatten()), scales.flatten())


class Int8Linear(nn.Linear):
    """A linear layer whose weights are rounded once, unless they are given so."""

    def __init__(
        self, layer: nn.Linear, rounded: Rounding = _rounded, weights: Weights | None = None
    ) -> None:
        super().__init__(layer.in_features, layer.out_features, bias=False, device="meta")
        self._rounded, self._convolves = rounded, _by_convolution()
        packed, self._scales = weights or _weights_of(layer)
        self._zeros = torch.zeros(self.out_features, dtype=torch.long)
        self.weight, self.bias = nn.Parameter(packed, requires_grad=False), layer.bias
        # oneDNN could take the inputs' shift off by itself, but would sum the weights at each call.
        sums = self._product(torch.ones(1, self.in_features, dtype=torch.uint8), None)
        self._unshift = -_largest() * sums[0]

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        integers, scales = self._rounded(input)
        output = self.product(integers).mul_(scales)
        if self.bias is not None:
            output += self.bias
        return output.view(*input.shape[:-1], self.out_features)

    def product(self, integers: torch.Tensor) -> torch.Tensor:
        """Return the product of rounded inputs and the weights, in float32."""
        if not len(integers):
            return torch.empty(0, self.out_features)
        return self._product(integers, self._unshift)

    def _product(self, integers: torch.Tensor, added: torch.Tensor | None) -> torch.Tensor:
        weights = (*_UNSCALED, self.weight, self._scales, self._zeros, added)
        output: tuple[Any, ...] = (*_UNSCALED, torch.float32, "none", [], "")
        if not self._convolves:
            return onednn.qlinear_pointwise(integers, *weights, *output)
        image = integers[None, :, None].permute(0, 3, 1, 2)  # (1, width, rows, 1), with no copy
        image = onednn.qconv_pointwise(image, *weights, *_ONE_BY_ONE, *output)
        return image.permute(0, 2, 3, 1).reshape(len(integers), -1)


def quantise(model: Any, cache_folder: Path | None = None) -> None:
    """Put the wide linear layers in int8, and all else in float32.

    Rounding and packing take most of a large model's loading time. A `cache_folder` keeps their
    result, and must be for these very weights alone.
    """
    # Queries, keys and values come from one input, and so do a gate and what it lets through.
    rounded = lru_cache(maxsize=1)(_rounded)
    kind = f"v{_VERSION}.{_largest()}"
    cached = WeightCache(cache_folder, kind, _packed) if cache_folder else None
    for name in [name for name, _ in model.named_modules()]:
        layer = model.get_submodule(name)
        plain = type(layer) is nn.Linear
        if plain and layer.in_features >= _LEAST_WIDTH and layer.in_features % _BLOCK == 0:
            make = partial(_weights_of, layer)
            weights = cached.get(name, layer.weight.shape, make) if cached else make()
            model.set_submodule(name, Int8Linear(layer, rounded, weights))
    model.float()
