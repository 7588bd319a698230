"""What a review comes to: the changes to merge, and the labels to learn from.

Both can come from a review store, or from a file of triples such as its export.
"""

import logging
from collections.abc import Mapping
from pathlib import Path

from ckbc.config.options import Flag, Labels, Source, checked, path_of
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.changes import Change
from ckbc.formats.reading import read_rows
from ckbc.formats.tables.tuples import EMPTY_CELL, LABELLED_FALSE
from ckbc.kb.triples import Triple, to_triples
from ckbc.progress import counted
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.store import is_store

log = logging.getLogger(__name__)

_ACCEPTED = {"person": "accepted by a person", "bulk": "accepted in bulk"}


def store_path(source: object) -> Path | None:
    """Return the path of the review store that an argument names, if it names one."""
    path = path_of(source)
    return path if path and is_store(path) else None


def read_changes(
    source: Source, options: ReadOptions
) -> tuple[list[Change], list[tuple[Change, str]]]:
    """Return the changes that are asked for, and the rows that are none, each with the reason."""
    if store := store_path(source):
        return _decided(store), []
    rows, path = read_rows(source, options, clear_labels=True), path_of(source)
    table, name = rows.table, path.name if path else "a program"
    exported = "accepted_by" in table.column_names
    deciders = table["accepted_by"].to_pylist() if exported else [None] * len(table)
    asked, unusable = [], []
    for triple, label, decider in zip(to_triples(table), rows.labels, deciders, strict=True):
        how = _ACCEPTED.get(str(decider))
        change = Change(None, triple, f"{name}, {how}" if how else name)
        if label is False or not all(triple):
            unusable.append((change, LABELLED_FALSE if label is False else EMPTY_CELL))
        else:
            asked.append(change)
    return asked, unusable


def read_labels(source: Labels, options: ReadOptions) -> dict[Triple, bool]:
    """Return whether each triple is true. One that is labelled both ways is left out."""
    if store := store_path(source):
        pairs = list(DecisionStore(store).labels().items())
    elif isinstance(source, Mapping):
        triples = to_triples(read_rows(list(source)).table) if source else []
        given = checked("labelled", list(source.values()), list[Flag])
        pairs = list(zip(triples, given, strict=True))
    else:
        rows = read_rows(source, options)
        labelled_rows = zip(to_triples(rows.table), rows.labels, strict=True)
        pairs = [(triple, label) for triple, label in labelled_rows if label is not None]
    given_pairs = {(triple, label) for triple, label in pairs if all(triple)}
    labels = {
        triple: label
        for triple, label in pairs
        if (triple, label) in given_pairs and (triple, not label) not in given_pairs
    }
    name = path.name if (path := path_of(source)) else "`labelled`"
    if not labels:
        raise CkbcError(
            f"{name} has no labels. Give a file with a `label` column of 1 and 0, or a review "
            "store with decisions."
        )
    disputed = (len(given_pairs) - len(labels)) // 2
    left_out = f"; left out {disputed:,} labelled both ways" if disputed else ""
    log.info(f"{name}: {counted(len(labels), 'label')}, {sum(labels.values()):,} true{left_out}")
    return labels


def _decided(path: Path) -> list[Change]:
    added, removed, replaced = DecisionStore(path).changes()
    return [
        *(Change(old, None, f"{path.name}, rejected by a person") for old in removed),
        *(Change(old, new, f"{path.name}, edited by a person") for old, new in replaced.items()),
        *(
            Change(None, triple, f"{source}, {_ACCEPTED['bulk' if in_bulk else 'person']}")
            for triple, in_bulk, source in added
        ),
    ]
