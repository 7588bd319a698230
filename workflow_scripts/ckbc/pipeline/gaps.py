"""Planning a fill: each relation's kind, and which gaps and new subjects to ask about."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from ckbc.errors import CkbcError
from ckbc.kb.columns import Column
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.schema import RelationKind, common_relations, likely_gaps, relation_kinds
from ckbc.kb.text import Spellings
from ckbc.kb.triples import Query, check_relation, checked_query, distinct_queries
from ckbc.progress import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FillPlan:
    """What to ask of a knowledge base."""

    kb: KnowledgeBase
    kinds: dict[str, RelationKind]
    gaps: list[Query]
    of_new_subjects: list[Query]

    @property
    def queries(self) -> list[Query]:
        """Return the gaps, and then the new subjects' queries."""
        return [*self.gaps, *self.of_new_subjects]

    def as_table(self) -> pa.Table:
        """Return the queries as a table."""
        columns = [[query[at] for query in self.queries] for at in range(2)]
        return pa.table(columns, pa.schema([(name, pa.string()) for name in Query._fields]))

    def schema(self) -> str:
        """Return a table of each relation's kind, its number of queries, and its sentence."""
        from tabulate import tabulate

        gaps, new = (
            Counter(query.relation for query in queries)
            for queries in (self.gaps, self.of_new_subjects)
        )
        rows = [
            [
                name,
                *_described(self.kb.columns.get(name)),
                "many" if kind.many else "one",
                f"{'closed' if kind.closed else 'open'}, {len(kind.objects):,}",
                gaps[name],
                new[name],
                self.kb.wording.templates[name],
            ]
            for name, kind in self.kinds.items()
        ]
        of_sheet = ["Kind", "Separator"] if self.kb.columns else []
        header = ["Relation", *of_sheet, "Objects", "Vocabulary", "Gaps", "New", "Sentence"]
        return tabulate(rows, header, disable_numparse=[0])


def _described(column: Column | None) -> list[str]:
    """Return the kind and the separator of a wide sheet's column, in words."""
    if column is None:
        return []
    names = {None: ";", "": "none", "\n": "line break"}
    separator = names.get(column.separator) or str(column.separator).strip() or "space"
    return [column.kind if column.fillable else f"{column.kind} (not asked)", separator]


def kinds_of(kb: KnowledgeBase, **overrides: Iterable[str] | None) -> dict[str, RelationKind]:
    """Return each relation's kind. The user may name some as `one`, `many`, `closed` or `open`."""
    kinds = relation_kinds(kb.triples, (gap.relation for gap in kb.gaps))
    for kind, opposite in (("many", "one"), ("closed", "open")):
        said, denied = (list(overrides.get(name) or ()) for name in (kind, opposite))
        for relation in [*said, *denied]:
            check_relation(relation, kinds)
            if relation in said and relation in denied:
                raise CkbcError(f"{relation} is given as both {kind} and {opposite}. Choose.")
            change: dict[str, Any] = {kind: relation in said}
            kinds[relation] = replace(kinds[relation], **change)
    return kinds


def plan_fill(
    kb: KnowledgeBase,
    kinds: dict[str, RelationKind],
    new: Sequence[str] = (),
    gaps: Iterable[Sequence[str]] | None = None,
    only: Sequence[str] = (),
) -> FillPlan:
    """Plan to ask the given `gaps`, or else those found, and the `new` subjects' relations."""
    for relation in only:
        check_relation(relation, kinds)
    subjects = Spellings(
        row.subject for row in [*kb.gaps, *distinct_queries(kb.triples), *sorted(kb.inapplicable)]
    )
    # No model knows a link or a code, so those are asked only by name.
    unasked = {name for name, column in kb.columns.items() if not column.fillable} - set(only)
    if gaps is None:
        found = kb.gaps if kb.wide else likely_gaps(kb.triples)
        found = [gap for gap in found if gap.relation not in unasked]
    else:
        given = (checked_query(subject, relation, kinds) for subject, relation in gaps)
        found = [Query(subjects.adopt(subject), relation) for subject, relation in given]
    found = [gap for gap in dict.fromkeys(found) if not only or gap.relation in only]
    found = [gap for gap in found if gap not in kb.inapplicable]

    if old := [name for name in dict.fromkeys(new) if subjects.of(name)]:
        log.info(
            f"{counted(len(old), 'new subject')}, such as {old[0]!r}, "
            "will be asked only what the knowledge base lacks, since it has them already."
        )
    relations = only or (list(kinds) if kb.wide else common_relations(kb.triples))
    relations = [name for name in relations if name not in unasked]
    taken = {*found, *distinct_queries(kb.triples), *kb.inapplicable}
    queries = (Query(subjects.adopt(name), relation) for name in new for relation in relations)
    return FillPlan(
        kb, kinds, found, [query for query in dict.fromkeys(queries) if query not in taken]
    )
