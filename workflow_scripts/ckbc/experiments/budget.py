"""The estimated cost of a plan's jobs, from the sizes in its config."""

from collections.abc import Collection, Iterable, Sequence

from ckbc.experiments import cost
from ckbc.experiments.cells import AnyRun, HarvestRun, Run
from ckbc.experiments.cost import Cost, HarvestWorkload, Workload
from ckbc.experiments.plan import Plan
from ckbc.experiments.schema import NO_MODEL, DatasetSize
from ckbc.progress import counted, duration

_UNSTATED_DATASET = DatasetSize(
    relations=30, train=100_000, dev=10_000, test=10_000, tokens_per_triple=15
)


class Budget:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def training(self, run: Run) -> Cost:
        samples = self._plan.samples(run)
        return self._workload(run).training(
            self.triples(run.dataset, samples.train), self.triples(run.dataset, samples.dev)
        )

    def prediction(self, run: Run) -> Cost:
        samples = self._plan.settings(run.cell).decoding.samples
        return self._workload(run).prediction(
            self.triples(run.dataset, self._plan.samples(run).test), samples
        )

    def embedding(self, dataset: str, sample: str) -> Cost:
        """At the size of DPR, which is larger than most sentence encoders."""
        tokens = self._size(dataset).tokens_per_triple
        return cost.embedding(self.triples(dataset, sample), tokens, cost.BERT_MILLIONS_PER_TOKEN)

    def search(self, dataset: str, base: str, queries: str) -> Cost:
        return cost.search(self.triples(dataset, base), self.triples(dataset, queries))

    def tuning(self, harvest: HarvestRun) -> Cost:
        size = self._size(harvest.dataset)
        return self._harvest_workload(harvest).tuning(size.train, size.dev)

    def generation(self, harvest: HarvestRun) -> Cost:
        return self._harvest_workload(harvest).generation(self._harvested_queries(harvest))

    def critic(self, dataset: str) -> Cost:
        size = self._size(dataset)
        return cost.critic_training(self._plan.config.critic, size.train, size.tokens_per_triple)

    def verdicts(self, harvest: HarvestRun) -> Cost:
        triples = (
            self._harvested_queries(harvest) * self._plan.harvest_settings(harvest).search.beams
        )
        tokens = self._size(harvest.dataset).tokens_per_triple
        return cost.embedding(2 * triples, tokens, cost.BERT_MILLIONS_PER_TOKEN)

    def of_all(self, runs: Collection[AnyRun], critics: Iterable[str]) -> list[Cost]:
        """The jobs of these runs and of these datasets' critics. What runs share counts once."""
        plan = self._plan
        generators = {run for run in runs if isinstance(run, Run) and run.model != NO_MODEL}
        searches = {plan.candidates_owner(run) for run in runs if isinstance(run, HarvestRun)}
        return [
            *map(self.training, {plan.model_owner(run) for run in generators}),
            *map(self.prediction, generators),
            *map(self.tuning, {plan.model_owner(run) for run in searches}),
            *map(self.generation, searches),
            *map(self.verdicts, searches),
            *map(self.critic, critics),
        ]

    def triples(self, dataset: str, sample: str) -> int:
        size, sampling = self._size(dataset), self._plan.sampling(dataset, sample)
        whole = getattr(size, sample.partition("-")[0])
        each = {"relation": size.relations, "dataset": 1, "query": 4}[sampling.unit]
        return min(whole, (sampling.size or whole) * each)

    def _harvested_queries(self, harvest: HarvestRun) -> int:
        queries = self._plan.harvest_queries
        # A query has about two objects.
        return queries.count or getattr(self._size(harvest.dataset), queries.split) // 2

    def _harvest_workload(self, harvest: HarvestRun) -> HarvestWorkload:
        return HarvestWorkload(
            self._plan.harvest_settings(harvest),
            self._plan.config.models[harvest.model].size or cost.UNSTATED_MODEL,
            self._size(harvest.dataset).tokens_per_triple,
        )

    def _size(self, dataset: str) -> DatasetSize:
        return self._plan.entry("datasets", dataset).size or _UNSTATED_DATASET

    def _workload(self, run: Run) -> Workload:
        return Workload(
            self._plan.settings(run.cell),
            self._plan.config.models[run.model].size or cost.UNSTATED_MODEL,
            self._size(run.dataset).tokens_per_triple,
        )


def in_words(jobs: Sequence[Cost], cores: int) -> str:
    cpu, gpu = (duration(cost.seconds_for(jobs, gpu, cores)) for gpu in (False, True))
    return f"roughly {cpu} on {counted(cores, 'CPU core')}, or {gpu} on a GPU"
