"""After a failed or killed workflow: what its steps and Slurm said, and the locks that it left."""

import fcntl
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Timer
from typing import Any

from ckbc.files import remove
from ckbc.progress import duration

STARTED = "Started"


def attempts_file(log: Path) -> Path:
    """Return the log's copy, kept until the step succeeds: Snakemake deletes logs on a retry."""
    return log.with_suffix(".attempts")


class SbatchErrors:
    """Records why `sbatch` rejected jobs.

    Snakemake drops the reason that its Slurm plugin passes on, and tries again at once. Neither
    has a setting for that, so this wraps the plugin's error callback.
    """

    def __init__(self) -> None:
        self.reasons: dict[Path, str] = {}
        """The reason for each job whose last attempt was rejected, by the job's first log."""

    def watch(self, executor: Any, pause: float) -> None:
        """Record the executor's errors, and delay each retry: by 3 pauses, then 9, and so on."""
        report = executor.report_job_error

        def reporting(submitted: Any, msg: str | None = None, **details: Any) -> None:
            job = submitted.job
            refusal = re.search(r"sbatch failed.*?message was '(.*?)'\.\n", msg or "", re.DOTALL)
            log = Path(next(iter(job.log), ""))  # A rule of a module's caller may have none.
            if not refusal:
                self.reasons.pop(log, None)
                report(submitted, msg, **details)
                return
            reason = self.reasons[log] = (
                f"Error: Slurm refused the job. Check the account, partitions and limits in the "
                f"profile.\n{refusal[1]}"
            )
            wait = pause * 3**job.attempt if job.attempt <= job.restart_times else 0
            again = f"\nIt is submitted again in {duration(wait)}." if wait else ""
            print(f"{job.name}: {reason}{again}", file=sys.stderr)
            timer = Timer(wait, report, (submitted, msg), details)
            timer.daemon = True
            timer.start()

        executor.report_job_error = reporting


def failure_report(failed: Iterable[list[Path]], refused: Mapping[Path, str]) -> str:
    """Report the failed jobs. Each comes as its logs: one, or one for each member of a group."""
    entries = []
    for logs in failed:
        unfinished = [path for path in map(attempts_file, logs) if path.exists()]
        if logs[0] in refused:
            entries.append(f"{logs[0]}\n{refused[logs[0]]}")
        elif unfinished:
            entries += [f"{path.with_suffix('.log')}\n{_last_error(path)}" for path in unfinished]
        else:
            entries.append(f"{logs[0]}\nError: The step left no message. See Snakemake's above.")
    return "\n\n".join(
        ["\nThese steps failed. The same command tries them again.", *sorted(entries)]
    )


def _last_error(attempts: Path) -> str:
    last_attempt = attempts.read_text(encoding="utf-8", errors="replace").split(f"] {STARTED} ")[-1]
    if error := re.search(r"\] (Error: .*)", last_attempt, re.DOTALL):
        return error[1].strip()
    return (
        "Error: The step ended without a message. It was killed, as for lack of memory or time, "
        "or the disk is too full for its log."
    )


def clear_stale_locks(state: Path) -> None:
    """Remove Snakemake's locks in `state` unless another Snakemake is at work there.

    Each Snakemake holds a shared `flock`, which the kernel releases when its process ends.
    """
    # Another one is alive, or the file system cannot tell: Snakemake's own locks then stand.
    with suppress(OSError):
        state.mkdir(exist_ok=True)
        alive = os.open(state / "alive", os.O_CREAT | os.O_RDWR, 0o666)
        with suppress(BlockingIOError):
            fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for lock in state.glob("locks/*"):
                remove(lock)
        fcntl.flock(alive, fcntl.LOCK_SH)
