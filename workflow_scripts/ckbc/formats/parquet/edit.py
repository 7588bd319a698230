"""Edits of a Parquet file, whose columns keep their types."""

from bisect import bisect_right
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.formats.parquet.read import column_cells, without_pandas_metadata
from ckbc.formats.tables.cells import cell_text
from ckbc.formats.tables.contents import Contents
from ckbc.formats.tables.edits import Edits
from ckbc.formats.tables.storage import Storage, as_number
from ckbc.formats.tables.values import UnwritableError


class ParquetStorage(Storage):
    """A column takes only what its type can hold."""

    def __init__(self, contents: Contents, source: Path) -> None:
        super().__init__(contents)
        self.types = pq.read_schema(source).types

    def value(self, at: int, relation: str, text: str) -> str:
        text = super().value(at, relation, text)
        if at >= len(self.types) or self.types[at] == pa.null():
            return text
        if pa.types.is_integer(self.types[at]) or pa.types.is_floating(self.types[at]):
            text = as_number(text) or text
        try:
            return cell_text(column_cells(_array([text], self.types[at]))[0], "cell")
        except pa.ArrowException:
            raise UnwritableError(f"not of its column's type, {self.types[at]}") from None


def edit_parquet(edits: Edits, source: Path, out: Path) -> None:
    table = pq.ParquetFile(source).read()
    for at, field in enumerate(table.schema):
        if field.type == pa.null():  # An empty column has no type of its own yet.
            table = table.set_column(at, field.name, table[at].cast(pa.string()))
    for new in edits.new_columns.values():
        table = table.append_column(new, pa.nulls(len(table), pa.string()))
    kept = [number for number in range(1, len(table) + 1) if number not in edits.deleted]
    end = bisect_right(kept, edits.last.number)
    columns = []
    for at, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        edited = {number: cells[at] for number, cells in edits.cells.items() if at in cells}
        values = [*edited.values(), *(cells.get(at) for cells in edits.appended)]
        new_values = _array([None if value == "" else value for value in values], field.type)
        # The new values are put after the old, and each row picks its own.
        moved = {number: place for place, number in enumerate(edited, len(table))}
        places = [moved.get(number, number - 1) for number in kept]
        places[end:end] = range(len(table) + len(edited), len(table) + len(values))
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
