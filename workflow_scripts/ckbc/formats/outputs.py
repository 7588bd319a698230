"""The one rule for a file that a user names as an output: writing it loses nothing.

An earlier file is simply replaced only if we wrote it, before this command began, and nobody has
changed it since. Any other is kept beside the new one. What we wrote is known by its checksum, from
a store in the user's state folder. Where that says nothing, the file is kept.
"""

import inspect
import json
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

from ckbc.config.options import path_of
from ckbc.files import as_private_as, atomic, numbered, sha256
from ckbc.formats.state import forget_note, lock_state, open_state, place_of
from ckbc.formats.suffixes import is_packed

log = logging.getLogger(__name__)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_command_began: ContextVar[float] = ContextVar("command_began")


class _Written(NamedTuple):
    """What we last wrote at a path."""

    checksum: str
    time: float
    is_empty: bool


def writes_from(
    *inputs: str,
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Mark a command that writes files, and name the parameters that they are made from.

    All that it writes is as private as those files, and it keeps what another writes meanwhile.
    """

    def decorate(command: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(command)
        def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            given = inspect.signature(command).bind(*arguments, **keywords).arguments | keywords
            # A command that another calls, as `fill` does `merge`, began when that one did.
            token = _command_began.set(_command_began.get(time.time()))
            try:
                with as_private_as(
                    *(path for name in inputs for path in _files_of(given.get(name)))
                ):
                    return command(*arguments, **keywords)
            finally:
                _command_began.reset(token)

        return call

    return decorate


def _files_of(argument: object) -> list[Path]:
    """Return the file that an argument names or, of a list of paths, all that is in them."""
    if isinstance(argument, list) and all(isinstance(path, Path) for path in argument):
        return [inner for path in argument for inner in (path, *path.rglob("*"))]
    return list(filter(None, [path_of(argument)]))


@contextmanager
def user_output(path: Path, is_empty: Callable[[], bool] = lambda: False) -> Iterator[Path]:
    """Yield a temporary name, and put that file at `path` once it is whole, by the rule above.

    `is_empty` is asked at the end. A result with no rows keeps even our own earlier one.
    """
    began = _command_began.get(time.time())
    # The lock is taken only when the file is whole, and is held until it is in place and noted.
    with ExitStack() as lock, as_private_as(path):
        with atomic(path) as partial:
            yield partial
            checksum, store = sha256(partial), open_state()
            lock_state(lock)
            key = f"file {place_of(path)}"
            stored = store.get([key]).get(key)
            earlier = _Written(*json.loads(stored)) if stored else None
            if reason := _reason_to_keep(path, earlier, checksum, began, is_empty()):
                log.warning(f"{path} {reason}. It is kept as {keep_copy(path)}.")
        written = json.dumps(_Written(checksum, time.time(), is_empty())).encode()
        forget_note(store, path)
        store.put({key: written})


def _reason_to_keep(
    path: Path, earlier: _Written | None, new_checksum: str, began: float, is_empty: bool
) -> str | None:
    if not path.is_file() or not path.stat().st_size or (checksum := sha256(path)) == new_checksum:
        return None
    if not earlier:
        return "was there already, and is not known as an output of ckbc"
    if checksum != earlier.checksum:
        return "has changed since ckbc wrote it"
    if earlier.time > began:
        return "was written by another command while this one ran"
    if is_empty and not earlier.is_empty:
        return "had rows, and the new result has none"
    return None


def keep_copy(path: Path) -> Path:
    """Copy kb.xlsx to the first free name of kb.old.xlsx, kb.old2.xlsx and so on."""
    unpacked, ending = (path.with_suffix(""), path.suffix) if is_packed(path) else (path, "")
    for stem in numbered(f"{unpacked.stem}.old"):
        kept = path.with_name(stem + unpacked.suffix + ending)
        with suppress(FileExistsError):
            kept.touch(exist_ok=False)  # Claims the name, against another writer too.
            break
    try:
        with as_private_as(path), atomic(kept) as partial:
            shutil.copy2(path, partial)
    except BaseException:
        kept.unlink()
        raise
    return kept
