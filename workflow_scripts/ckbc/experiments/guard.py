"""Stopping the workflow before its first job, where it would take far longer than was meant."""

import shlex
import subprocess
import sys
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from pathlib import Path

from ckbc.errors import CkbcError
from ckbc.experiments.cells import AnyRun
from ckbc.experiments.cost import Budget, in_words
from ckbc.experiments.plan import Plan
from ckbc.progress import counted


def refuse_retraining(plan: Plan, finished: Sequence[str]) -> None:
    """`finished` are the folders of the trainings that a change of code would redo."""
    if finished and not plan.config.retrain:
        started_as_module = Path(sys.argv[0]).name == "__main__.py"
        program = [sys.executable, "-m", "snakemake"] if started_as_module else ["snakemake"]
        raise CkbcError(
            "The code has changed, by an upgrade or an edit, and this would redo "
            f"{counted(len(finished), 'finished training')}, such as {min(finished)}. Nothing has "
            "been run.\nIf the config and the data are as they were, this keeps all that is "
            "finished. Then give your command again.\n"
            f"  {shlex.join([*program, *sys.argv[1:], '--touch'])}\n"
            "To train again instead, add `retrain=true` to --config. docs/reruns.md says which "
            "results an upgrade corrects."
        )


def require_gpu(
    plan: Plan, trainings: Collection[AnyRun], critics: Collection[str], cores: int
) -> None:
    count = len(trainings) + len(critics)
    if count and plan.config.device == "cuda" and not _has_gpu():
        every = (run for name in plan.config.outputs for run in plan.runs(name))
        sharing = [run for run in every if plan.model_owner(run) in trainings]
        jobs = Budget(plan).of_all({*trainings, *sharing}, critics)
        raise CkbcError(
            f"This would train {counted(count, 'model')}, and there is no GPU here. "
            f"It takes {in_words(jobs, cores)}.\n"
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
