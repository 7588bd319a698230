"""A run's record.json: what was run, on what, and how it scored. docs/outputs.md lists its keys."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ckbc.errors import CkbcError
from ckbc.files import read_versioned_json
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
    try:
        return Record.model_validate(read_versioned_json(path, FORMAT_VERSION))
    except ValidationError as error:
        first = error.errors()[0]
        raise CkbcError(
            f"{path} is damaged ({first['loc'][0]}: {first['msg']}). Delete it, and it is made "
            "again from the run's predictions."
        ) from error
