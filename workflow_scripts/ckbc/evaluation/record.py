"""A run's record.json: what was run, on what, and how it scored. docs/outputs.md lists its keys."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ckbc.files import read_versioned
from ckbc.settings import Shots

FORMAT_VERSION = 1
QUERIES_FILE = "queries.parquet"
"""Beside the record: each test query's generation, cases, references and scores."""


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    dataset: str
    model: str
    variant: str
    shots: Shots
    seed: int
    settings: dict[str, Any]
    data: dict[str, Any]
    models: dict[str, Any]
    commit: str | None
    libraries: dict[str, str]
    training: dict[str, Any]
    prediction: dict[str, Any]
    metrics: dict[str, int | float]
    signatures: dict[str, str]


def read_record(path: Path) -> Record:
    return read_versioned(path, Record, FORMAT_VERSION)
