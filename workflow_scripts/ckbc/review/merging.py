"""Merging a review, or a file of triples, into a copy of a knowledge base."""

import logging
from pathlib import Path

from ckbc.config.options import Source
from ckbc.config.read_options import ReadOptions
from ckbc.formats.changes import Merged
from ckbc.formats.conflicts import Conflicts
from ckbc.formats.merging import merge_into
from ckbc.formats.outputs import writes_from
from ckbc.formats.rereading import read_as_before
from ckbc.review.outcomes import partial_bulk_warning, read_changes

log = logging.getLogger(__name__)


@writes_from("kb", "changes")
def merge_changes(
    kb: Path,
    changes: Source,
    out: Path,
    for_kb: ReadOptions,
    for_changes: ReadOptions,
    provenance: bool = False,
    marked: bool = True,
) -> Merged:
    """Write the copy, without the changes that conflict with later edits, and return the result."""
    asked = read_changes(changes, for_changes)
    known = read_as_before(kb, for_kb, asked.note.kb)
    conflicts = Conflicts(known, asked.note)
    left = conflicts.partition(asked.changes, asked.earlier_edits)
    known = known.emptied()  # The merge reads the file again, and needs the memory.
    merged = merge_into(known, left.changes, out, provenance, marked)
    conflicts.record(merged, out)
    merged.skipped.extend([*left.skipped, *asked.unusable])
    if warning := partial_bulk_warning(merged):
        log.warning(warning)
    return merged
