"""Timings of what a user of the untrained model waits for: proposing, verifying and starting."""

import os
import random
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import AutoTokenizer

from benchmarks.engines import ENGINES
from benchmarks.measure import BATCH_SIZE, Rounds, count_products, timed
from benchmarks.workload import SEED, Workload
from ckbc.cache import FOLDER_VARIABLE
from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.config.recipes import complete_recipe
from ckbc.devices import prepare_process, resolved
from ckbc.kb.triples import Query, Triple, distinct_queries
from ckbc.models import statements as wording
from ckbc.models.local.int8 import Int8Linear
from ckbc.models.local.model import LocalModel
from ckbc.models.local.networks import token_texts
from ckbc.models.statements import Statement

RECIPE = complete_recipe({"device": "cpu"})
PRECISION = RECIPE.config.fill.precision
SMALL_MODEL = "smollm2"
SAMPLING = {"choose": "agreement", "samples": 16, "top_k": 10, "max_new_tokens": 10}
QUERIES = 12
CANDIDATES, FACTS = 4, 8
_BARE_SCRIPT = (
    "import sys, torch, transformers as hf;"
    "hf.AutoModelForCausalLM.from_pretrained(sys.argv[1]);"
    "hf.AutoTokenizer.from_pretrained(sys.argv[1])"
)


def our_model(folder: Path, device: str) -> LocalModel:
    """As `fill` loads it."""
    prepare_process()
    return LocalModel(folder, device, BATCH_SIZE, RECIPE.settings.prompt, PRECISION)


def _workload() -> Workload:
    return Workload.of("smollm2", RECIPE.config.complete.variant, 20 * QUERIES)


def _rounds(
    work: Callable[[Any], Any], items: Callable[[int], list], device: str
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Seconds an item, and the work's result. Each round has new items, which no cache holds."""
    work(items(0)[::6])
    for number in count(1):
        own = items(number)
        seconds, result = timed(lambda own=own: work(own), device)
        yield {"seconds": seconds / len(own)}, result


def _prompts(workload: Workload) -> Callable[[int], list]:
    return lambda number: list(map(workload.text, workload.queries[number * QUERIES :][:QUERIES]))


def propose(contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds for a query's samples. Their mean length shows that the work is the same."""
    settings = RECIPE.settings.decoding.model_copy(update=SAMPLING)
    if contender == "ours":
        ours = our_model(folder, device)

        def sample(prompts: list) -> list[str]:
            answers = ours.generate(prompts, settings, list(map(str, prompts)))
            return [one.text for answer in answers for one in answer.generations.elements()]

    else:
        engine = ENGINES[contender](folder, scratch)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        texts = token_texts(tokenizer)
        stops = {tokenizer.eos_token_id, *(at for at, text in enumerate(texts) if "\n" in text)}

        def sample(prompts: list) -> list[str]:
            tokens = tokenizer([prompt.text() for prompt in prompts]).input_ids
            found = engine.sample(tokens, stops, settings)
            return [tokenizer.decode(one).strip() for own in found for one in own]

    for timing, objects in _rounds(sample, _prompts(_workload()), device):
        yield timing | {"characters_an_object": fmean(map(len, objects))}


def objects(contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds for a query's five likeliest objects, or for its one."""
    ours = our_model(folder, device)
    settings = RECIPE.settings.decoding.for_completing(5 if contender == "ours" else 1)

    def search(prompts: list) -> None:
        ours.generate(prompts, settings, [""] * len(prompts))

    yield from (timing for timing, _ in _rounds(search, _prompts(_workload()), device))


def statements(workload: Workload, number: int) -> list[Statement]:
    """As `fill` has them: several candidates for each query, and few relations at a time."""
    rng, sentences, found = random.Random(f"{SEED} {number}"), workload.template.wording, []
    for relation in ("AtLocation", "UsedFor"):
        own = [triple for triple in workload.train if triple.relation == relation]
        facts = tuple(sentences.sentence(triple).capitalize() for triple in own[:FACTS])
        asked: list[Query] = rng.sample(distinct_queries(own[FACTS:]), QUERIES // 2)
        for query in asked:
            others: list[Triple] = rng.sample(own, CANDIDATES)
            opening = sentences.opening(query).rstrip().capitalize()
            found += [Statement(facts, opening, other.object) for other in others]
    return found


def verify(contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds a triple. An engine reads the same two texts, but gives only their last logits."""
    if contender == "ours":
        ours = our_model(folder, device)

        def margins(asked: list[Statement]) -> list[float]:
            return [one.margin for one in ours.assess(asked)]

    else:
        engine = ENGINES[contender](folder, scratch)
        tokens = AutoTokenizer.from_pretrained(folder).encode
        [yes], [no] = tokens(f" {wording.YES}"), tokens(f" {wording.NO}")

        def margins(asked: list[Statement]) -> list[float]:
            for facts in dict.fromkeys(one.facts for one in asked):
                texts = [tokens(one.sentence) for one in asked if one.facts == facts]
                engine.last_logits(tokens(wording.before_object(facts)), texts)
            texts = [tokens(one.sentence + wording.STOP + wording.QUESTION) for one in asked]
            logits = engine.last_logits(tokens(wording.before_question()), texts)
            return (logits[:, yes] - logits[:, no]).tolist()

    workload = _workload()
    for timing, found in _rounds(margins, lambda at: statements(workload, at), device):
        yield timing | {"margins": found}


def read(contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds for 10¹² operations: in reading prompts, or in large products of the same type."""
    if contender == "ours":
        ours = our_model(folder, device)

        products = count_products(ours.network.model)

        @torch.inference_mode()
        def work(prompts: list) -> float:
            products.clear()
            ours.network.read(list(map(ours.network.prompt_tokens, prompts)))
            return sum(products) / len(prompts)

        for timing, operations in _rounds(work, _prompts(_workload()), device):
            yield {"seconds": 1e12 * timing["seconds"] / operations}
    prepare_process()
    precision = resolved(PRECISION, device)
    layer = torch.nn.Linear(2048, 2048, bias=False, device=device).requires_grad_(False)
    if precision == "int8":
        product, rows = Int8Linear(layer).product, torch.full((2048, 2048), 3, dtype=torch.uint8)
    else:
        product = layer.to(getattr(torch, precision))
        rows = torch.randn_like(product.weight)
    while True:
        best = min(timed(lambda: product(rows), device)[0] for _ in range(12))
        yield {"seconds": 1e12 * best / (2 * 2048**3)}


def command(n: int, contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds for a whole process: `ckbc complete`, or one that only loads the same model."""
    environment = os.environ | {FOLDER_VARIABLE: str(scratch / "cache"), "HF_HUB_OFFLINE": "1"}

    def run(query: Query) -> None:
        arguments = ["-c", _BARE_SCRIPT, folder]
        if contender == "ours":
            kb = WORKFLOW_DIR / "presets/example_kb.tsv"
            options = ["--model", SMALL_MODEL, "--device", device, "-n", str(n)]
            arguments = ["-m", "ckbc", "complete", kb, query.subject, "UsedFor", *options]
        line = [sys.executable, *arguments]
        subprocess.run(line, env=environment, check=True, capture_output=True)

    first, *others = _workload().queries
    run(first)
    for query in others:
        seconds, _ = timed(lambda query=query: run(query), "cpu")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        yield {"seconds": seconds, "peak_memory_mb": round(peak * 1024 / 1e6)}
