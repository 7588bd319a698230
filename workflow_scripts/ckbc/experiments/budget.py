"""The estimated cost of a plan's jobs, from the sizes in its config."""

from collections.abc import Iterable, Sequence

from ckbc.experiments import cost
from ckbc.experiments.cost import Cost, Workload
from ckbc.experiments.plan import Plan, Run
from ckbc.experiments.schema import DatasetSize
from ckbc.progress import duration

_UNSTATED_DATASET = DatasetSize(
    relations=30, train=100_000, dev=10_000, test=10_000, tokens_per_triple=15
)
_DPR_MILLIONS_PER_TOKEN = 85


class Budget:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def training(self, run: Run) -> Cost:
        samples = self._plan.samples(run)
        return self._workload(run).training(
            self.triples(run.dataset, samples.train), self.triples(run.dataset, samples.dev)
        )

    def prediction(self, run: Run) -> Cost:
        return self._workload(run).prediction(self.triples(run.dataset, "test"))

    def embedding(self, dataset: str, sample: str) -> Cost:
        """At the size of DPR, which is larger than most sentence encoders."""
        tokens = self._size(dataset).tokens_per_triple
        return cost.embedding(self.triples(dataset, sample), tokens, _DPR_MILLIONS_PER_TOKEN)

    def search(self, dataset: str, base: str, queries: str) -> Cost:
        return cost.search(self.triples(dataset, base), self.triples(dataset, queries))

    def triples(self, dataset: str, sample: str) -> int:
        size, sampling = self._size(dataset), self._plan.sampling(dataset, sample)
        whole = getattr(size, sample.partition("-")[0])
        each = {"relation": size.relations, "dataset": 1, "query": 4}[sampling["unit"]]
        return min(whole, (sampling["count"] or whole) * each)

    def seconds(self, runs: Iterable[Run], gpu: bool, cores: int) -> float:
        """For training and testing the runs, one after another."""
        runs = set(runs)
        trainings = map(self.training, set(map(self._plan.trained_as, runs)))
        return sum(job.seconds(gpu, cores) for job in (*trainings, *map(self.prediction, runs)))

    def in_words(self, runs: Sequence[Run], cores: int) -> str:
        return (
            f"roughly {duration(self.seconds(runs, False, cores))} on {cores} CPU "
            f"core{'s' * (cores != 1)}, or {duration(self.seconds(runs, True, cores))} on a GPU"
        )

    def _size(self, dataset: str) -> DatasetSize:
        return self._plan.entry("datasets", dataset).size or _UNSTATED_DATASET

    def _workload(self, run: Run) -> Workload:
        return Workload(
            self._plan.settings(run.cell),
            self._plan.config.models[run.model].size or cost.UNSTATED_MODEL,
            self._size(run.dataset).tokens_per_triple,
        )
