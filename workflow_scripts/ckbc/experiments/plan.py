"""What a config means: each run's settings and samples, and the runs behind each output."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from ckbc.errors import CkbcError, suggest
from ckbc.experiments.cells import Cell, Context, Output, among, cells_of
from ckbc.experiments.config import check_config, in_default_order, overlaid
from ckbc.experiments.harvests import HarvestRun, Harvests
from ckbc.experiments.schema import NO_MODEL, Model, Table
from ckbc.files import digest
from ckbc.settings import Hardware, RunSettings, Shots

QUERY_SAMPLE_SEED = 0


class Run(NamedTuple):
    dataset: str
    model: str
    variant: str
    shots: Shots
    seed: int

    @classmethod
    def named(cls, names: Mapping[str, str]) -> "Run":
        """From the names in a path."""
        shots: Shots = "full" if names["shots"] == "full" else int(names["shots"])
        return cls(names["dataset"], names["model"], names["variant"], shots, int(names["seed"]))

    @property
    def cell(self) -> Cell:
        return Cell(self.dataset, self.model, self.variant, self.shots)


class Samples(NamedTuple):
    """The names of the samples that a run uses."""

    train: str
    dev: str
    test: str
    test_base: str


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = check_config(config)
        self.outputs: dict[str, Output] = self.config.outputs_by_name
        self.hardware = Hardware(
            **{key: getattr(self.config, key) for key in Hardware.model_fields}
        )
        self._controls = {
            name
            for name, variant in self.config.variants.items()
            if overlaid(self.config, variant).decoding.method != "generate"
        }
        self.harvests = Harvests(self)
        self.settings = cache(self._settings)
        for output in self.outputs.values():
            for cell in cells_of(output):
                self.settings(cell)

    def _settings(self, cell: Cell) -> RunSettings:
        config = self.config
        entries = [
            entry
            for entry in config.schedule
            if among(cell.dataset, entry.datasets) and among(cell.shots, entry.shots)
        ]
        settings = overlaid(
            config,
            self.entry("models", cell.model),
            self.entry("datasets", cell.dataset),
            *entries,
            self.entry("variants", cell.variant),
        )
        if (cell.model == NO_MODEL) == (settings.decoding.method == "generate"):
            raise CkbcError(
                f"The variant {cell.variant!r} stands with the model {cell.model!r}, but its "
                f"`decoding.method` is {settings.decoding.method}. Give the model `{NO_MODEL}` to "
                "`copy` and `constant`, and to those alone."
            )
        return settings.effective()

    def entry(self, section: str, name: str) -> Any:
        entries = getattr(self.config, section)
        if (section, name) == ("models", NO_MODEL):
            return Model(name="", label="No model")
        if name not in entries:
            raise CkbcError(f"{name!r} is not among the {section}. {suggest(name, entries)}")
        return entries[name]

    def trains(self, run: Run) -> bool:
        return run.model != NO_MODEL and self.settings(run.cell).training.epochs != 0

    def trained_as(self, run: Run) -> Run:
        """The run whose model this one uses: that of the first variant that trains alike."""
        if run.model == NO_MODEL:
            return run
        wanted = self.settings(run.cell).for_training()
        names = in_default_order(self.config.variants, "variants")
        alike = (
            run._replace(variant=variant) for variant in names if variant not in self._controls
        )
        return next(other for other in alike if self.settings(other.cell).for_training() == wanted)

    def samples(self, run: Run) -> Samples:
        few_shot = run.shots != "full"
        train = f"train-{run.shots}-seed{run.seed}" if few_shot else "train"
        # The best constant is a bar to clear, and is not lowered by choosing it on a sample.
        dev_count = run.model != NO_MODEL and self.config.datasets[run.dataset].few_shot_dev
        dev = f"dev-{dev_count}-seed{run.seed}" if few_shot and dev_count else "dev"
        whole_base = self.settings(run.cell).cases.test_base == "full"
        return Samples(train, dev, "test", "train" if whole_base else train)

    def sampling(self, dataset: str, sample: str) -> dict[str, Any]:
        """How the sample of this name is drawn from its split."""
        split, _, rest = sample.partition("-")
        if rest:
            count, seed = map(int, rest.split("-seed"))
            per = self.config.shots_per if split == "train" else "relation"
            return {"unit": per, "count": count, "seed": seed}
        queries = self.entry("datasets", dataset).test_queries if split == "test" else None
        return {"unit": "query", "count": queries, "seed": QUERY_SAMPLE_SEED}

    def reading(self, name: str) -> dict[str, Any]:
        dataset = self.entry("datasets", name)
        return {
            "options": dataset.read.model_dump(mode="json"),
            "strip_stops": dataset.strip_closing_stops,
        }

    def preparation(self, name: str) -> dict[str, Any]:
        one_file = self.entry("datasets", name).file
        return self.reading(name) | {"held_out": one_file and self.config.held_out.model_dump()}

    def effective_settings(self, cell: Cell) -> dict[str, Any]:
        """All of the config that bears on a cell's results, as its records hold it."""
        settings, dataset = self.settings(cell), self.config.datasets[cell.dataset]
        retriever = self.config.retrievers.get(settings.cases.retriever)
        few_shot = cell.shots != "full"
        return {
            "model": self.entry("models", cell.model).name,
            "retriever": retriever and retriever.model_dump(),
            "data": self.preparation(cell.dataset)
            | {
                "phrases": dataset.phrases,
                "templates": self.templates(cell),
                "shots_per": self.config.shots_per if few_shot else None,
                "few_shot_dev": dataset.few_shot_dev if few_shot else None,
                "test_queries": dataset.test_queries,
            },
            **settings.model_dump(),
        }

    def runs(self, output: str) -> list[Run]:
        if output == "harvest":
            return []
        only = self.config.only
        wanted = (only.datasets, only.models, only.variants, only.shots)
        seeds = self.config.seeds[:1] if output in self.config.ratings else self.config.seeds
        return [
            Run(*cell, seed)
            for cell in cells_of(self.outputs[output])
            if all(map(among, cell, wanted))
            for seed in seeds
        ]

    def harvest_rows(self, output: str) -> list[HarvestRun]:
        return self.harvests.rows() if output == "harvest" else []

    def criticised_runs(self, output: str) -> list[Run]:
        """Those whose `accuracy` the output shows."""
        table = self.outputs.get(output)
        if not isinstance(table, Table) or "accuracy" not in table.metrics:
            return []
        return [run for run in self.runs(output) if among(run.dataset, table.accuracy_on)]

    def critics(self, output: str) -> set[str]:
        """The datasets whose critic the output needs."""
        judged = self.harvest_rows(output) or self.criticised_runs(output)
        return {run.dataset for run in judged}

    def templates(self, cell: Cell) -> dict[str, str]:
        """The dataset's own, if the run writes sentences."""
        prompt = self.settings(cell).prompt
        in_use = "{sentence}" in prompt.case + prompt.query
        return self.config.datasets[cell.dataset].templates if in_use else {}

    def datasets(self) -> list[str]:
        """Those that some output uses."""
        used = (self.harvest_rows(name) or self.runs(name) for name in self.config.outputs)
        return sorted({run.dataset for runs in used for run in runs})

    def context(self, output: str) -> Context:
        if output == "harvest":
            return self.harvests.context()
        cells = cells_of(self.outputs[output])
        labels = {
            field: {
                name: self.entry(f"{field}s", name).label or name
                for name in sorted({getattr(cell, field) for cell in cells})
            }
            for field in ("dataset", "model", "variant")
        }
        return Context(
            name=output,
            labels=labels,
            departures=self.config.departures,
            settings_digests={str(cell): digest(self.effective_settings(cell)) for cell in cells},
            finished_only=self.config.finished_only,
        )
