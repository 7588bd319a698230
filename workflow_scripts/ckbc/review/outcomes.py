"""The results of a review: the changes to merge, and the labels to learn from.

Both can come from a review store, or from a file of triples such as its export.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ckbc.config.options import Flag, Labels, Source, checked, path_of
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.changes import Change, Merged
from ckbc.formats.notes import FORGOTTEN_CELL, KbNote, Note, cell_key, note_in
from ckbc.formats.reading import as_confidence, read_rows
from ckbc.formats.tables.row_reader import EMPTY_CELL, LABELLED_FALSE
from ckbc.kb.text import name_key
from ckbc.kb.triples import Triple, to_triples
from ckbc.progress import counted
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.store import is_store

log = logging.getLogger(__name__)

_ACCEPTED = {"person": "accepted by a person", "bulk": "accepted in bulk"}


class ChangeRequest(NamedTuple):
    """What a store or a file asks of a knowledge base."""

    changes: list[Change]
    unusable: list[tuple[Change, str]]
    """The rows that are no change, each with the reason."""
    note: Note
    earlier_edits: dict[Triple, list[Triple]]
    """For a triple to add or take out, what undone decisions had made of its candidate."""


def store_path(source: object) -> Path | None:
    """Return the path of the review store that an argument names, if it names one."""
    path = path_of(source)
    return path if path and is_store(path) else None


def noted_kb(source: Any) -> KbNote | None:
    """Return how the knowledge base behind a store, a file or a table was read, if it is known."""
    if store := store_path(source):
        return DecisionStore(store).noted_kb() if store.exists() else None
    return note_in(source).kb


def read_changes(source: Source, options: ReadOptions) -> ChangeRequest:
    """Return the changes that are asked for, and what is remembered about them."""
    if path := store_path(source):
        store = DecisionStore(path)
        return ChangeRequest(_decided(store), [], store.note(), store.earlier_edits())
    rows, path = read_rows(source, options, clear_labels=True), path_of(source)
    table, name = rows.table, path.name if path else "a program"
    columns = {name_key(column): column for column in table.column_names}

    def cells(*names: str) -> list[Any]:
        found = [columns[key] for key in map(name_key, names) if key in columns]
        return table[found[0]].to_pylist() if found else [None] * len(table)

    asked, has_cases = ChangeRequest([], [], note_in(source), {}), "cases" in columns
    if has_cases and not path:
        name = "proposed by ckbc, and not reviewed"
    confidences = map(as_confidence, cells("confidence", "proposed_confidence"))
    quotes = map(_quoted, cells("evidence"), cells("source"))
    for triple, label, decider, confidence, quote in zip(
        to_triples(table), rows.labels, cells("accepted_by"), confidences, quotes, strict=True
    ):
        how = _ACCEPTED.get(str(decider))
        change = Change(None, triple, f"{name}, {how}" if how else name, confidence, quote)
        if label is False or not all(triple):
            asked.unusable.append((change, LABELLED_FALSE if label is False else EMPTY_CELL))
            continue
        asked.changes.append(change)
        if has_cases and confidence is not None:
            asked.note.cells.setdefault(cell_key(*triple.query), FORGOTTEN_CELL)
    return asked


def partial_bulk_warning(merged: Merged) -> str | None:
    """Return a warning if a merge added only a part of what was accepted in bulk."""
    added, skipped = (
        sum(change.origin.endswith(_ACCEPTED["bulk"]) for change in changes)
        for changes in (merged.changes, [change for change, _ in merged.skipped])
    )
    if not (added and skipped):
        return None
    return (
        f"Of {added + skipped:,} triples that were accepted in bulk, {skipped:,} were skipped. The "
        f"promised precision was about all of them, so the {added:,} that were added may fall "
        "short of it. A review with --kb leaves out what is there already."
    )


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


def _quoted(evidence: object, source: object) -> str:
    return (f"{evidence} ({source})" if source else str(evidence)) if evidence else ""


def _decided(store: DecisionStore) -> list[Change]:
    added, removed, replaced = store.changes()
    name, confidence_of = store.path.name, store.confidences().get
    quotes = {
        triple: _quoted(details.get("evidence"), details.get("source"))
        for triple, details in store.details().items()
    }
    return [
        *(
            Change(old, None, f"{name}, rejected by a person", confidence_of(old))
            for old in removed
        ),
        *(
            Change(old, new, f"{name}, edited by a person", confidence_of(old))
            for old, new in replaced.items()
        ),
        *(
            Change(
                None,
                new,
                f"{source}, {_ACCEPTED['bulk' if in_bulk else 'person']}",
                confidence_of(new),
                quotes.get(new, ""),
            )
            for new, in_bulk, source in added
        ),
    ]
