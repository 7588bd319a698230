"""A key-value cache with room to spare. The one in transformers copies itself at every step."""

from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer

_SPARE_POSITIONS = 48


class _Layer(DynamicLayer):
    """`keys` and `values`, (batch, heads, positions, channels), are the start of `_room`."""

    keys: torch.Tensor
    values: torch.Tensor
    _room: torch.Tensor | None = None

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        old = self.get_seq_length()
        if not old or torch.is_grad_enabled():
            self._room = None
            return super().update(key_states, value_states)
        batch, heads, new, channels = key_states.shape
        length = old + new
        if self._room is None or length > self._room.shape[3]:
            self._room = key_states.new_empty(2, batch, heads, length + _SPARE_POSITIONS, channels)
            self._room[0, :, :, :old], self._room[1, :, :, :old] = self.keys, self.values
        self.keys, self.values = self._room[:, :, :, :length]
        self.keys[:, :, old:], self.values[:, :, old:] = key_states, value_states
        return self.keys, self.values

    def reorder_cache(self, beam_idx: torch.LongTensor) -> None:
        super().reorder_cache(beam_idx)
        self._room = None


def roomy_cache() -> Cache:
    return Cache(layer_class_to_replicate=_Layer)
