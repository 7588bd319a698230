"""The critic's accuracy for a run. It lies beside the record, so that a run needs no critic."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ckbc.files import read_versioned, sha256

FORMAT_VERSION = 1


class Accuracy(BaseModel):
    format_version: int = FORMAT_VERSION
    record_sha256: str
    """Of the record.json whose generations were judged."""
    accuracy: float
    """The per cent of them that the critic accepts. An empty one is never accepted."""
    critic: dict[str, Any]
    """The critic's own record."""


def read_accuracy(path: Path, record: Path) -> float | None:
    """None if the run was not judged, or has been redone since."""
    if not path.exists():
        return None
    judged = read_versioned(path, Accuracy, FORMAT_VERSION)
    return judged.accuracy if judged.record_sha256 == sha256(record) else None
