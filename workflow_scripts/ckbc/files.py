"""Files that are either whole or absent, and their checksums."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ckbc.errors import CkbcError

Stored = TypeVar("Stored", bound=BaseModel)


@contextmanager
def atomic(path: Path, *write_errors: type[Exception]) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, and rename it to `path` once it is whole.

    The name is the same each time, so what a killed process left is cleared by the next one.
    `write_errors` are what the writer raises in place of an OSError.
    """
    partial = path.with_name(f".partial.{path.name}")
    failures: tuple[type[Exception], ...] = (OSError, *write_errors)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove(partial)
        yield partial
        _flush(partial)
        if partial.is_dir():
            remove(path)
        partial.replace(path)
    except failures as error:
        raise CkbcError(
            f"Cannot write {path}: {getattr(error, 'strerror', None) or error}. "
            "Make sure that the disk has room and the folder is writable, then run again."
        ) from error
    finally:
        remove(partial)


def remove(path: Path) -> None:
    """Delete a file or folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def _flush(path: Path) -> None:
    # Without this a crash of the machine can leave the new name on empty contents.
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                os.fsync(stream.fileno())


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_versioned(path: Path, model: type[Stored], newest_version: int) -> Stored:
    """Read a stored JSON format, refusing a damaged file and one from a later release."""
    try:
        content = read_json(path)
        check_version(path, content["format_version"], newest_version)
        return model.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = " ".join(str(error).splitlines()[:2])
        raise CkbcError(
            f"{path} is missing or damaged ({cause}). Restore it from a copy, or make it again."
        ) from error


def check_version(path: Path, version: int, newest_version: int) -> None:
    if version > newest_version:
        raise CkbcError(
            f"{path} has format version {version}, and this ckbc reads up to {newest_version}. "
            "Upgrade ckbc."
        )


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(*contents: Any) -> str:
    """A short checksum of settings, or of anything else that JSON can hold."""
    text = json.dumps(contents, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
