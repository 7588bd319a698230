"""Time ours and each baseline in turn, and write the median ratios as JSON."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, median
from typing import Any

import torch

from benchmarks import group_beam_search, measure, random_models
from benchmarks.workload import PLAN, data_file
from ckbc.devices import describe
from ckbc.files import write_json
from ckbc.pretrained import fetch
from ckbc.provenance import provenance

TRAININGS = {
    "train_ecbrf": ("bart", "ecbrf", ["stock", "released"]),
    "train_comet": ("bart", "comet", ["stock", "released"]),
    "train_gpt2": ("gpt2", "ecbrf", ["stock"]),
}
GENERATION_BASELINES = ["stock", "single", "ctranslate2"]

Timings = dict[str, list[dict[str, Any]]]


_rounds: measure.Rounds


def own_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), measure.quiet)


def in_own_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with own_process() as process:
        return process.submit(work, *arguments).result()


def _next_round(work: Callable[..., measure.Rounds] | None, *arguments: Any) -> dict[str, Any]:
    global _rounds
    if work:
        _rounds = work(*arguments)
    return next(_rounds)


def in_turn(
    task: str, contenders: list[str], repeats: int, work: Callable, *arguments: Any
) -> Timings:
    """Each contender keeps its process, and waits while another is timed."""
    timings: Timings = {contender: [] for contender in contenders}
    with ExitStack() as stack:
        processes = {contender: stack.enter_context(own_process()) for contender in contenders}
        for repeat in range(repeats):
            # Back and forth, so that a machine that slows down or speeds up favours nobody.
            for name in contenders[:: -1 if repeat % 2 else 1]:
                job = processes[name].submit(
                    _next_round, None if repeat else work, name, *arguments
                )
                timings[name].append(job.result())
                print(f"{task}, {name}: {timings[name][-1]['seconds']:.3f} s", file=sys.stderr)
    return timings


def summarise(task: str, timings: Timings, rate: float) -> tuple[dict[str, float], dict[str, Any]]:
    """The median ratios, and each contender's own figures."""
    ours = timings["ours"]
    ratios, details = {}, {}
    for contender, runs in timings.items():
        seconds = [run["seconds"] for run in runs]
        details[contender] = {
            "seconds": seconds,
            "share_of_matrix_rate": median(
                run["operations"] / took for run, took in zip(ours, seconds, strict=True)
            )
            / rate,
        }
        if "texts" in runs[0]:
            same = map(str.__eq__, runs[0]["texts"], ours[0]["texts"])
            details[contender]["same_text_as_ours"] = fmean(same)
        elif "peak_memory_mb" in runs[0]:
            details[contender]["peak_memory_mb"] = max(run["peak_memory_mb"] for run in runs)
        if contender != "ours":
            pairs = zip(seconds, ours, strict=True)
            ratios[f"{task}_vs_{contender}"] = median(
                theirs / run["seconds"] for theirs, run in pairs
            )
    return ratios, details


def main() -> None:
    tasks = [*TRAININGS, "generate", "harvest"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/bench.json"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--without", nargs="+", default=[], metavar="BASELINE")
    parser.add_argument("--random-weights", action="store_true", help="download no model")
    options = parser.parse_args()
    os.environ["USE_HUB_KERNELS"] = "NO"
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if not find_spec("ctranslate2"):
        print("CTranslate2 is not installed, and is left out.", file=sys.stderr)
        options.without.append("ctranslate2")
    if not group_beam_search.OLD_RELEASE.exists():
        print("transformers 4.56 is not installed, and is left out.", file=sys.stderr)
        options.without.append("group_beam_search")

    ratios: dict[str, float] = {}
    details: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.random_weights:
            folders = in_own_process(random_models.build, scratch)
        else:
            folders = {
                key: fetch(PLAN.config.models[key].name).folder() for key in ("bart", "gpt2")
            }
        rate = in_own_process(measure.matrix_product_rate, device)
        for task in options.tasks:
            job: tuple[Any, ...]
            if task in TRAININGS:
                model, variant, baselines = TRAININGS[task]
                job = (measure.train, model, variant, folders[model], device, scratch)
            elif task == "harvest":
                baselines, job = ["group_beam_search"], (measure.harvest, folders["gpt2"], device)
            else:
                in_own_process(
                    measure.fine_tune, folders["bart"], scratch / "tuned", device, scratch
                )
                baselines, job = GENERATION_BASELINES, (measure.generate, scratch / "tuned", device)
            contenders = ["ours", *(name for name in baselines if name not in options.without)]
            own, details[task] = summarise(
                task, in_turn(task, contenders, options.repeats, *job), rate
            )
            ratios |= own

    setting = {
        "data": data_file("train").name,
        "random_weights": options.random_weights,
        "matrix_product_gflops": rate / 1e9,
        **describe(device),
        **{key: provenance()[key] for key in ("commit", "libraries")},
    }
    write_json(options.out, {**ratios, "format_version": 1, "setting": setting, "details": details})
    for key, ratio in ratios.items():
        print(f"{key:28}{ratio:6.2f}")
    print(
        f"\nOn {setting['data']}; a large matrix product reaches {rate / 1e9:.0f} GFLOP/s. Of that:"
    )
    for task, contenders in details.items():
        shares = (f"{name} {own['share_of_matrix_rate']:.0%}" for name, own in contenders.items())
        print(f"{task:14}{', '.join(shares)}")


if __name__ == "__main__":
    main()
