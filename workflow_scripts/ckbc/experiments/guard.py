"""Checks that stop the workflow before its first job, if it would take unexpectedly long."""

import shlex
import subprocess
import sys
from collections.abc import Collection, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import NamedTuple

from ckbc.errors import CkbcError
from ckbc.experiments.cells import Run
from ckbc.experiments.changes import short_list
from ckbc.experiments.cost import Budget, Job, describe_time
from ckbc.experiments.paths import RECORD_FILE, Paths
from ckbc.experiments.plan import Plan
from ckbc.files import read_json
from ckbc.progress import counted

TRAININGS = ("train_generator", "tune_harvester", "train_critic")


class StaleTraining(NamedTuple):
    """A finished training that changed code would redo."""

    folder: str
    variants: Sequence[str]
    """The variant that it belongs to, and then those that use its model."""
    changed_files: Collection[str]


def refuse_retraining(plan: Plan, trainings: Sequence[StaleTraining]) -> None:
    """Stop before a change of code redoes finished trainings that `retrain` does not allow."""
    refused = [training for training in trainings if not _may_retrain(plan, training.variants)]
    if not refused:
        return
    files = short_list(file for training in refused for file in training.changed_files)
    variants = ", ".join(sorted({training.variants[0] for training in trainings}))
    if len(refused) < len(trainings):
        # --touch would also mark the variants that are to be retrained as current.
        keep = "To leave these as they are, name the variants to retrain in `only` too."
    else:
        started_as_module = Path(sys.argv[0]).name == "__main__.py"
        program = [sys.executable, "-m", "snakemake"] if started_as_module else ["snakemake"]
        arguments = [word for word in sys.argv[1:] if word not in ("-n", "--dry-run", "--dryrun")]
        keep = (
            "If the config and the data are as they were, this keeps all that is finished. Then "
            f"give your command again.\n  {shlex.join([*program, *arguments, '--touch'])}"
        )
    raise CkbcError(
        f"An upgrade or an edit has changed {files}. This would redo "
        f"{counted(len(refused), 'finished training')}, such as {min(refused).folder}. Nothing "
        f"has been run.\n{keep}\nTo train again instead, add 'retrain=[{variants}]' to --config, "
        "or retrain=true for any variant. CHANGELOG.md says which results an upgrade corrects."
    )


def _may_retrain(plan: Plan, variants: Iterable[str]) -> bool:
    allowed = plan.config.retrain
    return allowed if isinstance(allowed, bool) else not set(allowed).isdisjoint(variants)


def refuse_other_samples(plan: Plan, paths: Paths, runs: Iterable[Run]) -> None:
    """Stop before runs on given samples replace finished ones on drawn samples, or the reverse."""
    for run in (run for run in runs if not _may_retrain(plan, [run.variant])):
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
    found, fault = _detect_gpu()
    if fault:
        raise CkbcError(
            f"The device is `cuda`, but {fault}\nNothing has been downloaded or run. "
            "`--config device=cpu` goes ahead without the GPU."
        )
    if not found and (count := sum(job.step in TRAININGS for job in jobs)):
        raise CkbcError(
            f"This would train {counted(count, 'model')}, and there is no GPU here. "
            f"It takes {describe_time(Budget(plan).of_jobs(jobs), cores)}.\n"
            "Nothing has been downloaded or run. Choose one of these:\n"
            "  --configfile presets/demo.yaml   every stage on a small example, in minutes\n"
            "  --configfile presets/cpu.yaml    the real data, at sizes that a laptop can train\n"
            "  --profile profiles/slurm         submit the jobs to a cluster\n"
            "  --config device=cpu              go ahead on this machine"
        )


def _detect_gpu() -> tuple[bool, str]:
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
