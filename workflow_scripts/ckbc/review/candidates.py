"""Reading proposed triples, with the scores and cases that their file has."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import normalise_space
from ckbc.kb.reading.arrow import BATCH_ROWS
from ckbc.kb.reading.grid import Grid, Row, is_filled
from ckbc.kb.reading.layouts import ROLES, Request, find_layout
from ckbc.kb.reading.sources import open_grid
from ckbc.kb.reading.tuples import EMPTY_CELL, read_entries
from ckbc.retrieval.cases import Case

CASES = TypeAdapter(list[Case])
CUT_OFF = ", cut off at the token limit"
"""Ends the origin of such a candidate."""


class Candidate(NamedTuple):
    subject: str
    relation: str
    object: str
    score: float | None
    cases: list[Case]
    origin: str


@dataclass(frozen=True)
class _WatchedGrid(Grid):
    """Tells which row an entry came from, which the reader does not."""

    latest: list[Row] = field(default_factory=list)

    def rows(self, start: int) -> Iterator[Row]:
        for row in super().rows(start):
            self.latest[:] = [row]
            yield row


def read_candidates(
    path: Path, options: ReadOptions, left_out: Counter[str]
) -> Iterator[Candidate]:
    request = Request(ROLES, options.columns, predictions=True)
    with open_grid(path, options, request.has_header, len(ROLES)) as plain:
        grid = _WatchedGrid(**vars(plain))
        header = list(find_layout(grid, request).header) if grid.sample else []
        column = header.index("cases") if "cases" in header else None
        flag = header.index("cut_off") if "cut_off" in header else None
        nested = _parquet_cases(path)
        for subject, relation, written, score in read_entries(grid, request, left_out):
            [(number, cells)] = grid.latest
            cell = None if column is None else cells[column]
            if cell == {}:  # The reader leaves Parquet's nested cells packed.
                cell = next((cases for row, cases in nested if row == number), cell)
            if object_ := normalise_space(written):
                origin = f"{path.name}, {grid.unit} {number}"
                if flag is not None and str(cells[flag]).lower() == "true":
                    origin += CUT_OFF
                yield Candidate(subject, relation, object_, score, _cases(cell, grid), origin)
            else:
                left_out[EMPTY_CELL] += 1


def _parquet_cases(path: Path) -> Iterator[tuple[int, Any]]:
    if {".parquet", ".pq"}.isdisjoint(map(str.lower, path.suffixes)):
        return
    with pa.input_stream(path) as stream:
        file = pq.ParquetFile(pa.BufferReader(stream.read()))
    batches = file.iter_batches(BATCH_ROWS, columns=["cases"])
    yield from enumerate((cell for batch in batches for cell in batch[0].to_pylist()), start=1)


def _cases(cell: Any, grid: _WatchedGrid) -> list[Case]:
    if not is_filled(cell):
        return []
    try:
        return CASES.validate_json(cell) if isinstance(cell, str) else CASES.validate_python(cell)
    except ValidationError:
        raise grid.fault(
            grid.latest[0].number,
            "has cases that are not as `ckbc complete` writes them. Empty the cell, or rename "
            "the column.",
        ) from None
