"""Collect the rows of a dataset's held-out files, where those have false rows too."""

from pathlib import Path

from ckbc.config.read_options import ReadOptions
from ckbc.config.schema import Split
from ckbc.formats.datasets import read_labelled
from ckbc.kb.splits import write_labels


def main(labels: Path, paths: dict[Split, Path], options: ReadOptions, strip_stops: bool) -> None:
    held_out = sorted(paths.keys() - {"train"})
    write_labels(
        {name: read_labelled(paths[name], options, strip_stops) for name in held_out}, labels
    )
