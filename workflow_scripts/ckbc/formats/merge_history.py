"""What earlier merges of a review or a run did, from the user's state folder.

A triple that a knowledge base lacks may have been removed by its owner, or never have been merged
into this copy. Only this record tells which. It is kept apart, since a merge changes no input.
"""

from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

from ckbc.formats.notes import Note
from ckbc.formats.outputs import recall_under, remember_under


class PastMerge(NamedTuple):
    """A merge's files, and the keys of its triples."""

    source: str
    out: str
    added: list[str]
    """With those of earlier merges that the owner had removed, so that they stay out."""
    removed: list[str]

    def led_to(self, path: Path, held: Set[str]) -> bool:
        """Return whether the knowledge base at `path`, with these triples, comes of this merge."""
        place, kept = str(path.resolve()), len(held & set(self.added))
        if place == self.source and Path(self.out).exists():
            # Either the result was copied over it, or the owner typed some answers into it too.
            return kept > 0 and 2 * kept >= len(self.added)
        return kept > 0 or place == self.out


def past_merges(note: Note) -> list[PastMerge]:
    """Return the recorded merges. If the record is lost, suppose that earlier runs were merged."""
    recorded = recall_under(f"merges {note.id}") if note.id else []
    if recorded is None:
        return [PastMerge("", "", note.of_earlier_runs, [])]
    return [PastMerge(*merge) for merge in recorded]


def begin_history(name: str) -> None:
    """Record that a new review has not been merged, which a lost record would not say."""
    remember_under(f"merges {name}", [])


def record_merge(note: Note, merge: PastMerge) -> None:
    """Add a merge to the record of a review or a run."""
    if note.id and merge not in (past := past_merges(note)):
        remember_under(f"merges {note.id}", [*past, merge])
