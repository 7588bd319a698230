"""A dataset's train, dev and test triples, and its labelled rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.errors import CkbcError
from ckbc.kb.sampling import hold_out_subjects
from ckbc.kb.text import strip_closing_stops
from ckbc.kb.triples import TRIPLE_SCHEMA, Triple, to_triples, write_parquet

Labels = Mapping[str, Sequence[tuple[Triple, bool]]]
_SCHEMA = pa.schema([*TRIPLE_SCHEMA, ("label", pa.bool_()), ("split", pa.string())])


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
        for split, labelled in labels.items()
        for triple, label in labelled
    ]
    write_parquet(pa.Table.from_pylist(rows, _SCHEMA), path)


def read_labels(path: Path) -> Labels:
    table = pq.read_table(path)
    labels: dict[str, list[tuple[Triple, bool]]] = {}
    columns = (to_triples(table), table["label"].to_pylist(), table["split"].to_pylist())
    for triple, label, split in zip(*columns, strict=True):
        labels.setdefault(split, []).append((triple, label))
    return labels
