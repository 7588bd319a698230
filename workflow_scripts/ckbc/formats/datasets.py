"""Reading a dataset's raw files for the workflow."""

from pathlib import Path

from ckbc.config.read_options import ReadOptions
from ckbc.formats.reading import read_false_triples, read_kb
from ckbc.kb.splits import without_closing_stops
from ckbc.kb.triples import Triple, to_triples


def read_split(
    path: Path, options: ReadOptions, strip_stops: bool
) -> tuple[list[Triple], dict[str, int]]:
    """Return the file's triples, and how many tuples were left out for each reason."""
    kb = read_kb(path, options)
    triples = to_triples(kb.table)
    return without_closing_stops(triples) if strip_stops else triples, kb.left_out


def read_labelled(path: Path, options: ReadOptions, strip_stops: bool) -> list[tuple[Triple, bool]]:
    """Return each triple with its label, or nothing if no row is labelled false."""
    false = read_false_triples(path, options)
    if not false:
        return []
    true, _ = read_split(path, options, strip_stops)
    false = without_closing_stops(false) if strip_stops else false
    return [(triple, True) for triple in true] + [(triple, False) for triple in false]
