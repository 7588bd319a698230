"""Cases, and their column in Parquet files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.kb.triples import TRIPLE_SCHEMA, Query, to_queries, write_parquet


class Case(NamedTuple):
    subject: str
    relation: str
    object: str
    similarity: float | None
    """The retriever's score; None for a case drawn at random."""


CASES_TYPE = pa.list_(pa.struct([*TRIPLE_SCHEMA, pa.field("similarity", pa.float32())]))


def write_cases(queries: Sequence[Query], cases: Sequence[Sequence[Case]], path: Path) -> None:
    """One row for each query, its cases with the nearest first."""
    columns = {
        "subject": [query.subject for query in queries],
        "relation": [query.relation for query in queries],
        "cases": pa.array(cases, CASES_TYPE),
    }
    write_parquet(pa.table(columns), path)


def read_cases(path: Path) -> dict[Query, list[Case]]:
    table = pq.read_table(path)
    cases = ([Case(**case) for case in row] for row in table["cases"].to_pylist())
    return dict(zip(to_queries(table), cases, strict=True))
