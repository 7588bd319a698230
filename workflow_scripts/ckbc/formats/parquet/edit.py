"""Edits of a Parquet file, whose columns keep their types."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.errors import CkbcError
from ckbc.formats.parquet.read import without_pandas_metadata
from ckbc.formats.tables.edits import Edits


def edit_parquet(name: str, edits: Edits, source: Path, out: Path) -> None:
    table = pq.ParquetFile(source).read()
    for new in edits.new_columns.values():
        table = table.append_column(new, pa.nulls(len(table), pa.string()))
    kept = [number for number in range(1, len(table) + 1) if number not in edits.deleted]
    columns = []
    for at, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        edited = {number: cells[at] for number, cells in edits.cells.items() if at in cells}
        values = [*edited.values(), *(cells.get(at) for cells in edits.appended)]
        try:
            new_values = _array([None if value == "" else value for value in values], field.type)
        except pa.ArrowException:
            raise CkbcError(
                f"{name}: the column {field.name!r} is of the type {field.type}, and cannot hold "
                "what is to be added. Run `ckbc convert` on the file, and merge into the result."
            ) from None
        # The new values are put after the old, and each row picks its own.
        moved = {number: place for place, number in enumerate(edited, len(table))}
        places = [moved.get(number, number - 1) for number in kept]
        places += range(len(table) + len(edited), len(table) + len(values))
        joined = pa.chunked_array([*column.chunks, new_values], field.type)
        columns.append(joined.take(pa.array(places, pa.int64())))
    fields = [
        field.with_nullable(field.nullable or column.null_count > 0)
        for field, column in zip(table.schema, columns, strict=True)
    ]
    schema = pa.schema(fields, without_pandas_metadata(table))
    pq.write_table(pa.table(columns, schema=schema), out, write_page_checksum=True)


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    if all(value is None for value in values):
        return pa.nulls(len(values), kind)
    return pa.array(values).cast(kind)
