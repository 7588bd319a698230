"""Build the FAISS index of a case base's vectors."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.retrieval.index import build_index, write_index


def main(vectors: Path, faiss: Path) -> None:
    file = pq.ParquetFile(vectors, buffer_size=1 << 20, pre_buffer=False)
    dimension = file.schema_arrow.field("vector").type.list_size
    write_index(build_index(file.iter_batches(8192, columns=["vector"]), dimension), faiss)
