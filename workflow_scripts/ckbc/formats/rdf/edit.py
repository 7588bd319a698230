"""Edits of N-Triples and Turtle. A change that cannot be written rightly is skipped, and named."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from ckbc.formats.changes import ALREADY_THERE, Change, Merged
from ckbc.formats.rdf.additions import Additions
from ckbc.formats.rdf.graph import Graph
from ckbc.formats.rdf.lines import Lines
from ckbc.formats.rdf.nodes import HOMONYM, RENAMING, RefusedError
from ckbc.formats.rdf.removals import Removals
from ckbc.formats.rdf.syntax import Document
from ckbc.formats.tables.grid import Row
from ckbc.formats.text.edit import BOM, with_lines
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
    document = Document(name, io.StringIO(text, newline=""), source.suffix)
    document.keep_in_memory()
    graph = Graph(document, language)
    editor = _Editor(graph, text, rows_of, planned)
    for change in planned.changes:
        try:
            editor.apply(change)
        except RefusedError as error:
            editor.merged.skipped.append((change, str(error)))
    line_end = "\r\n" if "\r\n" in text else "\n"
    out.write_bytes((mark + with_lines(editor.removals.rest(), editor.added, line_end)).encode())
    return editor.merged


class _Editor:
    def __init__(
        self, graph: Graph, text: str, rows_of: Mapping[Triple, Sequence[Row]], planned: Merged
    ) -> None:
        self.rows_of = rows_of
        self.facts = {fact.number: fact for fact in graph.facts()}
        self.additions = Additions(graph, list(self.facts.values()))
        self.removals = Removals(graph, text)
        self.lines = Lines(graph.document, text)
        self.present = set(rows_of) - {change.old for change in planned.changes}
        self.merged = Merged([], list(planned.skipped))
        self.added: list[str] = []

    def apply(self, change: Change) -> None:
        """Make the whole of a change, or raise before any of it is made."""
        old, new = change.old, change.new
        stated = [self.facts[row.number] for row in self.rows_of[old]] if old else []
        if len({fact.subject for fact in stated}) > 1:
            raise RefusedError(HOMONYM)
        places = [place for fact in stated for place in self.removals.places_of(fact)]
        if new:
            addition = self.additions.plan(new, stated[0] if stated else None)
            new = addition.triple
            if new == old:
                raise RefusedError(RENAMING)
            if new in self.present:
                self.merged.skipped.append((change._replace(old=None, new=new), ALREADY_THERE))
                new = None
            else:
                self.added += [line for one in addition.statements for line in self.lines.of(*one)]
                self.additions.adopt(addition)
                self.present.add(new)
        self.removals.gone.update(places)
        if old or new:
            self.merged.changes.append(change._replace(new=new))
