"""Grids from Parquet files and Arrow tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ckbc.formats.tables.grid import Grid, Row
from ckbc.formats.tables.limits import check_size

BATCH_ROWS = 4096


def table_grid(source: str, table: pa.Table) -> Grid:
    grid = Grid.of(source, "row", _rows(table.to_batches(BATCH_ROWS)), table.column_names)
    return replace(grid, typed=lambda: table)


def parquet_grid(source: str, path: Path | IO[bytes], size: int) -> Grid:
    _check_unpacked_size(source, path, size)
    file = pq.ParquetFile(path, page_checksum_verification=True)
    batches = file.iter_batches(BATCH_ROWS, use_threads=False)
    grid = Grid.of(source, "row", _rows(batches), file.schema_arrow.names)
    return replace(grid, typed=lambda: pq.ParquetFile(path).read())


def without_pandas_metadata(table: pa.Table) -> dict[bytes, bytes] | None:
    """Return a table's metadata without pandas's, which is wrong once rows or columns change."""
    return {
        key: value for key, value in (table.schema.metadata or {}).items() if key != b"pandas"
    } or None


def _check_unpacked_size(source: str, path: Path | IO[bytes], packed: int) -> None:
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    check_size(source, sum(group.total_byte_size for group in groups), packed)
    # Those sizes count a repeated value once. Add up the repeats without expanding them.
    unpacked = 0
    with pq.ParquetFile(path, read_dictionary=list(range(metadata.num_columns))) as file:
        for batch in file.iter_batches(use_threads=False):
            unpacked += sum(map(_expanded_bytes, batch.columns))
            check_size(source, unpacked, packed)


def _expanded_bytes(column: pa.Array) -> int:
    if _is_list(column.type):
        return _expanded_bytes(column.flatten())
    if pa.types.is_struct(column.type):
        return sum(map(_expanded_bytes, column.flatten()))
    if pa.types.is_dictionary(column.type):
        lengths = pc.binary_length(column.dictionary).take(column.indices)
        return column.indices.nbytes + (pc.sum(lengths).as_py() or 0)
    return column.nbytes


def _rows(batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    cells = (
        row for batch in batches for row in zip(*map(column_cells, batch.columns), strict=True)
    )
    return (Row(*numbered) for numbered in enumerate(cells, 1))


def column_cells(column: pa.Array) -> list[Any]:
    """Return a column's values as a grid holds them."""
    kind = column.type
    if pa.types.is_nested(kind.value_type if _is_list(kind) else kind):
        return [{}] * len(column)  # Such as the predictions' cases: never text, and slow to unpack.
    if pa.types.is_binary(kind) or pa.types.is_temporal(kind):
        try:
            return column.cast(pa.string()).to_pylist()
        except pa.ArrowInvalid:
            return [{}] * len(column)
    return column.to_pylist()


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
