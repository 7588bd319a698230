"""Linear layers in 8-bit integers, for inference on a CPU.

Each row of the weights, and each token's input, is scaled to integers on its own, so a token's
result does not depend on its batch. A few of a language model's channels are far larger than the
rest, and would take up the whole range. So both sides are first multiplied by the same orthogonal
matrix, which spreads each channel over the others and leaves their product as it was.
"""

import math
from functools import cache
from typing import Any

import torch
from torch import nn

_BLOCK = 32
# A narrower layer spends more on rounding its input than it saves.
_LEAST_WIDTH = 512
_ROWS_AT_ONCE = 128


@cache
def _hadamard(size: int) -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / size**0.5


def _rounded(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The rotated rows as integers, (rows, width), and their scales, (rows, 1)."""
    # Within blocks and then across them: two small products in place of a large one.
    blocks = math.gcd(rows.shape[1] // _BLOCK, 64)
    within = rows.float().reshape(-1, blocks, _BLOCK) @ _hadamard(_BLOCK)
    rotated = (_hadamard(blocks).expand(len(within), -1, -1) @ within).view(rows.shape)
    largest = torch.maximum(rotated.amax(1, keepdim=True), -rotated.amin(1, keepdim=True))
    scales = largest.clamp_(min=1e-12) / 127
    return rotated.div_(scales).round_().to(torch.int8), scales


class Int8Linear(nn.Linear):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, bias=False, device="meta")
        parts = map(_rounded, layer.weight.detach().split(_ROWS_AT_ONCE))
        integers, scales = map(torch.cat, zip(*parts, strict=True))
        self.weight, self.bias = nn.Parameter(integers, requires_grad=False), layer.bias
        self.scales = scales.T

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        integers, scales = _rounded(input.reshape(-1, self.in_features))
        output = torch._int_mm(integers, self.weight.T).float().mul_(self.scales).mul_(scales)
        if self.bias is not None:
            output += self.bias
        return output.view(*input.shape[:-1], self.out_features)


def quantise(model: Any) -> None:
    """Put the wide linear layers in int8, and all else in float32."""
    for name, layer in list(model.named_modules()):
        plain = type(layer) is nn.Linear
        if plain and layer.in_features >= _LEAST_WIDTH and layer.in_features % _BLOCK == 0:
            model.set_submodule(name, Int8Linear(layer))
    model.float()
