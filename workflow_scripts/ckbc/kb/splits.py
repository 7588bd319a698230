"""From a dataset's files to its train, dev and test triples."""

from collections.abc import Sequence
from pathlib import Path

from ckbc.errors import CkbcError
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import read_kb, strip_closing_stops
from ckbc.kb.sampling import hold_out_subjects
from ckbc.kb.triples import Triple, to_triples


def read_split(
    path: Path, options: ReadOptions, strip_stops: bool
) -> tuple[list[Triple], dict[str, int]]:
    """The file's triples, and how many tuples were left out for each reason."""
    file = read_kb(path, options)
    triples = to_triples(file.triples)
    if strip_stops:
        # An object of full stops alone stays as it is: stripped, nothing would be left.
        triples = [
            Triple(subject, relation, strip_closing_stops(object_) or object_)
            for subject, relation, object_ in triples
        ]
    return triples, file.left_out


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
