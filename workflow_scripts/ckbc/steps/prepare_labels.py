"""Collect the rows of a dataset's held-out files, where those have false rows too."""

from pathlib import Path

from ckbc.experiments.schema import Split
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.splits import read_labelled, write_labels


def main(labels: Path, paths: dict[Split, Path], options: ReadOptions, strip_stops: bool) -> None:
    held_out = sorted(paths.keys() - {"train"})
    write_labels(
        {name: read_labelled(paths[name], options, strip_stops) for name in held_out}, labels
    )
