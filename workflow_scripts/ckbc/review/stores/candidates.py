"""Reading proposed triples, with the scores, confidences, cases and details that their file has."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from ckbc.config.read_options import ReadOptions
from ckbc.formats.parquet.read import BATCH_ROWS
from ckbc.formats.reading import as_confidence, open_rows
from ckbc.formats.suffixes import PARQUET_SUFFIXES, format_suffix
from ckbc.formats.tables.grid import Grid, Row, is_filled
from ckbc.formats.tables.layouts import ROLES, Request
from ckbc.formats.tables.row_reader import EMPTY_CELL
from ckbc.kb.text import normalise_space
from ckbc.retrieval.cases import Case

log = logging.getLogger(__name__)

CASES = TypeAdapter(list[Case])
CUT_OFF = ", cut off at the token limit"
"""Ends the origin of such a candidate."""
_DETAILS = ("evidence", "source", "suggestion", "reason", "cell")
"""The columns of text that the page shows where a file has them."""


class Candidate(NamedTuple):
    subject: str
    relation: str
    object: str
    score: float | None
    cases: list[Case]
    origin: str
    confidence: float | None = None
    details: Mapping[str, str] = {}


def source_of(origin: str) -> str:
    """Return an origin's file name without the row, or the model that was asked."""
    return re.sub(r", \w+ \d+$", "", origin.removesuffix(CUT_OFF))


def read_candidates(
    path: Path, options: ReadOptions, left_out: Counter[str]
) -> Iterator[Candidate]:
    """Yield a file's candidates, and count in `left_out` the rows that have none."""
    request = Request(ROLES, options.columns, predictions=True)
    with open_rows(path, options, request, "candidate") as reader:
        grid, nested, unclear = reader.grid, _parquet_cases(path), 0
        detailed = [name for name in _DETAILS if name in reader.layout.header]
        for row, (subject, relation, written, score) in reader.entries():
            cell = reader.cell(row, "cases")
            if cell == {}:  # The reader leaves Parquet's nested cells packed.
                cell = next((cases for number, cases in nested if number == row.number), cell)
            if not (object_ := normalise_space(written)):
                left_out[EMPTY_CELL] += 1
                continue
            origin = f"{path.name}, {grid.unit} {row.number}"
            if str(reader.cell(row, "cut_off")).lower() == "true":
                origin += CUT_OFF
            confidence = as_confidence(given := reader.cell(row, "confidence"))
            unclear += confidence is None and given is not None
            cases = _cases(cell, grid, row)
            texts = {name: reader.cell(row, name) for name in detailed}
            details = {name: str(text) for name, text in texts.items() if text is not None}
            yield Candidate(subject, relation, object_, score, cases, origin, confidence, details)
    left_out.update(reader.left_out)
    if unclear:
        log.warning(
            f"{path.name}: a confidence that is no number from 0 to 1 is not used. "
            f"Candidates with one: {unclear:,}."
        )


def _parquet_cases(path: Path) -> Iterator[tuple[int, Any]]:
    if format_suffix(path) not in PARQUET_SUFFIXES:
        return
    with pa.input_stream(path) as stream:
        file = pq.ParquetFile(pa.BufferReader(stream.read()))
    batches = file.iter_batches(BATCH_ROWS, columns=["cases"])
    yield from enumerate((cell for batch in batches for cell in batch[0].to_pylist()), start=1)


def _cases(cell: Any, grid: Grid, row: Row) -> list[Case]:
    if not is_filled(cell):
        return []
    try:
        return CASES.validate_json(cell) if isinstance(cell, str) else CASES.validate_python(cell)
    except ValidationError:
        raise grid.fault(
            row.number,
            "has cases that are not as `ckbc complete` writes them. Empty the cell, or rename "
            "the column.",
        ) from None
