"""Cases, and their column in Parquet files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.kb.triples import TRIPLE_SCHEMA, Query, to_queries


class Case(NamedTuple):
    subject: str
    relation: str
    object: str
    similarity: float | None
    """The retriever's score; None for a case drawn at random."""


CASES_TYPE = pa.list_(pa.struct([*TRIPLE_SCHEMA, pa.field("similarity", pa.float32())]))


CasesByQuery = Mapping[Query, Sequence[Case]]
"""Each query's cases, nearest first."""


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
    return {query: own for path in paths for query, own in cases_in(pq.read_table(path)).items()}
