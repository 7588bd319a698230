"""Time ours and each baseline in turn, and write the median ratios as JSON."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import correlation, fmean, median
from typing import Any, NamedTuple

import torch

from benchmarks import filling, group_beam_search, inference, measure, random_models
from benchmarks.engines import ENGINES
from benchmarks.workload import PLAN, data_file, sheet_file
from ckbc.devices import describe, resolved
from ckbc.files import write_json
from ckbc.pretrained import fetch
from ckbc.provenance import provenance


class Task(NamedTuple):
    rounds: Callable[[str, Path, str, Path], measure.Rounds]
    """It takes the contender, the model's folder, the device and a scratch folder."""
    model: str
    baselines: tuple[str, ...] = ()


LARGE, SMALL = inference.RECIPE.config.complete.model, inference.SMALL_MODEL
PEERS = tuple(ENGINES)
TASKS = {
    "train_ecbrf": Task(partial(measure.train, "bart", "ecbrf"), "bart", ("stock", "released")),
    "train_comet": Task(partial(measure.train, "bart", "comet"), "bart", ("stock", "released")),
    "train_gpt2": Task(partial(measure.train, "gpt2", "ecbrf"), "gpt2", ("stock",)),
    "train": Task(measure.train_rate, "bart", ("matrix_product",)),
    "generate": Task(measure.generate, "bart", ("stock", "single", "ctranslate2")),
    "harvest": Task(measure.harvest, "gpt2", ("group_beam_search",)),
    "fill": Task(partial(filling.replay, "fill"), LARGE, PEERS),
    "documents": Task(partial(filling.replay, "documents"), LARGE, PEERS),
    "propose": Task(inference.propose, LARGE, PEERS),
    "verify": Task(inference.verify, LARGE, PEERS),
    "five_objects": Task(inference.objects, LARGE, ("one",)),
    "read": Task(inference.read, LARGE, ("matrix_product",)),
    "complete": Task(partial(inference.command, 1), SMALL, ("bare_script",)),
    "hundred_objects": Task(partial(inference.command, 100), SMALL),
}
KEYS = {
    f"{name}_vs_{baseline}": (name, (baseline,))
    for name, task in TASKS.items()
    for baseline in task.baselines
} | {f"{name}_vs_fastest_peer": (name, PEERS) for name in TASKS if TASKS[name].baselines == PEERS}

_INSTRUCTIONS = ("avx2", "avx_vnni", "avx512_f", "avx512_vnni", "avx512_bf16", "amx_bf16")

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


def summarise(task: str, timings: Timings) -> tuple[dict[str, float], dict[str, Any]]:
    """The median ratios of our rate to each baseline's, and each contender's own figures."""
    ours = timings["ours"]
    ratios, details = {}, {}
    for contender, runs in timings.items():
        seconds, first = [run["seconds"] for run in runs], runs[0]
        pairs = list(zip(seconds, ours, strict=True))
        own = details[contender] = dict[str, Any](seconds=seconds)
        if "peak_memory_mb" in first:
            own["peak_memory_mb"] = max(run["peak_memory_mb"] for run in runs)
        # These three show that a baseline did the same work.
        if "texts" in first:
            own["same_text_as_ours"] = fmean(map(str.__eq__, first["texts"], ours[0]["texts"]))
        if "characters_an_object" in first:
            own["characters_an_object"] = fmean(run["characters_an_object"] for run in runs)
        if "margins" in first:
            own["correlation_with_ours"] = correlation(first["margins"], ours[0]["margins"])
        if contender != "ours":
            ratios[f"{task}_vs_{contender}"] = median(s / run["seconds"] for s, run in pairs)
    if timings.keys() >= set(PEERS):
        ratios[f"{task}_vs_fastest_peer"] = min(ratios[f"{task}_vs_{peer}"] for peer in PEERS)
    return ratios, details


def chosen(options: argparse.Namespace) -> dict[str, tuple[str, ...]]:
    """Each task to run, with its baselines."""
    if options.key:
        return dict([KEYS[options.key]])
    left_out = {*options.without, *([] if options.released else ["released"])}
    return {
        name: tuple(one for one in TASKS[name].baselines if one not in left_out)
        for name in options.tasks
    }


def unavailable() -> dict[str, str]:
    """The baselines that cannot run here, and why."""
    reasons = {name: "is not installed" for name in PEERS if not find_spec(name)}
    if not group_beam_search.OLD_RELEASE.exists():
        reasons["group_beam_search"] = "needs transformers 4.56, which is not installed"
    return reasons


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/bench.json"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--key", choices=KEYS, metavar="KEY", help="measure only this ratio")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--without", nargs="+", default=[], metavar="BASELINE")
    parser.add_argument("--released", action="store_true", help="add the paper's padded recipe")
    parser.add_argument(
        "--random-weights", action="store_true", help="download no model: BART and GPT-2 only"
    )
    return parser.parse_args(arguments)


def setting_of(device: str, missing: Collection[str]) -> dict[str, Any]:
    """The machine, the data and the versions that the ratios hold for."""
    cpu = torch.cpu.get_capabilities()
    return {
        "data": data_file("train").name,
        "sheet": sheet_file().name,
        "cpu": cpu["cpu_name"],
        "instructions": [name for name in _INSTRUCTIONS if cpu.get(name)],
        "precision_of_fill": resolved(inference.PRECISION, device),
        "precision_of_training": resolved(PLAN.config.training.precision, device),
        **describe(device),
        **{key: provenance()[key] for key in ("commit", "libraries")},
        "peers": {
            engine.PACKAGE: version(engine.PACKAGE)
            for name, engine in ENGINES.items()
            if name not in missing
        },
    }


def main() -> None:
    options = parse()
    os.environ["USE_HUB_KERNELS"] = "NO"
    device = "cuda" if torch.cuda.is_available() else "cpu"
    missing = unavailable()
    for baseline, reason in missing.items():
        print(f"{baseline} {reason}, and is left out.", file=sys.stderr)

    ratios: dict[str, float] = {}
    details: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        made = in_own_process(random_models.build, scratch) if options.random_weights else {}
        rate = in_own_process(measure.matrix_product_rate, device)
        setting = setting_of(device, missing) | {
            "random_weights": options.random_weights,
            "matrix_product_gflops": rate / 1e9,
        }
        for name, baselines in chosen(options).items():
            task = TASKS[name]
            if made and task.model not in made:
                print(f"{name} needs real weights, and is left out.", file=sys.stderr)
                continue
            folder = made.get(task.model) or fetch(PLAN.config.models[task.model].name).folder()
            if name == "generate":
                folder = in_own_process(measure.fine_tune, folder, device, scratch)
            repeats = options.repeats
            if name in ("fill", "documents"):
                repeats = 1
                in_own_process(filling.note_questions, name, scratch, {"model": task.model})
            contenders = ["ours", *(one for one in baselines if one not in missing)]
            # The peers are built for the CPU, so ours meets them there.
            job = (task.rounds, folder, "cpu" if task.baselines == PEERS else device, scratch)
            own, details[name] = summarise(name, in_turn(name, contenders, repeats, *job))
            ratios |= own
            # After each task, so that an interrupted run keeps what it has measured.
            record = {**ratios, "format_version": 1, "setting": setting, "details": details}
            write_json(options.out, record)

    for key, ratio in ratios.items():
        print(f"{key:32}{ratio:6.2f}")
    print(f"\nOn {setting['data']}; a large float32 product reaches {rate / 1e9:.0f} GFLOP/s.")
    for name, contenders in details.items():
        ours = contenders["ours"]
        if memory := ours.get("peak_memory_mb"):
            print(f"{name:32}{memory:6,} MB")


if __name__ == "__main__":
    main()
