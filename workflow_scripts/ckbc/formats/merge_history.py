"""What earlier merges of a review, a run or a file did, from the user's state folder.

A triple that a knowledge base lacks may have been removed by its owner, or never have been merged
into this copy. Only this record tells which. It is kept apart, since a merge changes no input.
"""

from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.notes import Note, triple_key
from ckbc.formats.reading import open_rows
from ckbc.formats.state import recall_under, remember_under
from ckbc.formats.suffixes import WORKBOOK_SUFFIXES, format_suffix
from ckbc.formats.tables.layouts import Request
from ckbc.formats.tables.row_reader import ReadReport
from ckbc.formats.workbook.read import CHANGES_SHEET
from ckbc.kb.triples import Triple


class PastMerge(NamedTuple):
    """A merge's files, and the keys of its triples."""

    source: str
    out: str
    added: list[str]
    """With those of earlier merges that the owner had removed, so that they stay out."""
    removed: list[str]

    def led_to(self, path: Path, held: Set[str]) -> bool:
        """Return whether the file at `path`, with these triples, descends from this merge."""
        place, kept = str(path.resolve()), len(held & set(self.added))
        if place == self.source and Path(self.out).exists():
            # Either the result was copied over it, or the owner typed some answers into it too.
            return kept > 0 and 2 * kept >= len(self.added)
        if kept > 0 or place == self.out:
            return True
        # The result is gone, and this is not its source, which is still there: it was renamed.
        is_gone = bool(self.out) and not Path(self.out).exists()
        return is_gone and place != self.source and Path(self.source).exists()


def past_merges(note: Note) -> list[PastMerge]:
    """Return the recorded merges. If the record is lost, suppose that earlier runs were merged."""
    recorded = recall_under(f"merges {note.id}") if note.id else []
    if recorded is None:
        return [PastMerge("", "", note.of_earlier_runs, [])]
    return [PastMerge(*merge) for merge in recorded]


def merges_at(path: Path) -> list[PastMerge]:
    """Return the merges of any review or run that the file at this path may descend from."""
    merges = [PastMerge(*merge) for merge in recall_under(f"merges at {path.resolve()}") or ()]
    if format_suffix(path) in WORKBOOK_SUFFIXES:
        merges.append(PastMerge("", str(path.resolve()), _listed_in(path), []))
    return merges


def _listed_in(workbook: Path) -> list[str]:
    """Return the keys of what a workbook's own sheet of changes says was added to it."""
    with suppress(CkbcError):  # It has no such sheet, or its owner has reworked that.
        options = ReadOptions(sheet=CHANGES_SHEET)
        with open_rows(workbook, options, Request(), "change", ReadReport()) as reader:
            return [
                triple_key(Triple(*entry[:3]))
                for row, entry in reader.entries()
                if reader.cell(row, "change") in ("addition", "edit")
            ]
    return []


def begin_history(name: str) -> None:
    """Record that a new review has not been merged, which a lost record would not say."""
    remember_under(f"merges {name}", [])


def record_merge(note: Note, merge: PastMerge, earlier: Iterable[PastMerge]) -> None:
    """Record a merge for its review or run and, with those that led to its source, its files."""
    line = [*(one for one in earlier if one.source and one != merge), merge]
    for place in (merge.source, merge.out):
        remember_under(f"merges at {place}", line)
    if note.id and merge not in (past := past_merges(note)):
        remember_under(f"merges {note.id}", [*past, merge])
