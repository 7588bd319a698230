"""What a record says about the process that did the work."""

import platform
import resource
import subprocess
import sys
import time
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from ckbc.files import write_json

_STARTED = time.monotonic()
_ROOT = Path(__file__).parents[2]
_LIBRARIES = (
    "ckbc faiss-cpu nltk numpy peft pyarrow sacrebleu sentence-transformers torch transformers"
)


def provenance() -> dict[str, Any]:
    """Return this process's commit, library versions, running time and peak memory."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    versions = {
        name: found.version for name in _LIBRARIES.split() for found in distributions(name=name)
    }
    return {
        "commit": _commit(),
        "libraries": {"python": platform.python_version(), **versions},
        "job_seconds": round(time.monotonic() - _STARTED, 1),
        "peak_memory_mb": round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }


def _commit() -> str | None:
    """Return the git commit, with "-dirty" if there are changes; None without a clone or git."""
    if not (_ROOT / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=_ROOT, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def write_summary(path: Path, facts: dict[str, Any], device: str | None = None) -> None:
    """Write the facts of a job as JSON, with the device and the process that ran it."""
    if device:
        from ckbc.devices import describe

        facts = facts | describe(device)
    write_json(path, {"format_version": 1} | facts | provenance())
