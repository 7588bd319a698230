"""Layers' int8 weights on disk, in the order that oneDNN's kernel reads them.

Putting them in that order ("packing") takes several times as long as reading them. PyTorch cannot
save a packed tensor, so its bytes are saved, and later read into another of the same shape.
"""

import ctypes
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

# A prime, so that a sample's rows and columns all differ.
_SAMPLE_PERIOD = 1_000_003


class Weights(NamedTuple):
    """A layer's packed integers, and the scale of each of its outputs."""

    packed: torch.Tensor
    scales: torch.Tensor

    def memory(self) -> list[memoryview]:
        """Return views of both tensors' bytes, which must not outlive these weights."""
        array = ctypes.c_uint8 * torch.ops.mkldnn._nbytes(self.packed)
        packed = array.from_address(torch.ops.mkldnn.data_ptr(self.packed))
        return [memoryview(packed), self.scales.numpy().data]

    def checksum(self) -> bytes:
        return b"".join(zlib.crc32(part).to_bytes(4) for part in self.memory())


class WeightCache:
    """One model's weights. `kind` names how they were rounded, and `pack` packs integers."""

    def __init__(
        self, folder: Path, kind: str, pack: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    ) -> None:
        self._folder, self._kind, self._pack = folder, kind, pack
        self._samples: dict[torch.Size, tuple[torch.Tensor, bytes]] = {}

    def get(self, name: str, shape: torch.Size, make: Callable[[], Weights]) -> Weights:
        """Read a layer's weights, or make and save them. A file ends with its checksum."""
        sample, order = self._sample(shape)
        file = self._folder / f"{name}.{self._kind}.{order.hex()}"
        with suppress(OSError), file.open("rb") as stored:
            weights = Weights(sample.clone(), torch.empty(shape[0], dtype=torch.float32))
            for part in weights.memory():
                stored.readinto(part)
            if stored.read() == weights.checksum():
                return weights
        weights = make()
        with suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with file.open("wb") as saved:
                saved.writelines([*weights.memory(), weights.checksum()])
        return weights

    def _sample(self, shape: torch.Size) -> tuple[torch.Tensor, bytes]:
        """Return fixed integers packed, and their fingerprint.

        Another CPU or PyTorch may pack in another order, and then gets another fingerprint.
        """
        if shape not in self._samples:
            period = np.random.default_rng(0).integers(-64, 64, _SAMPLE_PERIOD, np.int8)
            scales = torch.ones(shape[0], dtype=torch.float32)
            sample = self._pack(torch.from_numpy(np.resize(period, shape)), scales)
            self._samples[shape] = sample, Weights(sample, scales).checksum()
        return self._samples[shape]
