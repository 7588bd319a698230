"""Clearing the locks that a killed Snakemake leaves, so that the same command goes on."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from ckbc.files import remove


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
