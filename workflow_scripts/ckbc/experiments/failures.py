"""After a failed or killed workflow: what its steps said, and the locks that it left."""

import fcntl
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ckbc.files import remove

STARTED = "Started"


def attempts_file(log: Path) -> Path:
    """A log's copy, kept until its step succeeds: Snakemake deletes the log before each retry."""
    return log.with_suffix(".attempts")


def failure_report(failed: Iterable[list[Path]]) -> str:
    """Each failed job comes as its logs: one, or one for each member of a group."""
    entries = []
    for logs in failed:
        unfinished = [path for path in map(attempts_file, logs) if path.exists()]
        entries += [f"{path.with_suffix('.log')}\n{_last_words(path)}" for path in unfinished]
        if not unfinished:
            entries.append(f"{logs[0]}\nError: The step left no message. See Snakemake's above.")
    return "\n\n".join(
        ["\nThese steps failed. The same command tries them again.", *sorted(entries)]
    )


def _last_words(attempts: Path) -> str:
    last_attempt = attempts.read_text(encoding="utf-8", errors="replace").split(f"] {STARTED} ")[-1]
    if error := re.search(r"\] (Error: .*)", last_attempt, re.DOTALL):
        return error[1].strip()
    return (
        "Error: The step ended without a message. It was killed, as for lack of memory or time, "
        "or the disk is too full for its log."
    )


def clear_stale_locks(state: Path) -> None:
    """Every Snakemake at work on `state` shares a lock of the kernel's, which ends with it."""
    # Another one is alive, or the file system cannot tell: Snakemake's own locks then stand.
    with suppress(OSError):
        state.mkdir(exist_ok=True)
        alive = os.open(state / "alive", os.O_CREAT | os.O_RDWR, 0o666)
        with suppress(BlockingIOError):
            fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for lock in state.glob("locks/*"):
                remove(lock)
        fcntl.flock(alive, fcntl.LOCK_SH)
