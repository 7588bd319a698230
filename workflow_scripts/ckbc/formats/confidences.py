"""Carrying a file's `confidence` column along with the triples that were read from it."""

from collections import defaultdict, deque
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ckbc.config.options import Source
from ckbc.formats.reading import open_rows, read_rows
from ckbc.formats.tables.layouts import Request
from ckbc.formats.tables.row_reader import ReadReport
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import name_key
from ckbc.kb.triples import Triple, to_triples


def confidences_in(source: Source, kb: KnowledgeBase) -> pa.Array | None:
    """Return the confidence of each row of `kb.table`, if its source has such a column."""
    if kb.wide or not (kb.path or isinstance(source, pa.Table)):
        return None
    with open_rows(
        source, kb.options, Request.for_kb(kb.options), "triple", ReadReport()
    ) as reader:
        if "confidence" not in (name_key(str(name)) for name in reader.layout.header):
            return None
    rows = read_rows(source, kb.options)
    names = [name for name in rows.table.column_names if name_key(name) == "confidence"]
    if not names:  # The user took that column for the objects.
        return None
    by_triple: dict[Triple, deque[Any]] = defaultdict(deque)
    cells = rows.table[names[0]].to_pylist()
    for triple, label, cell in zip(to_triples(rows.table), rows.labels, cells, strict=True):
        if label is not False:
            by_triple[triple].append(None if cell == "" else cell)
    column = pa.array(
        [by_triple[one].popleft() if by_triple[one] else None for one in to_triples(kb.table)]
    )
    with suppress(pa.ArrowException):  # Words such as "high" stay as they are.
        return column.cast(pa.float64())
    return column
