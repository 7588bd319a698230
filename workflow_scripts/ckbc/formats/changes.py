"""Changes to a knowledge base, and deciding which of them still need to be made."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from ckbc.formats.tables.row_reader import clean_object
from ckbc.kb.text import Spellings, caseless, name_key
from ckbc.kb.triples import Triple

ALREADY_REMOVED = "already removed"
ALREADY_THERE = "already there"
FALSE_THERE = "labelled false there"
NOT_THERE = "not there"


class Change(NamedTuple):
    """An addition has only `new`, a removal only `old`, and an edit both."""

    old: Triple | None
    new: Triple | None
    origin: str
    """Where it came from, and who decided on it, in words."""
    confidence: float | None = None
    """The verifier's, for the triple as it was proposed."""
    evidence: str = ""
    """Why it was proposed, in words."""

    @property
    def triples(self) -> list[Triple]:
        """The old triple and the new one, as far as it has them."""
        return [triple for triple in (self.old, self.new) if triple]

    @property
    def kind(self) -> str:
        """One of "addition", "edit" and "removal"."""
        return "edit" if self.old and self.new else "addition" if self.new else "removal"


@dataclass(frozen=True)
class Merged:
    """The result of `ckbc.merge`. New triples are in the knowledge base's own spelling."""

    changes: list[Change]
    """The changes that were made, each with its `old` triple, its `new` one, or both."""
    skipped: list[tuple[Change, str]]
    """The changes that were not made, each with the reason."""

    @property
    def added(self) -> list[Triple]:
        """The triples that were added."""
        return [new for old, new, *_ in self.changes if new and not old]

    @property
    def removed(self) -> list[Triple]:
        """The triples that were removed."""
        return [old for old, new, *_ in self.changes if old and not new]

    @property
    def replaced(self) -> dict[Triple, Triple]:
        """Each triple that was edited, and what it became."""
        return {old: new for old, new, *_ in self.changes if old and new}

    @property
    def refused(self) -> list[tuple[Change, str]]:
        """The skipped changes, except those that were done already."""
        done = (ALREADY_THERE, ALREADY_REMOVED)
        return [(change, reason) for change, reason in self.skipped if reason not in done]

    def summary(self) -> str:
        """Return the counts as one line, such as "3 added, 0 removed, 0 edited"."""
        done = {"added": self.added, "removed": self.removed, "edited": self.replaced}
        reasons = Counter(reason for _, reason in self.skipped)
        skipped = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
        counts = ", ".join(f"{len(triples):,} {verb}" for verb, triples in done.items())
        return counts + (f"; skipped {skipped}" if skipped else "")

    def table(self) -> pa.Table:
        """Return a table with a row for each change, done or skipped."""
        outcomes = [(change, "done") for change in self.changes]
        outcomes += [(change, f"skipped: {reason}") for change, reason in self.skipped]
        names = [*Triple._fields, "change", "outcome", "origin", "old_subject", "old_object"]
        types = dict.fromkeys(names, pa.string()) | {"confidence": pa.float64()}
        types["evidence"] = pa.string()
        rows = []
        for change, outcome in outcomes:
            old, new = change.old, change.new
            before = (old.subject, old.object) if old and new else (None, None)
            cells: tuple[object, ...] = (
                *change.triples[-1],
                change.kind,
                outcome,
                change.origin,
                *before,
            )
            cells += change.confidence, change.evidence or None
            rows.append(dict(zip(types, cells, strict=True)))
        return pa.Table.from_pylist(rows, pa.schema(types))


def resolve_changes(
    asked: Sequence[Change],
    held: Collection[Triple],
    false: Collection[Triple],
    subjects: Iterable[str],
    relations: Iterable[str],
    spelling: Callable[[Triple], str],
) -> tuple[Merged, dict[Change, Change]]:
    """Decide each change, for a knowledge base that has these triples, subjects and relations.

    A triple is not added beside one that differs only in letter case or spacing. It is removed
    only as it is spelled, because its variant may be the one that was meant to stay.
    `spelling` gives a new object as the file will hold it.

    Also return, for each change that is left, the one that was asked.
    """
    subject_of, relation_of = Spellings(subjects).adopt, Spellings(relations, name_key).adopt
    remaining = set(held)
    present = set(map(_key, remaining - {change.old for change in asked}))
    denied = set(map(_key, false))
    merged, as_asked = Merged([], []), {}
    for change in sorted(asked, key=lambda change: change.old is None):
        old, new = change.old, change.new
        if old and old not in remaining:
            merged.skipped.append((change, NOT_THERE))
            continue
        remaining.discard(old)
        if new:
            # An edit of a subject's letter case is meant.
            respelled = old and caseless(old.subject) == caseless(new.subject)
            relation = relation_of(new.relation)
            subject = new.subject if respelled else subject_of(new.subject)
            new = Triple(subject, relation, clean_object(relation, new.object))
            if _key(new) not in present and _key(new) not in denied:
                new = new._replace(object=spelling(new))
            if _key(new) in present or _key(new) in denied:
                reason = ALREADY_THERE if _key(new) in present else FALSE_THERE
                merged.skipped.append((change._replace(old=None, new=new), reason))
                new = None
            else:
                present.add(_key(new))
        if old != new:
            merged.changes.append(change._replace(new=new))
            as_asked[merged.changes[-1]] = change
    return merged, as_asked


def _key(triple: Triple) -> tuple[str, str, str]:
    return caseless(triple.subject), name_key(triple.relation), caseless(triple.object)
