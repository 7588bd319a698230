"""Reading proposed triples, with the scores, confidences and cases that their file has."""

import logging
import re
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

log = logging.getLogger(__name__)

CASES = TypeAdapter(list[Case])
CUT_OFF = ", cut off at the token limit"
"""Ends the origin of such a candidate."""
_FURTHER_COLUMNS = ("cases", "cut_off", "confidence")


class Candidate(NamedTuple):
    subject: str
    relation: str
    object: str
    score: float | None
    cases: list[Case]
    origin: str
    confidence: float | None = None


def source_of(origin: str) -> str:
    """The file's name without the row, or the model that was asked."""
    return re.sub(r", \w+ \d+$", "", origin.removesuffix(CUT_OFF))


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
        columns = {name: header.index(name) for name in _FURTHER_COLUMNS if name in header}
        nested, unclear = _parquet_cases(path), 0
        for subject, relation, written, score in read_entries(grid, request, left_out):
            [(number, cells)] = grid.latest
            further = {name: cells[at] for name, at in columns.items() if is_filled(cells[at])}
            cell = cells[columns["cases"]] if "cases" in columns else None
            if cell == {}:  # The reader leaves Parquet's nested cells packed.
                cell = next((cases for row, cases in nested if row == number), cell)
            if object_ := normalise_space(written):
                origin = f"{path.name}, {grid.unit} {number}"
                if str(further.get("cut_off")).lower() == "true":
                    origin += CUT_OFF
                confidence = _chance(further.get("confidence"))
                unclear += confidence is None and "confidence" in further
                cases = _cases(cell, grid)
                yield Candidate(subject, relation, object_, score, cases, origin, confidence)
            else:
                left_out[EMPTY_CELL] += 1
    if unclear:
        log.warning(
            f"{path.name}: a confidence that is no number from 0 to 1 is not used. "
            f"Candidates with one: {unclear:,}."
        )


def _chance(cell: Any) -> float | None:
    try:
        number = float(cell)
    except (TypeError, ValueError):
        return None
    return number if 0 <= number <= 1 else None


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
