"""What ckbc remembers between commands, in the user's state folder. Any of it may get lost."""

import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from ckbc.cache import Cache
from ckbc.files import sha256

FOLDER_VARIABLE = "CKBC_STATE_DIR"
_STORE_MEGABYTES = 50


def remember(path: Path, note: Any) -> None:
    """Keep a note, which JSON can hold, about a file with just the content that it has now."""
    key = f"note {sha256(path)}"
    remember_under(key, note)
    remember_under(f"noted {place_of(path)}", key)


def forget_note(state: Cache, path: Path) -> None:
    """Detach any note from a path whose file has been replaced."""
    state.put({f"noted {place_of(path)}": b"null"})


def recall(path: Path) -> Any:
    """Return the note about a file, even if it was moved. It is None once the file has changed."""
    return recall_under(f"note {sha256(path)}")


def recall_edited(path: Path) -> Any:
    """Return the note about what we last wrote at this path, which may have been edited since."""
    key = recall_under(f"noted {place_of(path)}")
    return key and recall_under(key)


def remember_under(key: str, note: Any) -> None:
    """Keep anything that JSON can hold in the user's state folder."""
    open_state().put({key: json.dumps(note).encode()})


def recall_under(key: str) -> Any:
    """Return what was kept under a key, or None if it is lost."""
    return json.loads(open_state().get([key]).get(key, b"null"))


def place_of(path: Path) -> str:
    """Return the text that stands for a path in a key."""
    return repr(os.fsencode(path.resolve()))


def _folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or user_state_path("ckbc")).expanduser()


def open_state() -> Cache:
    """Return the store in the state folder."""
    return Cache(_folder() / "written.sqlite", _STORE_MEGABYTES, FOLDER_VARIABLE)


def lock_state(held: ExitStack) -> None:
    """Wait until no other command of this user is putting an output in place."""
    from filelock import FileLock  # `ckbc --help` does not wait for it.

    with suppress(OSError):  # The store then fails too, and says so.
        _folder().mkdir(0o700, parents=True, exist_ok=True)
        held.enter_context(FileLock(_folder() / "lock", mode=0o600))
