"""Grids from RDF: a row for each fact, under the number of its statement."""

from dataclasses import replace
from typing import IO

from ckbc.formats.rdf.graph import Graph
from ckbc.formats.rdf.syntax import Document
from ckbc.formats.tables.grid import STATEMENT, Grid, Row
from ckbc.kb.triples import Triple


def rdf_grid(source: str, text: IO[str], suffix: str, language: str) -> Grid:
    graph = Graph(Document(source, text, suffix), language)
    rows = (Row(fact.number, fact.names) for fact in graph.facts())
    return replace(Grid.of(source, STATEMENT, rows, Triple._fields), left_out=graph.left_out)
