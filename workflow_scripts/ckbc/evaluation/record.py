"""A run's record: what was run, on what, and how it scored. See docs/reference/outputs.md.

The critic's accuracy lies in a file beside it, so that a run needs no critic.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ckbc.config.settings import Shots
from ckbc.files import digest, read_json, read_versioned, sha256, write_json
from ckbc.migrations import upgrade_record
from ckbc.provenance import provenance

FORMAT_VERSION = 1
ACCURACY_FORMAT_VERSION = 1
_UNSET = object()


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
    filter: dict[str, Any] | None = None
    critic: dict[str, Any] | None = None
    judge: dict[str, Any] | None = None
    caveat: str | None = Field(None, exclude=True)
    """How the run differs from what the same settings give today."""


def read_record(path: Path) -> Record:
    return read_versioned(path, Record, FORMAT_VERSION, upgrade_record)


def write_record(record: Record, path: Path) -> None:
    absent = {name for name in ("filter", "critic", "judge") if getattr(record, name) is None}
    write_json(path, record.model_dump(exclude=absent))


def code_versions() -> dict[str, Any]:
    """Return a new record's `commit` and `libraries`."""
    here = provenance()
    return {"commit": here["commit"], "libraries": here["libraries"]}


def raw_file_facts(manifest: Path) -> dict[str, Any]:
    """Return the name and checksum of each raw file in a dataset's manifest."""
    files = read_json(manifest)["files"]
    return {split: {key: file[key] for key in ("name", "sha256")} for split, file in files.items()}


def data_facts(
    prepared: dict[str, Any],
    official_train_tuples: int | None,
    samples: Mapping[str, Sequence[Any]],
) -> dict[str, Any]:
    """Build a record's `data` from the summary of its dataset and the samples that it used."""
    tuples = prepared["files"]["train"]["tuples"]
    return {
        "files": prepared["files"],
        "splits": prepared["splits"],
        "official_train_file": official_train_tuples and tuples == official_train_tuples,
        "samples": {
            name: {"rows": len(rows), "checksum": digest(rows)} for name, rows in samples.items()
        },
    }


def describe_differences(recorded: Any, wanted: Any) -> list[str]:
    """Describe each setting in which a record differs from the config, with both values."""
    return [
        f"{place} is {was} in the record, and {now} in the config"
        for place, was, now in differing_settings(recorded, wanted)
    ]


def differing_settings(first: Any, second: Any, place: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield the dotted name of each setting that differs, and its two values as text."""
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first | second:
            values = first.get(key, _UNSET), second.get(key, _UNSET)
            yield from differing_settings(*values, f"{place}.{key}")
    elif first != second:
        one, other = (
            "not set" if value is _UNSET else json.dumps(value, ensure_ascii=False)
            for value in (first, second)
        )
        yield place[1:], one, other


class Accuracy(BaseModel):
    format_version: int = ACCURACY_FORMAT_VERSION
    record_sha256: str
    """The checksum of the record.json whose generations were judged."""
    accuracy: float
    """The per cent of them that the critic accepts. An empty one is never accepted."""
    critic: dict[str, Any]
    """The critic's own record."""


def read_accuracy(path: Path, record: Path) -> float | None:
    """Return the run's accuracy, or None if it was not judged or has been redone since."""
    if not path.exists():
        return None
    judged = read_versioned(path, Accuracy, ACCURACY_FORMAT_VERSION)
    return judged.accuracy if judged.record_sha256 == sha256(record) else None


def mismatch(records: Iterable[Record]) -> str | None:
    """Return why these runs of one dataset cannot be compared, or None if they can.

    They must share their samples, but for what their settings vary, and each model's revision.
    """
    first: dict[tuple[Any, ...], tuple[Any, Record]] = {}
    for record in records:
        for key, value in _shared_facts(record):
            wanted, other = first.setdefault(key, (value, record))
            if value != wanted:
                names = (f"{r.model}/{r.variant}/{r.shots}/seed{r.seed}" for r in (other, record))
                return f"{' and '.join(names)} have different {key[0]}"
    return None


def _shared_facts(record: Record) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield keys and values. Two records that have the same key must agree on its value."""
    cases, draw = record.settings.get("cases", {}), (record.shots, record.seed)
    drawn_by = {
        "train": draw,
        "dev": (*draw, not record.settings["model"]),  # A control takes the whole of dev.
        "test_base": (*draw, cases.get("test_base")),
    }
    for name, sample in record.data["samples"].items():
        yield (f"{name} samples", *drawn_by.get(name, ())), sample.get("checksum")
    if generator := record.models.get("pretrained"):
        yield (f"revisions of {generator['name']}",), generator["revision"]
    if (retriever := record.models.get("retriever")) and not cases.get("learning"):
        name = record.settings["retriever"]["name"]
        revisions = [retriever[role]["revision"] for role in ("query_encoder", "case_encoder")]
        yield (f"revisions or encodings of {name}",), (revisions, retriever.get("encoding"))
