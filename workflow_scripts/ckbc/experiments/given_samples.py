"""Few-shot samples that a dataset names in a JSON file. See docs/guides/extending.md."""

from functools import cache
from typing import Literal

from ckbc.config.overlays import expand_path
from ckbc.config.settings import Count, PositiveCount, Section
from ckbc.files import read_versioned

FORMAT_VERSION = 1


class GivenSamples(Section):
    format_version: int
    source: str = ""
    """Whose samples these are."""
    shots_per: Literal["relation", "dataset"] = "relation"
    """What the sizes count. Under a config that counts otherwise, samples are drawn."""
    rows: dict[PositiveCount, dict[Count, list[PositiveCount]]]
    """For each size and seed, the numbers of its training triples, counted from 1."""


@cache
def read_given_samples(path: str, raw_dir: str) -> GivenSamples:
    """Read the file that a dataset's `samples` names."""
    return read_versioned(expand_path(path, raw_dir), GivenSamples, FORMAT_VERSION)
