"""Find each query's nearest cases."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.config.settings import Scope
from ckbc.kb.triples import Query, Triple, to_queries, write_parquet
from ckbc.retrieval.cases import Case, cases_table, vectors_of
from ckbc.retrieval.index import CaseIndex, read_index


def main(base: Path, faiss: Path, queries: Path, cases: Path, count: int, scope: Scope) -> None:
    case_index = CaseIndex(
        pq.read_table(base, columns=list(Triple._fields)), read_index(faiss), scope
    )
    found: dict[Query, list[Case]] = {}
    for batch in pq.ParquetFile(queries, buffer_size=1 << 20, pre_buffer=False).iter_batches(32768):
        block = to_queries(batch)
        found.update(zip(block, case_index.search(block, vectors_of(batch), count), strict=True))
    write_parquet(cases_table(found), cases)
