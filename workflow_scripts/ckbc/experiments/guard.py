"""Stopping the workflow before its first job, where it would take far longer than was meant."""

import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from ckbc.errors import CkbcError
from ckbc.experiments.cells import Run
from ckbc.experiments.cost import Budget, Job, in_words
from ckbc.experiments.paths import RECORD_FILE, Paths
from ckbc.experiments.plan import Plan
from ckbc.files import read_json
from ckbc.progress import counted

TRAININGS = ("train_generator", "tune_harvester", "train_critic")


def refuse_retraining(plan: Plan, finished: Sequence[str]) -> None:
    """Stop before a change of code redoes the trainings in the folders `finished`."""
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


def refuse_other_samples(plan: Plan, paths: Paths, runs: Iterable[Run]) -> None:
    """Stop before runs on given samples replace finished ones on drawn samples, or the reverse."""
    for run in () if plan.config.retrain else runs:
        record = Path(paths.of_run(run, RECORD_FILE))
        given = bool(plan.given_rows(run.dataset, run.shots, run.seed))
        if record.exists() and given != ("given_sample" in read_json(record)["settings"]["data"]):
            was, now = ("drawn", "names") if given else ("given", "draws")
            raise CkbcError(
                f"{record.parent} was trained on a {was} sample, and the config now {now} it. "
                f"Nothing has been run.\nTo keep such runs, set `datasets.{run.dataset}.samples` "
                f"to {'null' if given else 'their file'}, or choose another `results_dir`. To "
                "replace them, add `retrain=true` to --config."
            )


def require_gpu(plan: Plan, jobs: Sequence[Job], cores: int) -> None:
    """Stop if the GPU is faulty, or absent for a training. `jobs` are local and ask for one."""
    if not jobs or plan.config.device != "cuda":
        return
    found, fault = _look_for_gpu()
    if fault:
        raise CkbcError(
            f"The device is `cuda`, but {fault}\nNothing has been downloaded or run. "
            "`--config device=cpu` goes ahead without the GPU."
        )
    if not found and (count := sum(job.rule in TRAININGS for job in jobs)):
        raise CkbcError(
            f"This would train {counted(count, 'model')}, and there is no GPU here. "
            f"It takes {in_words(Budget(plan).of_jobs(jobs), cores)}.\n"
            "Nothing has been downloaded or run. Choose one of these:\n"
            "  --configfile presets/demo.yaml   every stage on a small example, in minutes\n"
            "  --configfile presets/cpu.yaml    the real data, at sizes that a laptop can train\n"
            "  --profile profiles/slurm         submit the jobs to a cluster\n"
            "  --config device=cpu              go ahead on this machine"
        )


def _look_for_gpu() -> tuple[bool, str]:
    """Return whether there is a GPU, and any fault, without loading PyTorch into Snakemake."""
    if not find_spec("torch"):  # With --sdm conda, only the jobs' environment may have it.
        listed = which("nvidia-smi") and subprocess.run(["nvidia-smi", "-L"], capture_output=True)
        return bool(listed and listed.returncode == 0), ""
    check = (
        "import sys, torch; from ckbc.devices import gpu_fault; "
        "print(gpu_fault() or ''); sys.exit(not torch.cuda.is_available())"
    )
    done = subprocess.run(
        [sys.executable, "-c", check], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    return done.returncode == 0, done.stdout.strip()
