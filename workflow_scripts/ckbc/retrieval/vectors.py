"""Tables of triples or queries with a `vector` column."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ckbc.kb.triples import Query, Triple, to_table


def case_base_of(triples: Iterable[Triple]) -> pa.Table:
    """Each triple once, sorted so that a relation is one range of rows."""
    return to_table(sorted(set(triples), key=lambda triple: (triple.relation, triple)))


def queries_of(triples: Iterable[Triple | Query]) -> pa.Table:
    """Each query once, in order of first appearance."""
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
