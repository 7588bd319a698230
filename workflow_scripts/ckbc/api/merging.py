"""`ckbc.merge`: from a review's decisions, or a file of triples, to a grown knowledge base."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import pyarrow as pa

from ckbc.api.arguments import KnowledgeBase, Name, checked, checked_path, kb_file_of, read_options
from ckbc.errors import CkbcError
from ckbc.kb.merging import check_merge_output, merge_into
from ckbc.kb.merging.changes import Change, Merged
from ckbc.kb.reading import read_rows
from ckbc.kb.reading.sources import RDF_SUFFIXES, format_suffix
from ckbc.kb.reading.tuples import EMPTY_CELL, LABELLED_FALSE
from ckbc.kb.triples import to_triples
from ckbc.kb.writing import check_output_path, write_table
from ckbc.stores.decisions import DecisionStore
from ckbc.stores.store import is_store

ACCEPTED = {"person": "accepted by a person", "bulk": "accepted in bulk"}


def merge(
    kb: Name,
    changes: KnowledgeBase,
    out: Name,
    *,
    provenance: bool = False,
    log: Name | None = None,
    columns: Sequence[str | int] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    language: str = "en",
    wide: bool = False,
    split: str | None = None,
) -> Merged:
    """Write a copy of a knowledge base with changes made, in its own layout and formatting.

    Nothing is added twice. The result tells what was `added`, `removed`, `replaced` and `skipped`.

    Args:
        kb: The knowledge base's file, which is not changed.
        changes: A review store: what it accepted is added, and an audit's rejections and edits are
            applied. Or triples to add: a file, an Arrow table, or (subject, relation, object) rows.
        out: The file to write. With another suffix than that of `kb`, only the table is kept.
        provenance: Record where each addition and edit came from, in a column of that name.
        log: A file to write with a row for each change, done or skipped.
        columns: As in `read_triples`, for `kb`. So are the arguments after it.
    """
    source, target = checked_path(kb, "kb"), checked_path(out, "out")
    checked(provenance, bool, "provenance", "True or False")
    given = checked_path(changes, "changes") if isinstance(changes, str | PathLike) else None
    check_merge_output(source, target, given)
    record = None if log is None else checked_path(log, "log")
    if record:
        check_output_path(record, source, given)
        if record.resolve() == target.resolve() or format_suffix(record) in RDF_SUFFIXES:
            raise CkbcError(f"The log needs a table of its own, not {record}. Try changes.csv.")
    if is_store(source):
        raise CkbcError(
            f"{source} is a review store. Name the knowledge base first, and it second."
        )
    options = read_options(columns, sheet, encoding, language, wide, split)
    kb_file_of(source, options)  # Shows how it is read, with any doubts.

    unusable: list[tuple[Change, str]] = []
    if given and is_store(given):
        asked = _decided(given)
    else:
        wanted = "a review store's path, a file's path, an Arrow table, or triples"
        rows = given or checked(changes, pa.Table | Iterable, "changes", wanted)
        asked, unusable = _listed(rows, given.name if given else "a program", language)
    merged = merge_into(source, options, asked, target, provenance)
    merged.skipped.extend(unusable)
    if record:
        write_table(merged.table(), record)
    return merged


def _decided(path: Path) -> list[Change]:
    added, removed, replaced = DecisionStore(path).changes()
    return [
        *(Change(old, None, f"{path.name}, rejected by a person") for old in removed),
        *(Change(old, new, f"{path.name}, edited by a person") for old, new in replaced.items()),
        *(
            Change(None, triple, f"{source}, {ACCEPTED['bulk' if in_bulk else 'person']}")
            for triple, in_bulk, source in added
        ),
    ]


def _listed(
    triples: Path | pa.Table | Iterable[Sequence[str]], source: str, language: str
) -> tuple[list[Change], list[tuple[Change, str]]]:
    """The additions, and the rows that are none. A review's export says who accepted each."""
    rows = read_rows(triples, read_options(language=language))
    table = rows.table
    exported = "accepted_by" in table.column_names
    deciders = table["accepted_by"].to_pylist() if exported else [None] * len(table)
    asked, unusable = [], []
    for triple, label, decider in zip(to_triples(table), rows.labels, deciders, strict=True):
        how = ACCEPTED.get(str(decider))
        change = Change(None, triple, f"{source}, {how}" if how else source)
        if label is False or not all(triple):
            unusable.append((change, LABELLED_FALSE if label is False else EMPTY_CELL))
        else:
            asked.append(change)
    return asked, unusable
