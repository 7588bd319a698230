"""Saved work, from which an interrupted job goes on.

Everything saved has a fingerprint of what it was made from, and only a job with the same uses it.
"""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from ckbc.errors import CkbcError
from ckbc.files import atomic, digest, remove
from ckbc.progress import Progress

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
Item = TypeVar("Item")


class WorkDir:
    """A folder for one job's saved work."""

    def __init__(self, folder: Path, *sources: Any) -> None:
        """Fingerprint `sources`, all that decides the result: settings, data, or checksums."""
        self.fingerprint = digest(*sources)
        self.checkpoints, self._blocks = folder / "checkpoints", folder / "blocks"

    def path(self, *sources: Any) -> Path:
        """Return the path for a result that is made from the job's sources and these."""
        return self._blocks / digest(FORMAT_VERSION, self.fingerprint, *sources)

    def table(self, make: Callable[[], pa.Table], *sources: Any) -> pa.Table:
        """Return the table saved for these sources, making and saving it if none is whole."""
        path = self.path(*sources)
        with suppress(OSError, ValueError, pa.ArrowException):
            return pq.read_table(path, page_checksum_verification=True)
        table = make()
        with atomic(path) as draft:
            pq.write_table(table, draft, write_page_checksum=True)
            return pq.read_table(draft)  # With the very types that a resumed job will get.

    def in_blocks(
        self,
        task: str,
        items: Sequence[Item],
        size: int,
        make: Callable[[Sequence[Item]], pa.Table],
        *sources: Any,
    ) -> Iterator[pa.Table]:
        """Yield a table for each block of `size` items, saved as by `table`, and log progress."""
        blocks = [items[start : start + size] for start in range(0, len(items), size)]
        saved = [self.path(*sources, block).exists() for block in blocks]
        done = sum(len(block) for block, is_saved in zip(blocks, saved, strict=True) if is_saved)
        progress = Progress(task, len(items), done)
        for block, is_saved in zip(blocks, saved, strict=True):
            yield self.table(partial(make, block), *sources, block)
            if not is_saved:
                progress.advance(len(block))

    def clear(self) -> None:
        remove(self.checkpoints)
        remove(self._blocks)


@contextmanager
def folder_beside(result: Path | None, command: str, *job: Any) -> Iterator[Path]:
    """Yield a folder beside the result, which stays after an interruption to be resumed from.

    If `job` says what is being made, a folder with that work for another output is taken over.
    Without a `result` the folder is temporary.
    """
    if result is None:
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    folder, job_file = result.with_name(f"{result.name}.unfinished"), f"job-{digest(command, *job)}"
    try:
        if job and not folder.exists():
            _take_over(folder, job_file)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        held = FileLock(folder / "lock", timeout=0).acquire()
        if job:
            (folder / job_file).touch()
    except Timeout as error:
        raise CkbcError(
            f"Another {command} is writing {result}. Wait for it, or choose another place."
        ) from error
    except OSError as error:
        raise CkbcError(
            f"Cannot write in {folder.parent}: {error.strerror}. Choose another place."
        ) from error
    try:
        with held:
            yield folder
    except (CkbcError, KeyboardInterrupt):
        if any(path.is_file() for path in folder.glob("*/**/*")):
            log.warning(
                f"The work so far is kept in {folder}. The same command goes on from there."
            )
        else:
            remove(folder)
        raise
    remove(folder)


def _take_over(folder: Path, job_file: str) -> None:
    for other in sorted(path.parent for path in folder.parent.glob(f"*.unfinished/{job_file}")):
        with suppress(Timeout):  # Its own command is still at work.
            with FileLock(other / "lock", timeout=0):
                only_this_job = len(list(other.glob("job-*"))) == 1
            (shutil.move if only_this_job else shutil.copytree)(other, folder)
            log.info(f"Going on from the work in {other}.")
            return
