"""Many continuations of prompts that were read once."""

from collections.abc import Sequence
from typing import Protocol

import torch

from ckbc.engine.batches import Padded
from ckbc.generator.families import Causal, LanguageModel, Reading


class Branches(Protocol):
    def grow(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        """Make a branch from each parent and token, and return the logits that follow it.

        A parent is a place among the last call's branches, or at first among the prompts. One
        prompt's branches stand together, in the prompts' order. What gets no child is dropped.
        """


def branches_of(model: LanguageModel, reading: Reading) -> Branches:
    if isinstance(model, Causal) and model.plain_attention:
        return SharedRows(model, reading)
    return OwnRows(model, reading)


class OwnRows:
    """For any model: each branch is a row of the batch, with its own copy of the cache."""

    def __init__(self, model: LanguageModel, reading: Reading) -> None:
        self._model, self._reading = model, reading
        self._still_to_feed = model.target_prefix

    def grow(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        if list(parents) != list(range(len(self._reading.real))):
            self._reading.keep(torch.tensor(parents))
        grid = torch.tensor([[token, *self._still_to_feed] for token in tokens])
        self._still_to_feed = []
        last = torch.zeros_like(grid, dtype=torch.bool)
        last[:, -1] = True
        return self._model.feed(self._reading, Padded(grid, torch.ones_like(last)), last)


class SharedRows:
    """A prompt's branches share its row and its cache. A mask hides them from one another."""

    def __init__(self, model: Causal, reading: Reading) -> None:
        self._model, self._reading = model, reading
        self._rows = torch.arange(len(reading.real))
        self._visible = reading.real

    def grow(self, parents: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        chosen = torch.tensor(parents)
        kept, self._rows, counts = self._rows[chosen].unique(
            return_inverse=True, return_counts=True
        )
        if len(kept) < len(self._reading.real):
            self._reading.keep(kept)
        real = torch.arange(int(counts.max())) < counts[:, None]
        itself = torch.eye(real.shape[1], dtype=torch.bool).expand(len(kept), -1, -1)[real]
        self._visible = torch.cat([self._visible[chosen], itself], dim=1)
        visible = torch.zeros(*real.shape, self._visible.shape[1], dtype=torch.bool)
        visible[real] = self._visible
        grid = torch.full(real.shape, self._model.filler)
        grid[real] = torch.tensor(tokens)
        return self._model.feed_apart(self._reading, Padded(grid, real), visible)
