"""A contender's timings, round after round. Each has its own process, set up as for its users."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.pytorch_utils import Conv1D

from benchmarks import baselines, group_beam_search
from benchmarks.workload import PLAN, SEED, Workload
from ckbc.config.settings import TrainingSettings
from ckbc.devices import prepare_process, resolved
from ckbc.experiments.cells import HarvestRun
from ckbc.models.local.model import LocalModel
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.prompts import Generator
from ckbc.pipeline.propose import propose
from ckbc.pipeline.select import choose
from ckbc.provenance import provenance
from ckbc.resuming import WorkDir
from ckbc.training.generator import CompletionObjective
from ckbc.training.loop import Trainer

RELEASED_LENGTHS = {"comet": 246, "ecbrf": 266}
WARM_UP_STEPS = 3
STEPS = {"cpu": 3, "cuda": 16}
QUERIES = 64
HARVEST_PROMPTS = 8
BATCH_SIZE = PLAN.config.inference_batch_size

Rounds = Iterator[dict[str, Any]]


def quiet() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def timed(work: Callable[[], Any], device: str) -> tuple[float, Any]:
    synchronise = torch.cuda.synchronize if device == "cuda" else lambda: None
    synchronise()
    start = time.perf_counter()
    result = work()
    synchronise()
    return time.perf_counter() - start, result


def matrix_product_rate(device: str, precision: str = "float32") -> float:
    """Operations a second: the best of several products of 2,048 by 2,048, by MKL or by oneDNN."""
    prepare_process()
    a, b = torch.randn(2, 2048, 2048, device=device, dtype=getattr(torch, precision))
    products = [lambda: a @ b]
    if device == "cpu" and torch.backends.mkldnn.is_available():
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], ""))
    return 2 * 2048**3 / min(timed(product, device)[0] for product in products * 12)


def our_trainer(
    folder: Path, workload: Workload, settings: TrainingSettings, device: str, scratch: Path
) -> tuple[Trainer, LocalModel]:
    prepare_process()
    model = LocalModel(folder, device, BATCH_SIZE)
    prompt = Generator(model, workload.template).prompt
    objective = CompletionObjective(model, prompt, workload.train, [], workload.source, 0, SEED)
    return Trainer(objective, settings, SEED, WorkDir(scratch)), model


def train(
    model: str, variant: str, contender: str, folder: Path, device: str, scratch: Path
) -> Rounds:
    """Seconds a step, tokenising included. In a round, every contender has the same batches."""
    workload, steps = Workload.of(model, variant), STEPS[device]
    products: list[int] = []
    if contender == "ours":
        settings = workload.settings.training
        trainer, ours = our_trainer(folder, workload, settings, device, scratch)
        products = count_products(ours.network.model)

        def step(*_: Any) -> None:
            trainer.step()

    else:
        step = baselines.training(folder, workload, device)
    for number in range(WARM_UP_STEPS):
        step(number)
    length = RELEASED_LENGTHS[variant] if contender == "released" else None
    # Every padded step is the same work, and on a CPU one takes a minute.
    taken = 1 if length and device == "cpu" else steps
    for first in count(WARM_UP_STEPS, steps):
        products.clear()
        seconds, _ = timed(lambda at=first: [step(at + n, length) for n in range(taken)], device)
        yield {
            "seconds": seconds / taken,
            "operations": 3 * sum(products) / taken,
            "peak_memory_mb": provenance()["peak_memory_mb"],
        }


def train_rate(contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds for 10¹² operations: in ECBRF's step, or in large products of the same type."""
    if contender == "ours":
        for timing in train("bart", "ecbrf", contender, folder, device, scratch):
            yield {"seconds": 1e12 * timing["seconds"] / timing["operations"]}
    precision = resolved(PLAN.config.training.precision, device)
    while True:
        yield {"seconds": 1e12 / matrix_product_rate(device, precision)}


def fine_tune(folder: Path, device: str, scratch: Path) -> Path:
    """Teach BART to stop after an object; as it comes, it repeats its input."""
    workload = Workload.of("bart", "ecbrf")
    changes = {"learning_rate": 1e-4, "warmup_steps": 4, "batch_size": 8}
    settings = workload.settings.training.model_copy(update=changes)
    trainer, ours = our_trainer(folder, workload, settings, device, scratch)
    for _ in range(30):
        trainer.step()
    ours.save(scratch / "tuned")
    return scratch / "tuned"


def generate(contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds a query, from text to text."""
    workload = Workload.of("bart", "ecbrf", QUERIES)
    if contender == "ours":
        prepare_process()
        generator = Generator(LocalModel(folder, device, BATCH_SIZE), workload.template)

        def run(queries: list) -> list[str]:
            decoding = workload.settings.decoding
            candidates = propose(generator, queries, workload.source, decoding, SEED)
            return choose(candidates, decoding)["object"].to_pylist()

    elif contender == "ctranslate2":
        run = baselines.ctranslate2_generation(folder, workload, device, BATCH_SIZE)
    else:
        run = baselines.generation(
            folder, workload, device, 1 if contender == "single" else BATCH_SIZE
        )
    run(workload.queries[: 4 if contender == "single" else BATCH_SIZE])
    while True:
        seconds, texts = timed(lambda: run(workload.queries), device)
        yield {"seconds": seconds / len(texts), "texts": texts}


def harvest(contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds a prompt, with the pretrained weights and no prefix."""
    prepare_process()
    settings = PLAN.harvest_settings(HarvestRun("conceptnet", "gpt2", "pretrained"))
    workload = Workload.of("gpt2", "cases_5", HARVEST_PROMPTS)
    ours = LocalModel(folder, device, BATCH_SIZE)
    contexts = {query: workload.source.cases(query) for query in workload.queries}
    harvester, tokenizer = (
        Harvester(ours, settings, workload.template.wording, contexts),
        ours.network.tokenizer,
    )
    prompts = [harvester.prompts(query, 1, 0)[1][0] for query in workload.queries]
    if contender == "ours":
        ours.search(prompts, settings.search)
    while True:
        if contender == "ours":
            seconds, _ = timed(lambda: ours.search(prompts, settings.search), device)
            yield {"seconds": seconds / len(prompts)}
        else:
            answer = group_beam_search.ask(
                folder=str(folder),
                prompts=list(map(ours.network.prompt_tokens, prompts)),
                groups=settings.search.beams,
                penalty=settings.search.penalty,
                max_new_tokens=settings.search.max_new_tokens,
                # So that it too can stop at the usual breaks.
                ends=[*tokenizer.convert_tokens_to_ids([",", "."]), tokenizer.eos_token_id],
                device=device,
            )
            yield {"seconds": answer["seconds"] / len(prompts)}


def count_products(model: torch.nn.Module) -> list[int]:
    """A list that grows by the operations of each forward pass through a linear layer."""
    operations: list[int] = []

    def count(layer: Any, inputs: tuple[torch.Tensor], _: Any) -> None:
        operations.append(2 * inputs[0].shape[:-1].numel() * layer.weight.numel())

    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | Conv1D):
            layer.register_forward_hook(count)
    return operations
