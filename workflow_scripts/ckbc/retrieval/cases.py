"""Cases and case bases, one at a time and as Arrow tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.config.settings import Scope
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, Triple, to_queries, to_table


class Case(NamedTuple):
    subject: str
    relation: str
    object: str
    similarity: float | None
    """The retriever's score; None for a case drawn at random."""


CASES_TYPE = pa.list_(pa.struct([*TRIPLE_SCHEMA, pa.field("similarity", pa.float32())]))


CasesByQuery = Mapping[Query, Sequence[Case]]
"""Each query's cases, nearest first."""


def pool_of(relation: str, scope: Scope) -> str:
    """Return the key that a query shares with the cases that it may be given."""
    return relation if scope == "relation" else ""


def cases_table(found: CasesByQuery) -> pa.Table:
    return pa.table(
        {
            "subject": [query.subject for query in found],
            "relation": [query.relation for query in found],
            "cases": pa.array(found.values(), CASES_TYPE),
        }
    )


def cases_in(table: pa.Table) -> dict[Query, list[Case]]:
    cases = ([Case(**case) for case in row] for row in table["cases"].to_pylist())
    return dict(zip(to_queries(table), cases, strict=True))


def read_cases(paths: Iterable[Path]) -> dict[Query, list[Case]]:
    return {
        query: cases for path in paths for query, cases in cases_in(pq.read_table(path)).items()
    }


def case_base_of(triples: Iterable[Triple]) -> pa.Table:
    """Return a table of each triple once, sorted so that a relation is one range of rows."""
    return to_table(sorted(set(triples), key=lambda triple: (triple.relation, triple)))


def queries_of(triples: Iterable[Triple | Query]) -> pa.Table:
    """Return a table of each query once, in order of first appearance."""
    queries = dict.fromkeys((triple.subject, triple.relation) for triple in triples)
    return pa.table(list(zip(*queries, strict=True)), names=Query._fields)


def with_vectors(table: pa.Table, vectors: np.ndarray) -> pa.Table:
    values = pa.array(vectors.astype(np.float32, copy=False).reshape(-1))
    return table.append_column(
        "vector", pa.FixedSizeListArray.from_arrays(values, vectors.shape[1])
    )


def vectors_of(table: pa.Table | pa.RecordBatch) -> np.ndarray:
    column = table["vector"]
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    return column.flatten().to_numpy().reshape(len(table), column.type.list_size)
