"""From a dataset's files to its train, dev and test triples, and its labelled rows."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.errors import CkbcError
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import read_false_triples, read_kb, strip_closing_stops
from ckbc.kb.sampling import hold_out_subjects
from ckbc.kb.triples import TRIPLE_SCHEMA, Triple, to_triples, write_parquet

log = logging.getLogger(__name__)

Labels = Mapping[str, Sequence[tuple[Triple, bool]]]
_SCHEMA = pa.schema([*TRIPLE_SCHEMA, ("label", pa.bool_()), ("split", pa.string())])


def read_split(
    path: Path, options: ReadOptions, strip_stops: bool
) -> tuple[list[Triple], dict[str, int]]:
    """The file's triples, and how many tuples were left out for each reason."""
    file = read_kb(path, options)
    for warning in file.warnings:
        log.warning(f"{path.name}: {warning}")
    triples = to_triples(file.triples)
    return without_closing_stops(triples) if strip_stops else triples, file.left_out


def read_labelled(path: Path, options: ReadOptions, strip_stops: bool) -> list[tuple[Triple, bool]]:
    """Each triple with its label; nothing for a file with no row that is labelled false."""
    false = to_triples(read_false_triples(path, options).triples)
    if not false:
        return []
    true, _ = read_split(path, options, strip_stops)
    false = without_closing_stops(false) if strip_stops else false
    return [(triple, True) for triple in true] + [(triple, False) for triple in false]


def without_closing_stops(triples: Sequence[Triple]) -> list[Triple]:
    # An object of full stops alone stays as it is: stripped, nothing would be left.
    return [
        Triple(subject, relation, strip_closing_stops(object_) or object_)
        for subject, relation, object_ in triples
    ]


def split_by_subject(
    triples: Sequence[Triple], dev: float, test: float, seed: int
) -> dict[str, list[Triple]]:
    if not (dev > 0 and test > 0 and dev + test < 1):
        raise CkbcError(
            f"`held_out` gives dev {dev:g} and test {test:g} of the triples. "
            "Make each above 0, and the two together below 1."
        )
    rest, for_test = hold_out_subjects(triples, test, seed)
    for_training, for_dev = hold_out_subjects(rest, dev / (1 - test), seed)
    return {"train": for_training, "dev": for_dev, "test": for_test}


def write_labels(labels: Labels, path: Path) -> None:
    rows = [
        {**triple._asdict(), "label": label, "split": split}
        for split, own in labels.items()
        for triple, label in own
    ]
    write_parquet(pa.Table.from_pylist(rows, _SCHEMA), path)


def read_labels(path: Path) -> Labels:
    table = pq.read_table(path)
    labels: dict[str, list[tuple[Triple, bool]]] = {}
    columns = (to_triples(table), table["label"].to_pylist(), table["split"].to_pylist())
    for triple, label, split in zip(*columns, strict=True):
        labels.setdefault(split, []).append((triple, label))
    return labels
