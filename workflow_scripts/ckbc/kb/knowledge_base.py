"""A user's knowledge base, as every job takes it. `ckbc.formats.reading.read_kb` makes one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError, suggest
from ckbc.kb.addresses import Addresses
from ckbc.kb.columns import Column
from ckbc.kb.text import caseless
from ckbc.kb.triples import (
    Query,
    Triple,
    check_relation,
    checked_query,
    distinct_queries,
    to_triples,
)
from ckbc.kb.wording import Wording
from ckbc.progress import summarise


@dataclass(frozen=True)
class KnowledgeBase:
    """Triples and gaps, where they came from, how they were read, and their wording."""

    table: pa.Table
    """Subject, relation and object, in the file's order, repeats included."""
    rows: Sequence[int]
    """The line or row of the file that each triple came from, counted from 1."""
    gaps: list[Query]
    """A wide sheet's empty cells, row by row. Their subject or relation may be in no triple."""
    wording: Wording
    """It has each relation of the triples and the gaps."""
    path: Path | None
    """None for triples from a program."""
    options: ReadOptions
    wide: str
    """For a wide sheet, how its columns were taken, in words. Empty for any other layout."""
    left_out: dict[str, int]
    """How many tuples were left out, for each reason."""
    warnings: list[str]
    """Signs that the file was misread, each with its remedy."""
    columns: dict[str, Column] = field(default_factory=dict)
    """In a wide sheet, each relation's kind, separator and marks for a gap."""
    marked_gaps: dict[Query, str] = field(default_factory=dict)
    """The gaps whose cell holds a mark, such as NA, each with its mark."""
    total_rows: frozenset[int] = frozenset()
    """The rows of a wide sheet that add up others, and have no subject."""
    continued_rows: dict[int, int] = field(default_factory=dict)
    """For each row of a wide sheet that continues another, the row with its subject."""
    sheet: str = ""
    """The workbook's sheet that was read."""
    other_sheets: Sequence[str] = ()
    """The filled sheets that were passed over, unless the user named one."""
    inapplicable: frozenset[Query] = frozenset()
    """The cells known to have no object: those marked `-` or `n/a`, and empty lists of objects."""
    aliases: dict[Triple, tuple[str, ...]] = field(default_factory=dict)
    """The other names of each object that has several."""
    addresses: Addresses = field(default_factory=Addresses)

    @cached_property
    def triples(self) -> list[Triple]:
        """Return each distinct triple, in order of first appearance."""
        return list(dict.fromkeys(to_triples(self.table)))

    @cached_property
    def _first_rows(self) -> dict[Triple, int]:
        return dict(zip(reversed(to_triples(self.table)), reversed(self.rows), strict=True))

    def address(self, triple: Triple) -> str:
        """Return where the owner first finds a triple, such as "D17" or "line 17", or else ""."""
        number = self._first_rows.get(triple)
        return self.addresses.of(number, triple.relation) if number else ""

    def triples_about(self, subjects: Iterable[str]) -> list[Triple]:
        """Return the distinct triples of these subjects, in any letter case."""
        wanted, column = set(map(caseless, subjects)), self.table["subject"]
        spellings = [text for text in column.unique().to_pylist() if caseless(text) in wanted]
        rows = self.table.filter(pc.is_in(column, pa.array(spellings, pa.string())))
        return list(dict.fromkeys(to_triples(rows)))

    @property
    def relations(self) -> list[str]:
        """Return the relations' names, sorted."""
        return list(self.wording.phrases)

    def reworded(
        self, phrases: Mapping[str, str] | None, templates: Mapping[str, str] | None
    ) -> "KnowledgeBase":
        """Return a copy with a user's own words for some relations."""
        return replace(self, wording=self.wording.changed(phrases, templates))

    def emptied(self) -> "KnowledgeBase":
        """Return a copy that only tells how the file was read, and takes no memory."""
        table = self.table.schema.empty_table()
        return replace(self, table=table, rows=(), gaps=[], marked_gaps={})

    def queries(self, subjects: Sequence[str] = (), relations: Sequence[str] = ()) -> list[Query]:
        """Return the queries of these subjects or relations. Given both, return every pair."""
        if subjects and relations:
            pairs = product(subjects, relations)
            return [checked_query(subject, name, self.wording.phrases) for subject, name in pairs]
        for relation in relations:
            check_relation(relation, self.wording.phrases)
        queries, wanted = distinct_queries(self.triples), set(subjects)
        known = {query.subject for query in queries}
        for subject in sorted(wanted - known):
            raise CkbcError(
                f"There is no subject {subject!r}. {suggest(subject, known)} To ask about a new "
                "subject, name the relations too."
            )
        return [
            query
            for query in queries
            if (not wanted or query.subject in wanted)
            and (not relations or query.relation in relations)
        ]

    def summary(self) -> str:
        """Return the counts and the first triple, in which a misreading is plain to see."""
        counts = summarise(len(self.table), "triple", self.left_out)
        for first in self.table.slice(0, 1).to_pylist():
            relations = summarise(len(self.table["relation"].unique()), "relation", {})
            cells = ", ".join(f"{role} {text[:80]!r}" for role, text in first.items())
            counts += f"; {relations}; the first has {cells}"
        if self.wide:
            gaps = summarise(len(self.gaps), "gap", {})
            if marks := ", ".join(dict.fromkeys(self.marked_gaps.values())):
                gaps += f" ({len(self.marked_gaps):,} marked {marks})"
            counts = f"{self.wide}: {gaps}, {counts}"
        if others := ", ".join(map(repr, self.other_sheets)):
            return f"sheet {self.sheet!r}, and not {others} (choose with --sheet): {counts}"
        return counts
