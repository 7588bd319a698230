"""Files that are either whole or absent, who may read them, and their checksums."""

import hashlib
import json
import os
import platform
import re
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

import psutil
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ckbc.errors import CkbcError

Stored = TypeVar("Stored", bound=BaseModel)
_ABANDONED_AFTER_SECONDS = 24 * 3600
_sources: ContextVar[tuple[os.stat_result, ...]] = ContextVar("sources", default=())


@contextmanager
def as_private_as(*paths: Path | None) -> Iterator[None]:
    """Keep all that `atomic` writes in this block from those who may not read one of these."""
    found = []
    for path in filter(None, paths):
        with suppress(OSError, ValueError):  # Whoever reads it explains a wrong path.
            found.append(path.stat())
    token = _sources.set((*_sources.get(), *found))
    try:
        yield
    finally:
        _sources.reset(token)


@contextmanager
def atomic(
    path: Path, *write_errors: type[Exception], rescue: Callable[[Path], None] | None = None
) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, and rename it to `path` once it is whole.

    Each writer has a name of its own. `write_errors` are what it raises in place of an OSError.
    `rescue` is given a folder that was replaced, before that is deleted.
    """
    with scratch_beside(path, *write_errors) as scratch:
        partial = scratch / f"partial{path.suffix}"
        partial.touch()
        usual = partial.stat()
        partial.unlink()
        yield partial
        _set_modes_and_sync(partial, stat.S_IMODE(usual.st_mode), _withheld(usual.st_gid))
        if partial.is_dir() and path.is_dir():
            _replace_folder(path, partial, rescue)
        else:
            partial.replace(path)


@contextmanager
def scratch_beside(path: Path, *write_errors: type[Exception]) -> Iterator[Path]:
    """Yield a private folder for the work of writing `path`, and report a failure as that.

    If the process is killed, the next writer in the same place deletes the folder.
    """
    scratch = _partial_name(path)
    failures: tuple[type[Exception], ...] = (OSError, *write_errors)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(path.parent)
        scratch.mkdir(0o700)
        yield scratch
    except failures as error:
        raise CkbcError(
            f"Cannot write {path}: {getattr(error, 'strerror', None) or error}. "
            "Make sure that the disk has room and the folder is writable, then run again."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _partial_name(path: Path) -> Path:
    writer = f"{digest(platform.node())}-{os.getpid()}"
    return path.with_name(f".partial.{writer}-{secrets.token_hex(4)}")


def _clear_abandoned(folder: Path) -> None:
    """Delete the partial files of killed writers. Those of another machine are judged by age."""
    for path in folder.glob(".partial.*"):
        if found := re.match(r"\.partial\.(\w{16})-(\d+)-", path.name):
            with suppress(OSError):  # Another writer is clearing it, or it is not ours to.
                if found[1] == digest(platform.node()):
                    abandoned = not psutil.pid_exists(int(found[2]))
                else:
                    abandoned = time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS
                if abandoned:
                    remove(path)


def _withheld(group: int) -> int:
    """Return the permissions that a new file of this group must lack."""
    withheld = 0
    for source in _sources.get():
        if not source.st_mode & stat.S_IROTH:
            withheld |= stat.S_IRWXO
        if not source.st_mode & (stat.S_IRGRP if source.st_gid == group else stat.S_IROTH):
            withheld |= stat.S_IRWXG
    return withheld


def _set_modes_and_sync(partial: Path, usual_mode: int, withheld: int) -> None:
    for path in (partial, *partial.rglob("*")) if partial.is_dir() else (partial,):
        # safetensors makes its files private, and a copy keeps its source's permissions.
        mode = stat.S_IMODE(path.stat().st_mode)
        wanted = mode | usual_mode | ((usual_mode & 0o444) >> 2 if path.is_dir() else 0)
        wanted &= ~withheld
        if wanted != mode:
            path.chmod(wanted)
        if path.is_file():
            # Without this a crash of the machine can leave the new name on empty contents.
            # Windows flushes only a file that is open for writing.
            with path.open("r+b") as stream:
                os.fsync(stream.fileno())


def _replace_folder(path: Path, new: Path, rescue: Callable[[Path], None] | None) -> None:
    """Swap in a new folder. A crash leaves a whole one at `path`, or the old one beside it."""
    old = free_name(path.with_name(f"{path.name}.old"))
    try:
        path.rename(old)
        new.rename(path)
    except BaseException:
        if not path.exists():
            old.rename(path)
        raise
    if rescue:
        rescue(old)
    remove(old.rename(_partial_name(path)))


def numbered(name: str, joint: str = "") -> Iterator[str]:
    """Yield a name, and then the same with 2, 3 and so on after it."""
    return chain([name], (f"{name}{joint}{number}" for number in count(2)))


def free_name(path: Path) -> Path:
    """Return `path` or, if that is taken, the first free one with a number after its stem."""
    return next(
        name for name in map(path.with_stem, numbered(path.stem)) if not os.path.lexists(name)
    )


def remove(path: Path) -> None:
    """Delete a file or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_versioned(path: Path, content: BaseModel, version: int) -> None:
    """Write a stored JSON format, with its version."""
    write_json(path, {"format_version": version} | content.model_dump(mode="json"))


def read_versioned(
    path: Path,
    model: type[Stored],
    newest_version: int,
    upgrade: Callable[[dict[str, Any]], None] | None = None,
) -> Stored:
    """Read a stored JSON format, refusing a damaged file and one from a later release."""
    try:
        content = read_json(path)
        check_version(path, content["format_version"], newest_version)
        if upgrade:
            upgrade(content)
        if "format_version" not in model.model_fields:
            del content["format_version"]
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
    """Return a short checksum of settings, or of anything else that JSON can hold."""
    text = json.dumps(contents, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
