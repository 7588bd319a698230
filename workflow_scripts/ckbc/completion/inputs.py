"""The forms in which a caller can hand over a knowledge base or a query."""

import logging
from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from ckbc.errors import CkbcError, suggest
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import clean_table, clean_triples, normalise_space, read_kb
from ckbc.kb.triples import Query, Triple, to_triples

log = logging.getLogger(__name__)

KnowledgeBase: TypeAlias = str | PathLike[str] | pa.Table | Iterable[Sequence[str]]


def read_options(
    columns: Sequence[str | int] | None, sheet: str | None, encoding: str | None
) -> ReadOptions:
    if columns is None:
        return ReadOptions(sheet=sheet, encoding=encoding)
    if isinstance(columns, str) or len(columns) != 3:
        raise CkbcError(f"Name three columns, for subject, relation and object, not {columns!r}.")
    subject, relation, object_ = map(str, columns)
    return ReadOptions(columns=(subject, relation, object_), sheet=sheet, encoding=encoding)


def table_of(kb: KnowledgeBase, options: ReadOptions | None = None) -> pa.Table:
    if isinstance(kb, str | PathLike):
        name, read = Path(kb).name, read_kb(Path(kb), options or ReadOptions())
    elif options and options != ReadOptions():
        raise CkbcError("`columns`, `sheet` and `encoding` are for files. Leave them out here.")
    else:
        name, read = (
            "The triples",
            clean_table(kb) if isinstance(kb, pa.Table) else clean_triples(kb),
        )
    if read.left_out:
        log.warning(f"{name}: {read.summary()}")
    return read.triples


def triples_of(kb: KnowledgeBase) -> list[Triple]:
    return to_triples(table_of(kb))


def checked_query(subject: str, relation: str, relations: Collection[str]) -> Query:
    """The query with its white space as a knowledge base has it."""
    query = Query(normalise_space(subject), normalise_space(relation))
    if not query.subject:
        raise CkbcError("The subject is empty. Give a word or a phrase.")
    check_relation(query.relation, relations)
    return query


def check_relation(relation: str, relations: Collection[str]) -> None:
    if relation not in relations:
        raise CkbcError(f"There is no relation {relation!r}. {suggest(relation, relations)}")
