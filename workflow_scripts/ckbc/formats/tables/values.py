"""A table's rows as plain values, for the formats that write a row at a time."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

Batches = Iterable[pa.RecordBatch]
to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class UnwritableError(Exception):
    """Something that a file cannot hold. In a merge, its message follows "skipped 3"."""


def rows_in(batches: Batches) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: pa.Array) -> list[Any]:
    values = column.to_pylist()
    if _is_written_as_text(column.type):
        return [None if value is None else str(value) for value in values]
    if not pa.types.is_floating(column.type):
        return values
    # Neither JSON nor xlsx has numbers for "nan" and "-inf".
    return [value if value is None or math.isfinite(value) else str(value) for value in values]


def _is_written_as_text(kind: pa.DataType) -> bool:
    """Return whether only Parquet stores a type as such: dates, decimals, bytes and the like."""
    return not (
        pa.types.is_nested(kind)
        or pa.types.is_integer(kind)
        or pa.types.is_floating(kind)
        or kind in (pa.string(), pa.large_string(), pa.bool_())
    )
