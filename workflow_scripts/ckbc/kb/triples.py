"""Triples and queries, one at a time and as Arrow tables."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.errors import CkbcError, suggest
from ckbc.files import atomic
from ckbc.kb.text import normalise_space


class Query(NamedTuple):
    subject: str
    relation: str


class Triple(NamedTuple):
    subject: str
    relation: str
    object: str

    @property
    def query(self) -> Query:
        return Query(self.subject, self.relation)


TRIPLE_SCHEMA = pa.schema([(name, pa.string()) for name in Triple._fields])


def to_table(triples: Sequence[Triple]) -> pa.Table:
    columns = [[triple[field] for triple in triples] for field in range(3)]
    return pa.table(columns, schema=TRIPLE_SCHEMA)


def to_triples(table: pa.Table) -> list[Triple]:
    return list(map(Triple, *(table[name].to_pylist() for name in Triple._fields)))


def to_queries(table: pa.Table) -> list[Query]:
    return list(map(Query, *(table[name].to_pylist() for name in Query._fields)))


def distinct_queries(triples: Iterable[Triple]) -> list[Query]:
    """Return each distinct query of the triples, in order of first appearance."""
    return list(dict.fromkeys(triple.query for triple in triples))


def objects_by_query(triples: Iterable[Triple]) -> dict[Query, list[str]]:
    """Return each query's objects, repeats included, in order of first appearance."""
    objects: dict[Query, list[str]] = {}
    for triple in triples:
        objects.setdefault(triple.query, []).append(triple.object)
    return objects


def check_relation(relation: str, relations: Collection[str]) -> None:
    """Refuse a relation that is not among these."""
    if relation not in relations:
        raise CkbcError(f"There is no relation {relation!r}. {suggest(relation, relations)}")


def checked_query(subject: str, relation: str, relations: Collection[str]) -> Query:
    """Return a user's query with its white space as a knowledge base has it, or refuse it."""
    query = Query(normalise_space(subject), normalise_space(relation))
    if not query.subject:
        raise CkbcError("The subject is empty. Give a word or a phrase.")
    check_relation(query.relation, relations)
    return query


def read_parquet_triples(path: Path) -> list[Triple]:
    """Read triples that ckbc itself wrote; users' files go through `ckbc.formats`."""
    return to_triples(pq.read_table(path, columns=list(Triple._fields)))


def write_parquet(table: pa.Table, path: Path) -> None:
    with atomic(path) as partial:
        pq.write_table(table, partial)
