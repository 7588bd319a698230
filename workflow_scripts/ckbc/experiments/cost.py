"""Estimates of time and memory, from the sizes in the config. docs/performance.md has the basis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ckbc.experiments.plan import Plan, Run
from ckbc.experiments.schema import DatasetSize, ModelSize
from ckbc.progress import duration
from ckbc.schedule import Schedule

CPU_FLOPS_PER_CORE = 50e9
GPU_FLOPS = 10e12
"""An assumption, not a measurement: batches this small leave most of a card idle."""
_START_UP_SECONDS = 20
_EVALUATIONS_TO_BEST = 4
_PROMPT_TOKENS = 20
_UNSTATED_MODEL = ModelSize(parameters=400, per_input_token=200)
_UNSTATED_DATASET = DatasetSize(
    relations=30, train=100_000, dev=10_000, test=10_000, tokens_per_triple=15
)


@dataclass(frozen=True)
class Cost:
    operations: float
    memory_mb: float

    def seconds(self, gpu: bool, cores: int) -> float:
        rate = GPU_FLOPS if gpu else CPU_FLOPS_PER_CORE * cores
        return _START_UP_SECONDS + self.operations / rate


class Costs:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def training(self, run: Run) -> Cost:
        settings = self._plan.settings(run.cell).training
        samples, model = self._plan.samples(run), self._model(run)
        schedule = Schedule(settings, self.triples(run.dataset, samples.train))
        steps = schedule.last_step or schedule.earliest_stop(
            _EVALUATIONS_TO_BEST * schedule.evaluation_interval
        )
        evaluated = self.triples(run.dataset, samples.dev) * steps / schedule.evaluation_interval
        passes = 3 * steps * settings.batch_size + evaluated
        activations = 0.012 * settings.batch_size * self._input_tokens(run) * model.per_input_token
        data = 0.004 * schedule.example_count
        return Cost(passes * self._pass(run), 900 + 18 * model.parameters + activations + data)

    def prediction(self, run: Run) -> Cost:
        triples = self.triples(run.dataset, "test")
        memory = 1500 + 8 * self._model(run).parameters + 0.004 * triples
        return Cost(1.5 * triples * self._pass(run), memory)

    def embedding(self, dataset: str, sample: str) -> Cost:
        """At the size of DPR, which is larger than most sentence encoders."""
        triples = self.triples(dataset, sample)
        tokens = self._dataset(dataset).tokens_per_triple + 3
        return Cost(2 * 85e6 * tokens * triples, 1500 + 0.008 * triples)

    def search(self, dataset: str, base: str, queries: str) -> Cost:
        cases, asked = self.triples(dataset, base), self.triples(dataset, queries)
        # ConceptNet's and ATOMIC's largest relations hold about a fifth of their triples.
        return Cost(2 * 768 * asked * cases / 5, 500 + 0.005 * (cases + asked))

    def triples(self, dataset: str, sample: str) -> int:
        size, sampling = self._dataset(dataset), self._plan.sampling(dataset, sample)
        whole = getattr(size, sample.partition("-")[0])
        each = {"relation": size.relations, "dataset": 1, "query": 2}[sampling["unit"]]
        return min(whole, (sampling["count"] or whole) * each)

    def total(self, runs: Iterable[Run]) -> Cost:
        runs = set(runs)
        trainings = map(self.training, set(map(self._plan.trained_as, runs)))
        costs = [*trainings, *map(self.prediction, runs)]
        return Cost(
            sum(cost.operations for cost in costs), max((c.memory_mb for c in costs), default=0)
        )

    def in_words(self, runs: Iterable[Run], cores: int) -> str:
        cost = self.total(runs)
        return (
            f"roughly {duration(cost.seconds(False, cores))} on {cores} CPU "
            f"core{'s' * (cores != 1)}, or {duration(cost.seconds(True, cores))} on a GPU"
        )

    def _model(self, run: Run) -> ModelSize:
        return self._plan.config.models[run.model].size or _UNSTATED_MODEL

    def _dataset(self, name: str) -> DatasetSize:
        return self._plan.entry("datasets", name).size or _UNSTATED_DATASET

    def _input_tokens(self, run: Run) -> float:
        count = self._plan.settings(run.cell).cases.count
        per_triple = self._dataset(run.dataset).tokens_per_triple
        return per_triple + (_PROMPT_TOKENS + count * (per_triple + 3) if count else 0)

    def _pass(self, run: Run) -> float:
        """The operations of one forward pass over one example."""
        model = self._model(run)
        target_tokens = 2 + self._dataset(run.dataset).tokens_per_triple / 4
        return 2e6 * (
            self._input_tokens(run) * model.per_input_token + target_tokens * model.parameters
        )


def memory_request(cost: Cost, attempt: int) -> int:
    """Megabytes to ask a scheduler for: a margin at first, and half as much again on each retry."""
    return math.ceil(1.25 * cost.memory_mb * 1.5 ** (attempt - 1))


def time_request(cost: Cost, gpu: bool, cores: int, attempt: int) -> int:
    """Minutes to ask a scheduler for: twice the estimate, and as much more on each retry."""
    return math.ceil(5 + 2 * cost.seconds(gpu, cores) / 60) * attempt
