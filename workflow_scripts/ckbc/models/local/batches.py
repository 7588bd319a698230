"""Token lists as padded tensors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

Tokens = list[int]
# A larger batch is split, which bounds the memory. The gradients add up the same.
CPU_TOKENS_PER_PASS = 1280


class Padded(NamedTuple):
    """A batch on the CPU, where looking at its mask does not make a GPU wait."""

    tokens: torch.Tensor
    """(batch, length)"""
    mask: torch.Tensor
    """The attention mask, (batch, length): False at padding."""


def pad(rows: Sequence[Tokens], pad_id: int, left: bool = False) -> Padded:
    width = max(1, *map(len, rows))
    if left:
        tokens = [[pad_id] * (width - len(row)) + row for row in rows]
    else:
        tokens = [row + [pad_id] * (width - len(row)) for row in rows]
    mask = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
    return Padded(torch.tensor(tokens), mask.flip(1) if left else mask)


def flat_positions(mask: torch.Tensor) -> torch.Tensor:
    return mask.flatten().nonzero().squeeze(1)


def batched_by_length(lengths: Sequence[int], batch_size: int) -> list[list[int]]:
    """Group row numbers into batches of like length, longest first to fail early on memory."""
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]


def micro_batches(lengths: Sequence[int], device: torch.device) -> list[list[int]]:
    """Split a training batch's rows where they would take too much memory at once."""
    padded = len(lengths) * max(lengths)
    passes = math.ceil(padded / CPU_TOKENS_PER_PASS) if device.type == "cpu" else 1
    return batched_by_length(lengths, math.ceil(len(lengths) / passes))
