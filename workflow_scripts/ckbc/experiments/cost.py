"""Estimates of time and memory from models' and data's sizes. See docs/results/performance.md."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ckbc.config.overlays import default_config
from ckbc.config.schema import NO_MODEL, DatasetSize, HarvestSampling, ModelEntry, ModelSize
from ckbc.config.settings import CriticSettings, HarvestSettings, ModelSettings
from ckbc.experiments.cells import (
    AnyRun,
    CompletionRun,
    HarvestRun,
    Run,
    VerificationRun,
    run_named,
)
from ckbc.experiments.plan import Plan
from ckbc.files import read_json
from ckbc.progress import counted, duration
from ckbc.schedule import Schedule

CPU_FLOPS_PER_CORE = 50e9
GPU_FLOPS = 10e12
"""An assumption, not a measurement: batches this small leave most of a card idle."""
_START_UP_SECONDS = 20
_EVALUATIONS_TO_BEST = 4
_TOKENS_PER_WORD = 1.25
_UPDATE_OPERATIONS_PER_PARAMETER = 150
"""The optimiser is bound by memory; this many operations take as long."""
BERT_MILLIONS_PER_TOKEN = 85
SENTENCE_ENCODER_MILLIONS_PER_TOKEN = 15
_VERIFIER_READINGS = 2
_STATEMENTS_PER_CELL = 3
"""An assumption: filling a cell takes as long as verifying so many triples."""
_UNKNOWN_MODEL = ModelSize(parameters=400, per_input_token=200)
_UNKNOWN_DATASET = DatasetSize(
    relations=30, train=100_000, dev=10_000, test=10_000, tokens_per_triple=15
)


class Job(NamedTuple):
    step: str
    wildcards: Mapping[str, str]


@dataclass(frozen=True)
class Cost:
    operations: float
    memory_mb: float
    unsized: str | None = None
    """The job's model, if its size is unknown. The numbers then assume a default size."""

    def seconds(self, gpu: bool, cores: int) -> float:
        rate = GPU_FLOPS if gpu else CPU_FLOPS_PER_CORE * cores
        return _START_UP_SECONDS + self.operations / rate


@dataclass(frozen=True)
class Workload:
    """A generator with some settings, on triples of some length."""

    settings: ModelSettings
    model: ModelSize
    tokens_per_triple: float

    def training(self, train_triples: int, dev_triples: int) -> Cost:
        if self.settings.trains_nothing:
            return Cost(0, 1000 + 0.006 * train_triples)
        batch_size, frozen = self.settings.training.batch_size, self.settings.training.lora_rank > 0
        steps, evaluations = _steps_and_evaluations(Schedule(self.settings.training, train_triples))
        learning = self.settings.cases.learning
        # Frozen weights need no gradients, which saves a third, and no optimiser.
        per_example, bytes_each = (2, 4) if frozen else (3, 18)
        passes = (
            per_example
            * (learning.sets if learning else 1)
            * steps
            * min(batch_size, train_triples)
            + dev_triples * evaluations
        )
        updates = steps * _UPDATE_OPERATIONS_PER_PARAMETER * 1e6 * self.model.parameters
        activations = 0.012 * batch_size * self._input_tokens * self.model.per_input_token
        if frozen:
            updates, activations = 0, activations / 2
        memory = 1400 + bytes_each * self.model.parameters + activations + 0.004 * train_triples
        if learning:  # Two encoders of DPR's size, and their index.
            memory += 18 * 220 + 0.006 * train_triples
        return Cost(passes * self._forward_operations + updates, memory)

    def prediction(self, triples: int, samples: int) -> Cost:
        memory = 1500 + 8 * self.model.parameters + 0.004 * triples
        # About half of the samples' tokens are shared.
        further = (samples - 1) / 2 * self._target_operations
        return Cost(triples * (1.5 * self._forward_operations + further), memory)

    @property
    def _input_tokens(self) -> float:
        count, each = self.settings.cases.count, self.tokens_per_triple
        prompt = self.settings.prompt
        framing = len(f"{prompt.opening} {prompt.closing}".split()) * _TOKENS_PER_WORD
        return each + (framing + count * (each + 3) if count else 0)

    @property
    def _forward_operations(self) -> float:
        return 2e6 * self._input_tokens * self.model.per_input_token + self._target_operations

    @property
    def _target_operations(self) -> float:
        return 2e6 * (2 + self.tokens_per_triple / 4) * self.model.parameters


@dataclass(frozen=True)
class HarvestWorkload:
    """A causal model with some harvest settings, on triples of some length."""

    settings: HarvestSettings
    model: ModelSize
    tokens_per_triple: float
    sampling: HarvestSampling | None = None

    @property
    def objects(self) -> int:
        """Return the most objects that one prompt can give."""
        return self.sampling.samples if self.sampling else self.settings.search.beams

    def tuning(self, train_triples: int, dev_triples: int) -> Cost:
        tuning, training = self.settings.tuning, self.settings.training
        if tuning.method == "none":
            return Cost(0, 1500)
        schedule = Schedule(training, min(train_triples, tuning.texts or train_triples))
        steps, evaluations = _steps_and_evaluations(schedule)
        # A frozen model needs no gradients for its weights, which saves a third.
        passes, bytes_each = (3, 18) if tuning.method == "full" else (2, 5)
        texts = passes * steps * training.batch_size + evaluations * min(
            dev_triples, tuning.dev_texts
        )
        activations = 0.012 * training.batch_size * self._text_tokens * self.model.per_input_token
        memory = 1400 + bytes_each * self.model.parameters + activations + 0.004 * train_triples
        return Cost(texts * 2e6 * self._text_tokens * self.model.parameters, memory)

    def generation(self, queries: int) -> Cost:
        search = self.settings.search
        orders = 1 if self.sampling else search.orders
        new_tokens = self.objects * min(search.max_new_tokens, 1 + self.tokens_per_triple / 3)
        each = self._text_tokens * self.model.per_input_token + new_tokens * self.model.parameters
        memory = 2000 + 10 * self.model.parameters + 0.001 * queries * self.objects * orders
        return Cost(queries * orders * 2e6 * each, memory)

    @property
    def _text_tokens(self) -> float:
        contexts = self.settings.contexts
        return (1 + (contexts.least + contexts.most) / 2) * (self.tokens_per_triple + 3)


def critic_training(settings: CriticSettings, triples: int, tokens_per_triple: float) -> Cost:
    """Estimate the cost of training a critic with an encoder of BERT's size."""
    schedule = Schedule(settings.training, min(triples, settings.triples or triples))
    sentences = 2 * _steps_and_evaluations(schedule)[0] * settings.training.batch_size
    return Cost(
        embedding(3 * sentences, tokens_per_triple, BERT_MILLIONS_PER_TOKEN).operations, 4000
    )


def _steps_and_evaluations(schedule: Schedule) -> tuple[int, float]:
    interval = schedule.evaluation_interval
    steps = schedule.last_step
    if steps is None:
        steps = schedule.earliest_stop(_EVALUATIONS_TO_BEST * interval)
    return steps, max(1, steps / interval)


def embedding(texts: int, tokens_per_triple: float, million_per_token: float) -> Cost:
    return Cost(2e6 * million_per_token * (tokens_per_triple + 3) * texts, 1500 + 0.008 * texts)


def verifying(triples: int, tokens_per_triple: float, model: ModelSize) -> Cost:
    operations = (
        2e6 * model.per_input_token * _VERIFIER_READINGS * (tokens_per_triple + 3) * triples
    )
    return Cost(operations, 2000 + 5 * model.parameters + 0.03 * triples)


def search(cases: int, queries: int) -> Cost:
    # ConceptNet's and ATOMIC's largest relations hold about a fifth of their triples.
    return Cost(2 * 768 * queries * cases / 5, 500 + 0.005 * (cases + queries))


def seconds_for(jobs: Iterable[Cost], gpu: bool, cores: int) -> float:
    """Return the seconds that the jobs take, one after another."""
    return sum(job.seconds(gpu, cores) for job in jobs)


def memory_request(cost: Cost, attempt: int) -> int:
    """Return megabytes to ask a scheduler for: with a margin, and half as much again each retry."""
    return math.ceil(1.25 * cost.memory_mb * 1.5 ** (attempt - 1))


def time_request(cost: Cost, gpu: bool, cores: int, attempt: int) -> int:
    """Return minutes to ask a scheduler for: twice the estimate, and as much more on each retry."""
    return math.ceil(5 + 2 * cost.seconds(gpu, cores) / 60) * attempt


def model_size(entry: ModelEntry) -> ModelSize | None:
    """Return this model's size as config.yaml or the user states it, or else from its files."""
    name, _, revision = entry.name.partition("@")
    bundled = {
        model["name"]: ModelSize(**model["size"]) for model in default_config()["models"].values()
    }
    # An entry of config.yaml that is given another `name` inherits a size that is not that model's.
    if entry.size and entry.size not in bundled.values():
        return entry.size
    if name in bundled:
        return bundled[name]
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError, ValueError, TypeError):
        folder = Path(entry.name).expanduser()
        if folder.is_dir():
            return size_from(read_json(folder / "config.json"))
        cached = try_to_load_from_cache(name, "config.json", revision=revision or None)
        return size_from(read_json(Path(cached))) if isinstance(cached, str) else None
    return None


def size_from(config: Mapping[str, Any]) -> ModelSize | None:
    """Count a transformer's matrices, from the widths in its config.json. None if it lacks one."""
    fields = {**config, **config.get("text_config", {})}

    def first(*keys: str) -> int:
        return next(filter(None, map(fields.get, keys)), 0)

    width, vocabulary = first("hidden_size", "d_model", "n_embd"), first("vocab_size")
    layers = first("encoder_layers", "num_hidden_layers", "n_layer", "num_layers")
    heads = first("num_attention_heads", "encoder_attention_heads", "n_head", "num_heads")
    if not (width and vocabulary and layers and heads):
        return None
    head_width = first("head_dim", "d_kv") or width // heads
    attention = 2 * width * head_width * (heads + (first("num_key_value_heads") or heads))
    inner = first("intermediate_size", "encoder_ffn_dim", "ffn_dim", "d_ff", "n_inner") or 4 * width
    gated = "rms_norm_eps" in fields or fields.get("feed_forward_proj", "").startswith("gated")
    feed_forward = (3 if gated else 2) * width * inner
    experts = first("num_local_experts", "num_experts") or 1
    decoder_layers = first("decoder_layers", "num_decoder_layers")
    total = (
        vocabulary * width * (1 if fields.get("tie_word_embeddings", True) else 2)
        + layers * (attention + experts * feed_forward)
        + decoder_layers * (2 * attention + feed_forward)
    )
    each_token = layers * (attention + (first("num_experts_per_tok") or 1) * feed_forward)
    return ModelSize(parameters=total / 1e6, per_input_token=each_token / 1e6)


class Budget:
    """The estimated cost of a plan's jobs."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._sizes: dict[str, ModelSize | None] = {}

    def size_of(self, model: str) -> ModelSize | None:
        # Look an unknown size up again, since the model may have been downloaded by now.
        self._sizes[model] = self._sizes.get(model) or model_size(self._plan.entry("models", model))
        return self._sizes[model]

    def training(self, run: Run) -> Cost:
        samples = self._plan.samples(run)
        train, dev = (self.triples(run.dataset, name) for name in (samples.train, samples.dev))
        return self._flag_unsized(run.model, self._workload(run).training(train, dev))

    def prediction(self, run: Run) -> Cost:
        samples = self._plan.settings(run.cell).decoding.samples
        test = self.triples(run.dataset, self._plan.samples(run).test)
        return self._flag_unsized(run.model, self._workload(run).prediction(test, samples))

    def embedding(self, dataset: str, sample: str) -> Cost:
        """Estimate embedding at the size of DPR, which is larger than most sentence encoders."""
        tokens = self._size(dataset).tokens_per_triple
        return embedding(self.triples(dataset, sample), tokens, BERT_MILLIONS_PER_TOKEN)

    def search(self, dataset: str, base: str, queries: str) -> Cost:
        return search(self.triples(dataset, base), self.triples(dataset, queries))

    def tuning(self, harvest: HarvestRun) -> Cost:
        size = self._size(harvest.dataset)
        return self._flag_unsized(
            harvest.model, self._harvest_workload(harvest).tuning(size.train, size.dev)
        )

    def generation(self, harvest: HarvestRun) -> Cost:
        """Estimate the generation of one shard. `verdicts` is for one shard too."""
        queries = self._harvested_queries(harvest)
        return self._flag_unsized(
            harvest.model, self._harvest_workload(harvest).generation(queries)
        )

    def critic(self, dataset: str) -> Cost:
        size = self._size(dataset)
        return critic_training(self._plan.config.critic, size.train, size.tokens_per_triple)

    def verdicts(self, harvest: HarvestRun) -> Cost:
        tokens = self._size(harvest.dataset).tokens_per_triple
        return embedding(2 * self._candidates(harvest), tokens, BERT_MILLIONS_PER_TOKEN)

    def confidences(self, harvest: HarvestRun) -> Cost:
        """Estimate the cost of verifying one shard."""
        return self._verifying(harvest.dataset, self._candidates(harvest))

    def verification(self, run: VerificationRun) -> Cost:
        """Estimate a row's cost as if no features were cached but those of an earlier row."""
        plan, size = self._plan, self._size(run.dataset)
        scored = size.dev if plan.on_dev else size.test
        scored = min(scored, plan.benchmark_queries(run.dataset) or scored)
        if run.model == NO_MODEL:
            return embedding(scored, size.tokens_per_triple, BERT_MILLIONS_PER_TOKEN)
        learnt = size.dev if plan.verification_variant(run).labels and not plan.on_dev else 0
        whole = self._verifying(run.dataset, scored + learnt)
        if plan.earlier_verifiers(run):
            return replace(whole, operations=self._verifying(run.dataset, learnt).operations)
        return whole

    def backtest(self, dataset: str, model: str) -> Cost:
        cells = self._size(dataset).relations * self._plan.config.fill.tested
        return self._filling(dataset, model, cells)

    def filling(self, dataset: str, model: str) -> Cost:
        """Estimate one shard. A dataset is taken to have as many gaps as test queries."""
        plan, size = self._plan, self._size(dataset)
        cells = size.dev if plan.on_dev else size.test
        cells = min(cells, plan.benchmark_queries(dataset) or cells)
        return self._filling(dataset, model, cells / plan.config.completion.shards)

    def audit(self, dataset: str, model: str) -> Cost:
        checked = self._size(dataset).train / _STATEMENTS_PER_CELL
        return self._filling(dataset, model, checked)

    def completion(self, run: CompletionRun) -> list[Cost]:
        """Return the costs of a row's jobs. A baseline's are negligible."""
        plan, names = self._plan, (run.dataset, run.model)
        if run.model == NO_MODEL:
            return []
        if plan.completion_variant(run).method == "audit":
            return [self.audit(*names)]
        return [self.backtest(*names), *[self.filling(*names)] * plan.config.completion.shards]

    def of_all(self, runs: Collection[AnyRun], critics: Iterable[str]) -> list[Cost]:
        """Return the costs of these runs and these datasets' critics. Shared work counts once."""
        plan = self._plan
        generators = {run for run in runs if isinstance(run, Run) and run.model != NO_MODEL}
        searches = {plan.candidates_owner(run) for run in runs if isinstance(run, HarvestRun)}
        harvests = (run for run in runs if isinstance(run, HarvestRun))
        verified = [run for run in harvests if plan.harvest_variant(run).verified]
        return [
            *map(self.training, {plan.model_owner(run) for run in generators}),
            *map(self.prediction, generators),
            *map(self.tuning, {plan.model_owner(run) for run in searches}),
            *[*map(self.generation, searches), *map(self.verdicts, searches)] * plan.shards,
            *[*map(self.confidences, verified)] * plan.shards,
            *(self.verification(run) for run in runs if isinstance(run, VerificationRun)),
            *(
                job
                for run in runs
                if isinstance(run, CompletionRun)
                for job in self.completion(run)
            ),
            *map(self.critic, critics),
        ]

    def of_jobs(self, jobs: Iterable[Job]) -> list[Cost]:
        """Return the costs of the jobs that train, generate or judge. The others are quick."""
        of_run: dict[str, Callable[[Any], Cost]] = {
            "train_generator": self.training,
            "predict_objects": self.prediction,
            "tune_harvester": self.tuning,
            "generate_candidates": self.generation,
            "criticise_candidates": self.verdicts,
            "verify_candidates": self.confidences,
            "verify_benchmark": self.verification,
            "criticise_benchmark": self.verification,
        }
        of_dataset = {
            "backtest_cells": self.backtest,
            "fill_cells": self.filling,
            "audit_cells": self.audit,
        }
        costs = []
        for step, names in jobs:
            if step in of_run:
                costs.append(of_run[step](run_named(names)))
            elif step in of_dataset:
                model = names.get("model", self._plan.config.complete.model)
                costs.append(of_dataset[step](names["dataset"], model))
            elif step == "train_critic":
                costs.append(self.critic(names["dataset"]))
        return costs

    def triples(self, dataset: str, sample: str) -> int:
        size, sampling = self._size(dataset), self._plan.sampling(dataset, sample)
        whole = getattr(size, sample.partition("-")[0])
        each = {"relation": size.relations, "dataset": 1, "query": 4}[sampling.unit]
        return min(whole, (sampling.size or whole) * each)

    def _flag_unsized(self, model: str, cost: Cost) -> Cost:
        return cost if self.size_of(model) else replace(cost, unsized=model)

    def _verifying(self, dataset: str, triples: int) -> Cost:
        verify = self._plan.config.verify
        return self._statements(dataset, verify.model, triples + 2 * verify.examples)

    def _filling(self, dataset: str, model: str, cells: float) -> Cost:
        return self._statements(dataset, model, math.ceil(cells * _STATEMENTS_PER_CELL))

    def _statements(self, dataset: str, model: str, count: int) -> Cost:
        size, tokens = self.size_of(model) or _UNKNOWN_MODEL, self._size(dataset).tokens_per_triple
        return self._flag_unsized(model, verifying(count, tokens, size))

    def _candidates(self, harvest: HarvestRun) -> int:
        return self._harvested_queries(harvest) * self._harvest_workload(harvest).objects

    def _harvested_queries(self, harvest: HarvestRun) -> int:
        queries = self._plan.harvested_queries(self._size(harvest.dataset))
        return math.ceil(queries / self._plan.shards)

    def _harvest_workload(self, harvest: HarvestRun) -> HarvestWorkload:
        return HarvestWorkload(
            self._plan.harvest_settings(harvest),
            self.size_of(harvest.model) or _UNKNOWN_MODEL,
            self._size(harvest.dataset).tokens_per_triple,
            self._plan.harvest_variant(harvest).sampling,
        )

    def _size(self, dataset: str) -> DatasetSize:
        return self._plan.entry("datasets", dataset).size or _UNKNOWN_DATASET

    def _workload(self, run: Run) -> Workload:
        return Workload(
            self._plan.settings(run.cell),
            self.size_of(run.model) or _UNKNOWN_MODEL,
            self._size(run.dataset).tokens_per_triple,
        )


def describe_time(jobs: Sequence[Cost], cores: int) -> str:
    """Return the jobs' total time as text, for a CPU and for a GPU."""
    known = [job for job in jobs if not job.unsized]
    cpu, gpu = (duration(seconds_for(known, gpu, cores)) for gpu in (False, True))
    parts = [f"roughly {cpu} on {counted(cores, 'CPU core')}, or {gpu} on a GPU"] if known else []
    if unsized := ", ".join(sorted({job.unsized for job in jobs if job.unsized})):
        parts.append(f"an unknown time for {unsized} (with no `size`, and no config.json at hand)")
    return ", and ".join(parts) or "no time"
