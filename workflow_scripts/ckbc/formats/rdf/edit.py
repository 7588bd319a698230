"""Edits of N-Triples and Turtle. A change that cannot be written rightly is skipped, and named."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ckbc.formats.changes import ALREADY_THERE, Change, Merged
from ckbc.formats.rdf.additions import Additions
from ckbc.formats.rdf.cutting import without_objects
from ckbc.formats.rdf.graph import Graph
from ckbc.formats.rdf.lines import Lines
from ckbc.formats.rdf.nodes import HOMONYM, RENAMING, Nodes
from ckbc.formats.rdf.removals import Removals
from ckbc.formats.rdf.syntax import Document
from ckbc.formats.tables.grid import Row
from ckbc.formats.tables.row_reader import clean_object
from ckbc.formats.tables.values import UnwritableError
from ckbc.formats.text.edit import BOM, with_lines
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import Triple


def edit_rdf(
    name: str,
    rows_of: Mapping[Triple, Sequence[Row]],
    planned: Merged,
    source: Path,
    out: Path,
    language: str,
) -> Merged:
    """Write `source` with the planned changes to `out`. Return those made, in the file's names."""
    text = source.read_bytes().decode()
    mark, text = BOM * text.startswith(BOM), text.removeprefix(BOM)
    with source.open(encoding="utf-8-sig", newline="") as file:
        graph = Graph(Document(name, file, source.suffix), language)
        editor = _Editor(graph, text, rows_of, planned)
        for change in planned.changes:
            try:
                editor.apply(change)
            except UnwritableError as error:
                editor.merged.skipped.append((change, str(error)))
    rest = without_objects(text, editor.gone) if editor.gone else text
    line_end = "\r\n" if "\r\n" in text else "\n"
    out.write_bytes((mark + with_lines(rest, editor.added, line_end)).encode())
    return editor.merged


class _Editor:
    def __init__(
        self, graph: Graph, text: str, rows_of: Mapping[Triple, Sequence[Row]], planned: Merged
    ) -> None:
        self.graph, self.text, self.rows_of = graph, text, rows_of
        triples = [triple for change in planned.changes for triple in change.triples]
        nodes = Nodes(graph, (name for one in triples for name in (one.subject, one.object)))
        self.additions = Additions(nodes)
        self.lines = Lines(graph.document, text)
        # A subject may be given by a synonym, an identifier or its IRI.
        meant = {*map(nodes.name, nodes.matching_nodes()), *(one.subject for one in triples)}
        self.facts = {
            fact.number: fact for fact in graph.facts() if normalise_space(fact.names[0]) in meant
        }
        self.present = {*rows_of, *(_triple(*fact.names) for fact in self.facts.values())}
        self.present -= {change.old for change in planned.changes}
        self.gone: set[int] = set()
        self.merged = Merged([], list(planned.skipped))
        self.added: list[str] = []

    @cached_property
    def removals(self) -> Removals:
        return Removals(self.graph, self.text)

    def apply(self, change: Change) -> None:
        """Make the whole of a change, or raise before any of it is made."""
        old, new = change.old, change.new
        stated = [self.facts[row.number] for row in self.rows_of[old]] if old else []
        if len({fact.subject for fact in stated}) > 1:
            raise UnwritableError(HOMONYM)
        places = [place for fact in stated for place in self.removals.places_of(fact)]
        if new:
            addition = self.additions.plan(new, stated[0] if stated else None)
            new = addition.triple
            if new == old:
                raise UnwritableError(RENAMING)
            if new in self.present:
                self.merged.skipped.append((change._replace(old=None, new=new), ALREADY_THERE))
                new = None
            else:
                self.added += [line for one in addition.statements for line in self.lines.of(*one)]
                self.additions.adopt(addition)
                self.present.add(new)
        self.gone.update(places)
        if old or new:
            self.merged.changes.append(change._replace(new=new))


def _triple(subject: str, relation: str, text: str) -> Triple:
    relation = normalise_space(relation)
    return Triple(normalise_space(subject), relation, clean_object(relation, text))
