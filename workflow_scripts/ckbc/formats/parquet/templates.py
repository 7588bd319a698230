"""The note in a table of candidates on how its relations were worded. Only Parquet keeps it."""

import json
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.files import check_version

_NOTE_KEY, _NOTE_VERSION = b"ckbc", 1


def with_templates(table: pa.Table, templates: Mapping[str, str]) -> pa.Table:
    """Note the templates in a table's metadata."""
    note = json.dumps({"version": _NOTE_VERSION, "templates": dict(templates)})
    return table.replace_schema_metadata({**(table.schema.metadata or {}), _NOTE_KEY: note})


def templates_in(path: Path) -> dict[str, str]:
    """Return the templates that `with_templates` noted in a file, if any."""
    try:
        note = json.loads((pq.read_schema(path).metadata or {})[_NOTE_KEY])
    except (KeyError, OSError, pa.ArrowException):
        return {}
    check_version(path, note["version"], _NOTE_VERSION)
    return note["templates"]
