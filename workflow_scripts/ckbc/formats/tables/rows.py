"""A file's rows with all their cells, for commands that write them back with a further column."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ckbc.files import numbered
from ckbc.formats.parquet.read import without_pandas_metadata
from ckbc.formats.tables.cells import Listed, Typed
from ckbc.formats.tables.grid import ABSENT, is_filled
from ckbc.formats.tables.layouts import ROLES, Layout
from ckbc.formats.tables.row_reader import Entry, RowReader, clean_object
from ckbc.formats.tables.values import to_json
from ckbc.kb.triples import Triple, to_table


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    """A row for each triple: subject, relation and object, then the input's other columns.

    The text is empty where a row lacks it.
    """
    labels: list[bool | None]
    """For each of the table's rows; None where it is labelled neither true nor false."""


def collect_rows(reader: RowReader) -> Rows:
    triples, sources, labels = [], [], []
    for row, entries in reader.rows():
        if not entries and not reader.layout.wide:
            entries = [Entry("", "", "", None)]
        for subject, relation, written, _ in entries:
            triples.append(Triple(subject, relation, clean_object(relation, written)))
            sources.append(row)
            labels.append(reader.label(row.cells))
    table, layout = to_table(triples), reader.layout
    stored = reader.grid.typed() if reader.grid.typed else None
    if stored is not None:
        stored = stored.take(pa.array([row.number - 1 for row in sources], pa.int64()))
        table = table.replace_schema_metadata(without_pandas_metadata(stored))
    for at in sorted(set(range(layout.most_cells)) - _triple_columns(layout)):
        cells = [row.cells[at] if at < len(row.cells) else None for row in sources]
        name = _name(layout, at, labels)
        if name or any(map(is_filled, cells)):
            name = free_column_name(name or f"column_{at + 1}", table.column_names)
            table = table.append_column(name, _column(cells) if stored is None else stored[at])
    return Rows(table, labels)


def free_column_name(name: str, taken: Sequence[str]) -> str:
    return next(candidate for candidate in numbered(name, "_") if candidate not in taken)


def _triple_columns(layout: Layout) -> set[int]:
    if layout.unpack:  # Its cells say more than their triple does, so all are kept.
        return set()
    roles = (at for role, at in layout.columns.items() if role in ROLES)
    return {*roles, *layout.lists.values(), *layout.wide}


def _name(layout: Layout, at: int, labels: list[bool | None]) -> str:
    if layout.header:
        return str(layout.header[at]) if is_filled(layout.header[at]) else ""
    role = next((role for role, column in layout.columns.items() if column == at), "")
    # Under the name `weight`, a false row would be read back as true.
    return "" if layout.unpack else "label" if role == "weight" and False in labels else role


def _column(cells: list[Any]) -> pa.Array:
    """Build a column of the cells' common type, or of text if they have none."""
    values = list(map(stored_value, cells))
    if any(not isinstance(value, str | None) for value in values):
        with suppress(pa.ArrowException, OverflowError):
            column = pa.array([None if value == "" else value for value in values])
            if "struct<>" not in str(column.type):  # Parquet has no record without fields.
                return column
    texts = [
        cell if isinstance(cell, str) else None if value is None else to_json(value)
        for cell, value in zip(cells, values, strict=True)
    ]
    return pa.array(texts, pa.string())


def stored_value(cell: Any) -> Any:
    """Return a cell as its file stores it, with numbers as numbers and not as text."""
    if isinstance(cell, Listed):
        return cell.objects
    if isinstance(cell, list):
        return list(map(stored_value, cell))
    if isinstance(cell, dict):
        return {key: stored_value(value) for key, value in cell.items()}
    return cell.value if isinstance(cell, Typed) else None if cell is ABSENT else cell
