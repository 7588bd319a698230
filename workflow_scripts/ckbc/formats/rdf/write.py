"""Triples as RDF that `rdf/read.py` reads back as the same words.

A row's further columns, such as `confidence`, describe an rdf:Statement for its triple. A row that
is incomplete or labelled false is only described so, and not stated.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyoxigraph as rdf

from ckbc.formats.rdf.terms import (
    COLUMNS,
    CONCEPTS,
    LABEL,
    RDF,
    RDFS,
    RELATIONS,
    STATEMENT,
    TYPE,
    name_of,
)
from ckbc.formats.tables.values import to_json
from ckbc.formats.tables.vocabulary import label_of
from ckbc.kb.text import name_key
from ckbc.kb.triples import Triple

PREFIXES = {
    "": CONCEPTS,
    "relation": RELATIONS,
    "column": COLUMNS,
    "rdf": RDF,
    "rdfs": RDFS,
}
PARTS = dict(zip(Triple._fields, ("subject", "predicate", "object"), strict=True))


def node_for(name: str, namespace: str, space: str) -> rdf.NamedNode:
    """Return a name's IRI, distinct for each name. An underscore in it stands for `space`."""

    def escaped(found: re.Match[str]) -> str:
        return "_" if found[0] == space else "%5F" if found[0] == "_" else quote(found[0], safe="")

    return rdf.NamedNode(namespace + re.sub(r"[^\w-]|_", escaped, name))


def _labels_for(node: rdf.NamedNode, name: str, space: str) -> list[rdf.Triple]:
    """Return the statement that labels a node, or an empty list if its IRI gives the name."""
    return [] if name_of(node, space) == name else [rdf.Triple(node, LABEL, rdf.Literal(name))]


def write_rdf(names: Sequence[str], rows: Iterable[Sequence[Any]], path: Path) -> None:
    syntax = rdf.RdfFormat.from_extension(path.suffix[1:].lower())
    with path.open("wb") as file:
        rdf.serialize(_statements(names, rows), file, syntax, prefixes=PREFIXES)


def _statements(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[rdf.Triple]:
    labelled: set[rdf.Triple] = set()
    for number, values in enumerate(rows, 1):
        row = {
            name: cell for name, cell in zip(names, values, strict=True) if cell not in (None, "")
        }
        nodes = {}
        for role in filter(row.__contains__, PARTS):
            namespace, space = (RELATIONS, "_") if role == "relation" else (CONCEPTS, " ")
            name = str(row.pop(role))
            nodes[role] = node_for(name, namespace, space)
            for label in set(_labels_for(nodes[role], name, space)) - labelled:
                labelled.add(label)
                yield label
        is_false = any(name_key(name) == "label" and label_of(row[name]) is False for name in row)
        if len(nodes) == len(PARTS) and not is_false:
            yield rdf.Triple(*nodes.values())
        if row or len(nodes) < len(PARTS):
            about = rdf.BlankNode(f"row{number}")
            yield rdf.Triple(about, TYPE, STATEMENT)
            for role, node in nodes.items():
                yield rdf.Triple(about, rdf.NamedNode(RDF + PARTS[role]), node)
            for name, value in row.items():
                yield rdf.Triple(about, node_for(name, COLUMNS, "_"), _literal(value))


def _literal(value: Any) -> rdf.Literal:
    nested = isinstance(value, list | dict)
    return rdf.Literal(to_json(value) if nested else value)
