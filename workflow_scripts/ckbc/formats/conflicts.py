"""Finding the changes that conflict with edits made to the knowledge base since their proposal."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import pyarrow.compute as pc

from ckbc.formats.changes import ALREADY_REMOVED, ALREADY_THERE, Change, Merged
from ckbc.formats.merge_history import PastMerge, merges_at, past_merges, record_merge
from ckbc.formats.notes import Cell, Note, cell_key, cells_in, subject_key, subjects_of, triple_key
from ckbc.formats.parquet.read import BATCH_ROWS
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import name_key
from ckbc.kb.triples import Query, Triple, to_triples

COLUMN_GONE = "whose relation was renamed or deleted since"
ROW_GONE = "whose subject was renamed or deleted since"
REMOVED_SINCE = "merged before, and removed since"
MARKED = "whose cell is marked as not applying"
FILLED_SINCE = "whose gap was filled since"
CHANGED_SINCE = "whose cell was changed since"
MAYBE_FILLED_SINCE = "whose cell has another value, perhaps a newer one"


class Conflicts:
    """Compares a knowledge base as it is with what a note and the earlier merges say of it."""

    def __init__(self, kb: KnowledgeBase, note: Note) -> None:
        assert kb.path
        self._kb, self._path, self._note = kb, kb.path, note
        own = past_merges(note)
        past = [*own, *(merge for merge in merges_at(kb.path) if merge not in own)]
        self._held: dict[str, Triple] = {}
        """By key, its triples that an earlier merge added or that a change is about."""
        if wanted := {key for merge in past for key in merge.added}:
            triples = chain.from_iterable(map(to_triples, kb.table.to_batches(BATCH_ROWS)))
            keyed = ((triple_key(triple), triple) for triple in triples)
            self._held = {key: triple for key, triple in keyed if key in wanted}
        self._earlier = [one for one in past if one.led_to(kb.path, self._held.keys())]
        self._merged = {key for merge in self._earlier for key in merge.added}
        self._gaps: set[str] = set()
        """The keys of the empty cells that a change is about."""
        self._removed = {key for merge in own for key in merge.removed}

    def partition(
        self, asked: Sequence[Change], earlier_edits: Mapping[Triple, Sequence[Triple]]
    ) -> Merged:
        """Return the changes that are still to be tried, and the others with their reasons.

        `earlier_edits` has, for a triple to add or take out, what it was edited to before.
        Call it once: it then lets go of the knowledge base, to make room for the merge.
        """
        result = self._partition(asked, earlier_edits)
        del self._kb
        return result

    def _partition(
        self, asked: Sequence[Change], earlier_edits: Mapping[Triple, Sequence[Triple]]
    ) -> Merged:
        if not (self._note.id or self._note.cells):
            return Merged(list(asked), [])
        subjects = (triple.subject for change in asked for triple in change.triples)
        known = set(self._kb.triples_about(subjects))
        self._held |= {triple_key(triple): triple for triple in sorted(known)}
        asked = [self._in_place_of_earlier_edit(change, earlier_edits) for change in asked]
        known.update(self._held.values())
        edited_to = {new for old, new, *_ in asked if old in known}
        now = cells_in(self._kb, (new.query for old, new, *_ in asked if new and not old))
        self._gaps = now.keys() & (cell_key(*gap) for gap in self._kb.gaps)
        result = Merged([], [])
        for change in asked:
            old, new, reason = change.old, change.new, None
            if new and not old:
                reason = self._conflict(new, now[cell_key(*new.query)])
            elif old and old not in known:
                if new and (new in edited_to or triple_key(new) in self._held):
                    reason = ALREADY_THERE
                elif not new and triple_key(old) in self._removed:
                    reason = ALREADY_REMOVED
            if reason:
                result.skipped.append((change, reason))
            else:
                result.changes.append(change)
        return result

    def record(self, merged: Merged, out: Path) -> None:
        """Record what a merge wrote at `out`, for the next one to go by."""
        added = [triple_key(new) for _, new, *_ in merged.changes if new]
        added += sorted(key for key in self._merged if key not in self._held)
        places = str(self._path.resolve()), str(out.resolve())
        merge = PastMerge(*places, added, list(map(triple_key, merged.removed)))
        record_merge(self._note, merge, self._earlier)

    def _in_place_of_earlier_edit(
        self, change: Change, earlier_edits: Mapping[Triple, Sequence[Triple]]
    ) -> Change:
        """Aim a change at what an earlier decision on the same candidate had merged, if any."""
        triple = change.old or change.new
        if triple and triple in earlier_edits and triple_key(triple) not in self._held:
            for key in map(triple_key, earlier_edits[triple]):
                if key in self._merged and key in self._held:
                    return change._replace(old=self._held[key])
        return change

    def _conflict(self, triple: Triple, now: Cell) -> str | None:
        """Return why a triple is not to be added, if there is a reason."""
        key, cell, cells = triple_key(triple), cell_key(*triple.query), self._note.cells
        has = set(now.triples or ())
        if key in has:
            return None
        then = (cells.get(key) or cells.get(cell)) if self._is_same_kb else None
        if not then or (then.triples is None and not self._kb.wide):
            return REMOVED_SINCE if key in self._merged else None
        by_owner = has - self._merged - set(then.triples or ())
        if then.had_relation and not now.had_relation:
            return COLUMN_GONE
        if then.had_subject and not now.had_subject:
            return ROW_GONE
        if key in self._merged:
            return REMOVED_SINCE
        if now.had_subject and not has and self._is_marked(triple):
            return MARKED
        if not by_owner:
            return None
        if then.triples is None:
            return None if name_key(triple.relation) in self._with_several else MAYBE_FILLED_SINCE
        if not then.triples:
            return FILLED_SINCE
        now_read = self._kb.options
        then_read = self._note.kb.options if self._note.kb else now_read
        if (then_read.split, then_read.language) != (now_read.split, now_read.language):
            return None  # The same text now gives other objects.
        return None if has.issuperset(then.triples) else CHANGED_SINCE

    def _is_marked(self, triple: Triple) -> bool:
        """Return whether a cell without objects has a mark such as n/a, and so is no gap."""
        is_sheet_cell = name_key(triple.relation) in self._columns_with_gaps
        return is_sheet_cell and cell_key(*triple.query) not in self._gaps

    @cached_property
    def _columns_with_gaps(self) -> set[str]:
        columns = self._kb.columns.items()
        return {name_key(name) for name, column in columns if column.kind != "tick"}

    @cached_property
    def _with_several(self) -> set[str]:
        cells = self._kb.table.group_by(Query._fields).aggregate([("object", "count_distinct")])
        several = cells.filter(pc.field("object_count_distinct") > 1)
        return set(map(name_key, several["relation"].unique().to_pylist()))

    @cached_property
    def _is_same_kb(self) -> bool:
        """Return False for a knowledge base that has none of the noted one's subjects."""
        noted = self._note.kb
        return not noted or not set(noted.subjects).isdisjoint(
            map(subject_key, subjects_of(self._kb))
        )
