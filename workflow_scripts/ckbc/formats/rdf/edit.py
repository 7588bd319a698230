"""Edits of N-Triples and Turtle. New statements use the file's own nodes where it has them."""

import io
import logging
import re
from pathlib import Path
from typing import Any

import pyoxigraph as rdf

from ckbc.errors import CkbcError
from ckbc.formats.rdf.read import NO_BASE
from ckbc.formats.rdf.write import CONCEPTS, RELATIONS, labels_for, node_for
from ckbc.formats.tables.edits import Cells, Edits
from ckbc.formats.text.edit import BOM, with_lines
from ckbc.kb.text import normalise_space

log = logging.getLogger(__name__)


def edit_rdf(name: str, edits: Edits, source: Path, out: Path) -> None:
    text = source.read_bytes().decode().removeprefix(BOM)
    syntax = rdf.RdfFormat.from_extension(source.suffix[1:].lower())
    parser = rdf.parse(text, syntax, base_iri=NO_BASE)
    statements = {number: quad.triple for number, quad in enumerate(parser, 1)}
    terms = _Terms(edits, statements)
    rows = {row.number: dict(enumerate(row.cells)) for row in edits.rows}
    new = [*(rows[number] | cells for number, cells in edits.cells.items()), *edits.appended]
    gone = edits.deleted.union(edits.cells)
    if gone and syntax == rdf.RdfFormat.N_TRIPLES:
        lines = list(io.StringIO(text, newline=""))
        stating = [at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
        dropped = {stating[number - 1] for number in gone}
        text = "".join(line for at, line in enumerate(lines) if at not in dropped)
    elif gone:
        kept = (statement for number, statement in statements.items() if number not in gone)
        text = (rdf.serialize(kept, format=syntax, prefixes=parser.prefixes) or b"").decode()
        if f"<{NO_BASE}" in text:
            raise CkbcError(
                f"{name} has relative IRIs, which taking a statement out would change. "
                "Give it a @base, and merge again."
            )
        log.warning(f"To take statements out, {name} was laid out anew, without its comments.")
    added = dict.fromkeys(
        f"{statement} ." for cells in new for statement in terms.statements(cells)
    )
    out.write_bytes(with_lines(text, list(added), "\n").encode())


class _Terms:
    """A file's nodes and predicates by name, and how it gives each relation's objects."""

    def __init__(self, edits: Edits, statements: dict[int, rdf.Triple]) -> None:
        self.nodes: dict[str, Any] = {}
        self.predicates: dict[str, Any] = {}
        self.first_objects: dict[str, Any] = {}
        for number, cells in edits.rows:
            subject, relation, object_ = map(normalise_space, cells)
            statement = statements[number]
            self.predicates.setdefault(relation, statement.predicate)
            self.first_objects.setdefault(relation, statement.object)
            for text, term in (subject, statement.subject), (object_, statement.object):
                if isinstance(term, rdf.NamedNode):
                    self.nodes.setdefault(text, term)
        self.taken = {node.value for node in (*self.nodes.values(), *self.predicates.values())}

    def statements(self, cells: Cells) -> list[rdf.Triple]:
        """Return the statement for a row's triple, after the labels that its new nodes need."""
        labels: list[rdf.Triple] = []

        def node(name: str, known: dict[str, Any], namespace: str, space: str) -> Any:
            if name not in known:
                first = next((term.value for term in known.values()), "")
                file_namespace = re.sub(r"[^/#]*$", "", first)
                if file_namespace and not file_namespace.startswith(NO_BASE):
                    taken = node_for(name, file_namespace, space).value in self.taken
                    namespace = namespace if taken else file_namespace
                known[name] = node_for(name, namespace, space)
                labels.extend(labels_for(known[name], name, space))
            return known[name]

        subject, relation, text = (normalise_space(cells[at]) for at in range(3))
        parts = [
            node(subject, self.nodes, CONCEPTS, " "),
            node(relation, self.predicates, RELATIONS, "_"),
        ]
        if isinstance(model := self.first_objects.get(relation), rdf.Literal):
            parts.append(rdf.Literal(text, language=model.language))
        else:
            parts.append(node(text, self.nodes, CONCEPTS, " "))
        return [*labels, rdf.Triple(*parts)]
