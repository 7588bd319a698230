"""Stopping a GPU-sized run on a machine without a GPU, before it downloads anything."""

import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from ckbc.errors import CkbcError
from ckbc.experiments.budget import Budget, in_words
from ckbc.experiments.harvests import HarvestRun
from ckbc.experiments.plan import Plan, Run


def require_gpu(
    plan: Plan,
    trainings: Sequence[Run],
    tunings: Sequence[HarvestRun],
    critics: Sequence[str],
    cores: int,
) -> None:
    count = len(trainings) + len(tunings) + len(critics)
    if count and plan.config.device == "cuda" and not _has_gpu():
        rows = [row for row in plan.harvests.rows() if plan.harvests.tuned_as(row) in tunings]
        jobs = Budget(plan).of_all(trainings, rows, critics)
        raise CkbcError(
            f"This would train {count} model{'s' * (count != 1)}, and there is "
            f"no GPU here. It takes {in_words(jobs, cores)}.\n"
            "Nothing has been downloaded or run. Choose one of these:\n"
            "  --configfile presets/demo.yaml   every stage on a small example, in minutes\n"
            "  --configfile presets/cpu.yaml    the real data, at sizes that a laptop can train\n"
            "  --profile profiles/slurm         submit the jobs to a cluster\n"
            "  --config device=cpu              go ahead on this machine"
        )


def _has_gpu() -> bool:
    # With --sdm conda, only the jobs' environment may have PyTorch.
    check = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    command = [sys.executable, "-c", check] if find_spec("torch") else ["nvidia-smi", "-L"]
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False
