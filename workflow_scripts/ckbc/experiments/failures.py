"""What failed steps said in their logs, for the end of a run."""

import re
from collections.abc import Iterable
from pathlib import Path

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
