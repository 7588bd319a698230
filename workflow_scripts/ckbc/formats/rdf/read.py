"""Grids from RDF. None of the syntaxes that are read can refer to another document."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any
from urllib.parse import unquote

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from ckbc.errors import CkbcError
from ckbc.formats.tables.grid import Grid, Row
from ckbc.kb.triples import Triple

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
LABEL = NamedNode("http://www.w3.org/2000/01/rdf-schema#label")
STATEMENT = NamedNode(f"{RDF}Statement")
NO_BASE = "file:///"
"""Stands in for the base of relative IRIs, in a file that gives none."""
CONCEPTNET = re.compile(r"^https?://(api\.)?conceptnet\.io(?=/[cr]/)")


def rdf_grid(source: str, text: IO[str], suffix: str, language: str) -> Grid:
    left_out: Counter[str] = Counter()

    def statements() -> Iterator[list[Any]]:
        # Blank nodes are numbered, since the parser names them at random on each pass.
        blanks: dict[BlankNode, int] = {}
        text.seek(0)
        try:
            for quad in parse(text, RdfFormat.from_extension(suffix[1:]), base_iri=NO_BASE):
                yield [
                    blanks.setdefault(term, len(blanks)) if isinstance(term, BlankNode) else term
                    for term in quad.triple
                ]
        except SyntaxError as error:
            raise CkbcError(f"{source} is not valid RDF. {error.msg}. Correct it there.") from None

    # A label may come after its node's other statements. The wanted language wins, then none.
    labels: dict[Any, tuple[int, str]] = {}
    descriptions = set()
    for node, predicate, label in statements():
        if isinstance(node, int) and label == STATEMENT:
            descriptions.add(node)
        if predicate == LABEL and isinstance(label, Literal):
            rank = {language: 0, "": 1}.get((label.language or "").partition("-")[0], 2)
            if node not in labels or rank < labels[node][0]:
                labels[node] = (rank, label.value)

    def rows() -> Iterator[Row]:
        for number, (subject, predicate, object_) in enumerate(statements(), 1):
            cells = [
                labels[term][1] if term in labels else name_of(term, space)
                for term, space in ((subject, " "), (predicate, "_"), (object_, " "))
            ]
            if predicate == LABEL:
                left_out["giving a name (rdfs:label)"] += 1
            elif None in cells and subject in descriptions:
                left_out["describing a statement"] += 1
            elif None in cells:
                left_out["with a node that has no name"] += 1
            else:
                yield Row(number, cells)

    return replace(Grid.of(source, "statement", rows(), Triple._fields), left_out=left_out)


def name_of(term: Any, space: str) -> str | None:
    """Return a literal's text, or the last part of an IRI with `space` for its underscores."""
    if not isinstance(term, NamedNode):
        return term.value if isinstance(term, Literal) else None
    if CONCEPTNET.match(term.value):
        return unquote(CONCEPTNET.sub("", term.value))
    return unquote(re.split("[/#]", term.value.rstrip("/#"))[-1]).replace("_", space)
