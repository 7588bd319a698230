"""Token lists as padded tensors."""

import math
from collections.abc import Iterator, Sequence
from itertools import takewhile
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


class Tree(NamedTuple):
    """Texts in one row, where those that start alike share their first tokens."""

    tokens: torch.Tensor
    """(nodes,)"""
    paths: list[list[int]]
    """Each text's nodes."""
    ancestors: torch.Tensor
    """(nodes, nodes): what each node attends to, which includes itself."""


def as_tree(texts: Sequence[Tokens]) -> Tree:
    nodes: dict[tuple[int, int], int] = {}
    paths = []
    for text in texts:
        path = [-1]
        for token in text:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(path[1:])
    ancestors = torch.eye(len(nodes), dtype=torch.bool)
    for (parent, _), node in nodes.items():
        if parent >= 0:
            ancestors[node] |= ancestors[parent]
    return Tree(torch.tensor([token for _, token in nodes], dtype=torch.long), paths, ancestors)


def tree_batches(
    texts: Sequence[Tokens], nodes: int, most: float = math.inf
) -> Iterator[list[int]]:
    """Yield the texts' numbers in batches of about so many nodes, and of `most` texts at most."""
    rows: list[int] = []
    count = 0
    for row in sorted(range(len(texts)), key=texts.__getitem__):
        if count >= nodes or len(rows) >= most:
            yield rows
            rows, count = [], 0
        count += len(texts[row]) - (shared_length([texts[rows[-1]], texts[row]]) if rows else 0)
        rows.append(row)
    if rows:
        yield rows


def shared_length(texts: Sequence[Tokens]) -> int:
    """Return how many tokens all of the texts start with."""
    columns = zip(*texts, strict=False)
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, columns))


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
