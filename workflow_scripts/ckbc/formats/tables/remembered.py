"""Remembering a merged sheet's separators and gap marks, where its new cells would mislead."""

from collections.abc import Mapping
from pathlib import Path

from ckbc.files import sha256
from ckbc.formats.state import recall_under, remember_under
from ckbc.kb.columns import Column


def remember_columns(path: Path, columns: Mapping[str, Column]) -> None:
    """Keep some relations' separators and marks for a gap, for as long as a file is unchanged."""
    note = {name: [column.separator, sorted(column.missing)] for name, column in columns.items()}
    remember_under(_key(path), note)


def recall_columns(path: Path | None) -> dict[str, Column]:
    """Return what `remember_columns` kept about a file."""
    note = recall_under(_key(path)) if path and path.is_file() else None
    return {
        name: Column(separator=separator, missing=frozenset(missing))
        for name, (separator, missing) in (note or {}).items()
    }


def _key(path: Path) -> str:
    return f"columns, version 1, {sha256(path)}"
