"""What a config means: the runs behind each output, their settings, and the work they share."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple, TypeVar

from ckbc.config.overlays import (
    check_config,
    default_config,
    harvest_overlaid,
    in_default_order,
    overlaid,
)
from ckbc.config.schema import (
    NO_MODEL,
    Claims,
    Completion,
    CompletionVariant,
    Config,
    DatasetSize,
    Figure,
    Harvest,
    HarvestVariant,
    ModelEntry,
    OwnMetric,
    Rated,
    Sampling,
    Table,
    TaskSettings,
    Verification,
    VerificationVariant,
)
from ckbc.config.settings import CaseSettings, Hardware, HarvestSettings, RunSettings, Server, Shots
from ckbc.config.sweeps import swept_values
from ckbc.errors import CkbcError, suggest
from ckbc.experiments.cells import (
    AnyRun,
    Cell,
    CompletionRun,
    HarvestRun,
    Run,
    VerificationRun,
    among,
    cells_of,
    compared_cells,
    harvest_runs,
    run_name,
)
from ckbc.experiments.given_samples import read_given_samples
from ckbc.files import digest

QUERY_SAMPLE_SEED = 0
DEV_QUERIES = "dev-queries"
_QUERIES_PER_SHARD = 4000
_WITH_OWN_VARIANTS = Harvest | Verification | Completion

Entry = TypeVar("Entry")
SomeRun = TypeVar("SomeRun", bound=Run | HarvestRun)


class Samples(NamedTuple):
    """The names of the samples that a run uses."""

    train: str
    dev: str
    test: str
    """What the run is scored on: dev queries, where `score_on` says so."""
    test_base: str


class Context(NamedTuple):
    """The part of the config that is needed to draw one output."""

    name: str
    labels: dict[str, dict[str, str]]
    """For datasets, models, variants, and the other systems whose predictions are read."""
    departures: list[str]
    settings: dict[str, dict[str, Any]]
    """For each run, by its `run_name`, the settings that its record must have."""
    finished_only: bool
    on_dev: bool
    own_metrics: dict[str, OwnMetric]


class Plan:
    """A checked config, and the runs that its outputs need."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = check_config(config)
        self.as_given = Config.model_validate(config).model_dump(exclude_unset=True)
        """The config with its values typed, and without the variants and tables of its sweeps."""
        self.on_dev = self.config.score_on == "dev"
        self.outputs = self.config.outputs_by_name
        self.harvest_queries = self.config.harvest.queries
        if self.on_dev:
            self.harvest_queries = self.harvest_queries.model_copy(update={"split": "dev"})
            for name, output in self.outputs.items():
                self.outputs[name] = output.model_copy(update={"title": f"{output.title} (dev)"})
        harvest = self.config.harvest
        expected = self.harvested_queries(self.entry("datasets", harvest.dataset).size)
        self.shards = harvest.shards or math.ceil(expected / _QUERIES_PER_SHARD) or 1
        self.hardware = Hardware(
            **{key: getattr(self.config, key) for key in Hardware.model_fields}
        )
        self._generating = [
            name
            for name, variant in self.config.variants.items()
            if overlaid(self.config, variant).decoding.method == "generate"
        ]
        self._harvest_settings = {
            name: harvest_overlaid(self.config, variant)
            for name, variant in self.config.harvest.variants.items()
        }
        self.settings = cache(self._settings)
        self._check_cells()
        self._check_sweeps()
        self._own_metrics: dict[Cell, set[str]] = defaultdict(set)
        for name in self.outputs if self.config.metrics else ():
            for cells, metrics in self._cells_and_metrics(name):
                for cell in cells:
                    self._own_metrics[cell] |= self.config.metrics.keys() & metrics

    def _check_cells(self) -> None:
        """Resolve every cell's settings, so that a fault in any of them shows now."""
        for output in self.outputs.values():
            for cell in () if isinstance(output, _WITH_OWN_VARIANTS) else cells_of(output):
                if self.entry("datasets", cell.dataset).benchmark:
                    raise CkbcError(
                        f"The dataset {cell.dataset!r} is a `benchmark` for `completion`, and has "
                        "no splits to train on. Name another."
                    )
                settings = self.settings(cell)
                if self.entry("models", cell.model).server and not settings.trains_nothing:
                    raise CkbcError(
                        f"The model {cell.model!r} is a server's, and {cell.variant!r} would train "
                        "it. Give it a variant with `training.epochs` 0, such as best_untrained."
                    )
        harvest = self.config.harvest
        for row, variant in harvest.variants.items():
            if self._harvest_settings[row].tuning.method == "none":
                continue
            if row in harvest.rows and self.config.models[model := harvest.model_of(row)].server:
                raise CkbcError(
                    f"The model {model!r} is a server's, and cannot be tuned as {row!r}. Keep "
                    "only the `harvest.rows` whose `tuning.method` is none, such as pretrained."
                )
            if variant.own_generation:
                raise CkbcError(
                    f"`harvest.variants.{row}` sets `{min(variant.own_generation)}`, which is for "
                    "an untuned model. Leave it out, or make that row's `tuning.method` none."
                )

    def _check_sweeps(self) -> None:
        for name, sweep in self.config.sweeps.items():
            for dataset, shots in product(sweep.datasets, sweep.shots):
                cells = (
                    Cell(dataset, sweep.model, variant, shots)
                    for variant in swept_values(name, sweep)
                )
                if len({digest(self.settings(cell)) for cell in cells}) < len(sweep.values):
                    raise CkbcError(
                        f"Two values of the sweep {name!r} give the same run. List each once, "
                        f"and check that `{sweep.setting}` has an effect on {sweep.variant!r}."
                    )

    # ---- Settings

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
            variant := self.entry("variants", cell.variant),
        )
        if variant.cases.get("parameters") and not settings.cases.own_code:
            raise CkbcError(
                f"The variant {cell.variant!r} has `cases.parameters`, which its source "
                f"`{settings.cases.source}` does not take. Name yours as `cases.source`."
            )
        if (cell.model == NO_MODEL) == (settings.decoding.method == "generate"):
            raise CkbcError(
                f"The variant {cell.variant!r} is used with the model {cell.model!r}, but its "
                f"`decoding.method` is {settings.decoding.method}. Give the model `{NO_MODEL}` to "
                "`copy`, `constant` and `read`, and a real model to `generate`."
            )
        return settings.effective()

    def own_source(self, run: Run) -> CaseSettings | None:
        """Return the run's case settings, if its source is the researcher's own."""
        cases = self.settings(run.cell).cases
        return cases if cases.own_code else None

    def own_metrics(self, run: Run) -> dict[str, OwnMetric]:
        """Return the researcher's own metrics that some output shows for the run."""
        return {name: self.config.metrics[name] for name in sorted(self._own_metrics[run.cell])}

    def _cells_and_metrics(self, name: str) -> Iterator[tuple[Collection[Cell], Collection[str]]]:
        """Yield groups of the output's cells, each with the metrics that it shows of them."""
        output = self.outputs[name]
        if isinstance(output, Table | Figure):
            yield cells_of(output), output.metrics
        elif isinstance(output, Claims):
            for finding in output.findings.values():
                yield from ((cells, finding.metrics) for cells in compared_cells(output, finding))

    def harvest_settings(self, run: HarvestRun) -> HarvestSettings:
        return _named(self._harvest_settings, run.variant, "harvest's variants")

    def harvest_variant(self, run: HarvestRun) -> HarvestVariant:
        return _named(self.config.harvest.variants, run.variant, "harvest's variants")

    def verification_variant(self, run: VerificationRun) -> VerificationVariant:
        return _named(self.config.verification.variants, run.variant, "verification's variants")

    def completion_variant(self, run: CompletionRun) -> CompletionVariant:
        return _named(self.config.completion.variants, run.variant, "completion's variants")

    def task(self, name: str, real_gaps: bool = False) -> TaskSettings:
        """Return what is asked of a dataset: cells whose answers are known, or its real gaps."""
        dataset, section = self.entry("datasets", name), self.config.completion
        task = TaskSettings(
            options=dataset.read, phrases=dataset.phrases, templates=dataset.templates
        )
        scored = {
            "benchmark": dataset.benchmark,
            "score_on": self.config.score_on,
            "hidden": 0 if dataset.benchmark else section.hidden,
            "queries": self.benchmark_queries(name),
            "seed": section.seed,
        }
        return task if real_gaps else task.model_copy(update=scored)

    def filler_settings(self, dataset: str, model: str) -> dict[str, Any]:
        """Return all of the config that decides how this model fills the dataset's cells."""
        config, answering = self.config, self.answering(model)
        return {
            "model": config.models[model].source,
            "retriever": config.retrievers[answering.cases.retriever].model_dump(),
            **answering.model_dump(exclude={"training"}),
            "verify": config.verify.settings().model_dump(),
            "fill": config.fill.model_dump(),
            "about": self.entry("datasets", dataset).about,
        }

    def answering(self, model: str) -> RunSettings:
        """Return the settings under which this model answers without training."""
        config, entry = self.config, self.entry("models", model)
        return overlaid(config, entry, config.variants[config.complete.variant], config.complete)

    def kb_of(self, run: VerificationRun) -> str:
        """Return the dataset whose training triples the row learns from."""
        return self.verification_variant(run).kb or self.config.verification.kb

    def benchmark_queries(self, dataset: str) -> int | None:
        """Return how many of the dataset's labelled queries are scored, or None for all."""
        return self.sampling(dataset, DEV_QUERIES if self.on_dev else "test").size

    def entry(self, section: str, name: str) -> Any:
        if (section, name) == ("models", NO_MODEL):
            return ModelEntry(name="", label="No model")
        return _named(getattr(self.config, section), name, section)

    def server(self, run: AnyRun, cache: str) -> Server | None:
        prompt = self.settings(run.cell).prompt if isinstance(run, Run) else None
        return self.config.server_of(self.entry("models", run.model), prompt, cache)

    def templates(self, cell: Cell) -> dict[str, str]:
        """Return the dataset's templates if the run writes sentences, and otherwise none."""
        prompt = self.settings(cell).prompt
        in_use = "{sentence}" in prompt.case + prompt.query
        return self.config.datasets[cell.dataset].templates if in_use else {}

    def effective_settings(self, run: AnyRun) -> dict[str, Any]:
        """Return all the settings that affect a run's results, as its record stores them."""
        if isinstance(run, VerificationRun):
            return self._verification_settings(run)
        if isinstance(run, CompletionRun):
            return self._completion_settings(run)
        config, dataset = self.config, self.config.datasets[run.dataset]
        data = self._data_settings(run.dataset)
        if isinstance(run, HarvestRun):
            harvest = self.harvest_settings(run)
            retriever = config.retrievers.get(harvest.contexts.retriever)
            data["templates"] = dataset.templates
            specific = {
                "queries": self.harvest_queries.model_dump(),
                **harvest.model_dump(),
                "critic": config.critic.model_dump(),
                "judge": config.judge.url and config.judge.model_dump(include={"model", "triples"}),
            }
            variant = self.harvest_variant(run)
            specific |= variant.own_generation
            if variant.verified:
                specific["verified"] = variant.verified.model_dump()
                specific["verify"] = config.verify.settings().model_dump()
                specific["verify"]["model"] = config.models[config.verify.model].source
        else:
            settings, few_shot = self.settings(run.cell), run.shots != "full"
            retriever = config.retrievers.get(settings.cases.retriever)
            data["templates"] = self.templates(run.cell)
            data["shots_per"] = config.shots_per if few_shot else None
            data["few_shot_dev"] = dataset.few_shot_dev if few_shot else None
            if rows := self.given_rows(run.dataset, run.shots, run.seed):
                data["given_sample"] = digest(sorted(rows))
            if self.on_dev:
                data |= {"score_on": "dev", "dev_queries": dataset.dev_queries}
            else:
                data["test_queries"] = dataset.test_queries
            specific = settings.model_dump()
        model = self.entry("models", run.model).source
        return {
            "model": model,
            "retriever": retriever and retriever.model_dump(),
            "data": data,
        } | specific

    def _verification_settings(self, run: VerificationRun) -> dict[str, Any]:
        config, variant, kb = self.config, self.verification_variant(run), self.kb_of(run)
        dataset = config.datasets[run.dataset]
        data = self._data_settings(run.dataset) | {
            "templates": dataset.templates,
            "score_on": config.score_on,
            "queries": self.benchmark_queries(run.dataset),
        }
        if dataset.split_column:
            data |= {"held_out": None, "split_column": dataset.split_column.model_dump()}
        base = {"name": kb, **self._data_settings(kb), "templates": config.datasets[kb].templates}
        settings = {"model": self.entry("models", run.model).source, "data": data, "kb": base}
        if variant.judge == "critic":
            return settings | {"critic": config.critic.model_dump()}
        return settings | {
            "verify": config.verify.settings().model_dump(),
            "labels": variant.labels,
        }

    def _completion_settings(self, run: CompletionRun) -> dict[str, Any]:
        method, data = self.completion_variant(run).method, self.task(run.dataset)
        settings: dict[str, Any] = {"model": "", "method": method}
        settings["data"] = data.model_dump(mode="json")
        if method == "audit":
            settings["planted_errors"] = self.config.completion.planted_errors
        if run.model != NO_MODEL:
            settings |= self.filler_settings(run.dataset, run.model)
        return settings

    def _data_settings(self, name: str) -> dict[str, Any]:
        dataset = self.config.datasets[name]
        return {
            "options": dataset.read.model_dump(mode="json"),
            "strip_stops": dataset.strip_closing_stops,
            "held_out": dataset.file and self.config.held_out.model_dump(),
            "phrases": dataset.phrases,
        }

    # ---- Data

    def samples(self, run: Run) -> Samples:
        few_shot = run.shots != "full"
        origin = "given" if self.given_rows(run.dataset, run.shots, run.seed) else "seed"
        train = f"train-{run.shots}-{origin}{run.seed}" if few_shot else "train"
        # The constant baseline is chosen on all of dev, since a sample would weaken it.
        dev_count = run.model != NO_MODEL and self.config.datasets[run.dataset].few_shot_dev
        dev = f"dev-{dev_count}-seed{run.seed}" if few_shot and dev_count else "dev"
        whole_base = self.settings(run.cell).cases.test_base == "full"
        return Samples(
            train, dev, DEV_QUERIES if self.on_dev else "test", "train" if whole_base else train
        )

    def sampling(self, dataset: str, sample: str) -> Sampling:
        """Return how the sample of this name is drawn from its split."""
        split, _, rest = sample.partition("-")
        if rest and sample != DEV_QUERIES:
            count, seed = map(int, re.split("-seed|-given", rest))
            per = self.config.shots_per if split == "train" else "relation"
            return Sampling(per, count, seed)
        entry = self.entry("datasets", dataset)
        queries = {"test": entry.test_queries, DEV_QUERIES: entry.dev_queries}.get(sample)
        return Sampling("query", queries, QUERY_SAMPLE_SEED)

    def given_rows(self, dataset: str, shots: Shots | None, seed: int) -> list[int] | None:
        """Return the numbers of the training triples that the dataset names as this sample."""
        path = self.entry("datasets", dataset).samples
        if not path or not isinstance(shots, int):
            return None
        given = read_given_samples(path, self.config.raw_dir)
        same_unit = given.shots_per == self.config.shots_per
        return given.rows.get(shots, {}).get(seed) if same_unit else None

    def harvested_queries(self, size: DatasetSize | None) -> int:
        """Estimate the harvest's queries before any data is read; 0 if the config does not tell."""
        queries = self.harvest_queries
        # A query has about two objects.
        return queries.count or (getattr(size, queries.split) // 2 if size else 0)

    # ---- Work that runs share

    def model_owner(self, run: SomeRun) -> SomeRun:
        """Return the run whose model this one uses: the first with the same training settings."""
        if isinstance(run, HarvestRun):
            return self._first_equivalent(
                run, lambda other: self.harvest_settings(other).for_tuning()
            )
        if run.model == NO_MODEL:
            return run
        return self._first_equivalent(run, lambda other: self.settings(other.cell).for_training())

    def equivalent_sweep_runs(self, run: Run) -> list[Run]:
        """Return the runs of the sweeps' variants that have this one's training settings."""
        wanted = self.settings(run.cell).for_training()
        others = (
            run._replace(variant=variant)
            for name, sweep in self.config.sweeps.items()
            if sweep.model == run.model
            and run.dataset in sweep.datasets
            and run.shots in sweep.shots
            for variant in swept_values(name, sweep)
        )
        return [other for other in others if self.settings(other.cell).for_training() == wanted]

    def candidates_owner(self, run: HarvestRun) -> HarvestRun:
        """Return the row whose candidates this one filters: the first with the same search."""

        def generation(row: HarvestRun) -> object:
            settings = self.harvest_settings(row)
            return settings.for_tuning(), settings.search, self.harvest_variant(row).own_generation

        return self._first_equivalent(run, generation)

    def earlier_verifiers(self, run: VerificationRun) -> list[VerificationRun]:
        """Return the rows to wait for, which leave the same triples' features in the cache."""
        rows = self.verification_runs()
        earlier = rows[: rows.index(run)] if run in rows else []
        return [
            row for row in earlier if row.model == run.model and row in self.runs("verification")
        ]

    def _first_equivalent(self, run: Any, part: Callable[[Any], object]) -> Any:
        if isinstance(run, HarvestRun):
            names = in_default_order(self._harvest_settings, "harvest", "variants")
        else:
            names = in_default_order(self._generating, "variants")
        variants = (run._replace(variant=name) for name in names)
        wanted = part(run)
        return next(other for other in variants if part(other) == wanted)

    # ---- Outputs

    def runs(self, name: str, seeds: Sequence[int] | None = None) -> list[AnyRun]:
        """Return the output's runs that the config's `only` selects."""
        only = self.config.only
        wanted = (only.datasets, only.models, only.variants, only.shots)
        return [run for run in self.all_runs(name, seeds) if all(map(among, run, wanted))]

    def check_targets(self, names: Sequence[str]) -> None:
        """Refuse a sweep on test, and outputs of which `only` leaves no run at all."""
        for name in () if self.on_dev else self.config.sweeps.keys() & names:
            raise CkbcError(
                f"The sweep {name!r} chooses a setting, which is not done on test. Add "
                "`score_on=dev` to --config."
            )
        if names and not any(map(self.runs, names)):
            lists = self.config.only.model_dump(exclude_none=True)
            only = "; ".join(f"{key} {', '.join(map(str, lists[key]))}" for key in lists)
            cleared = ", ".join(f"{key}: null" for key in lists)
            raise CkbcError(
                f"`only` ({only}) leaves out every run of {', '.join(names)}. Widen it, clear it "
                f"with `--config 'only={{{cleared}}}'`, or name another target."
            )

    def all_runs(self, name: str, seeds: Sequence[int] | None = None) -> Collection[AnyRun]:
        """Return the output's runs, whatever `only` says."""
        output, seeds = self.outputs[name], seeds or self.config.seeds
        if isinstance(output, Harvest):
            return harvest_runs(output)
        if isinstance(output, Verification):
            return self.verification_runs()
        if isinstance(output, Completion):
            return self.completion_runs()
        if isinstance(output, Rated):
            seeds = seeds[:1]
        return [Run(*cell, seed) for cell in cells_of(output) for seed in seeds]

    def labelled_runs(self) -> list[AnyRun]:
        """Return the harvest's rows whose triples are drawn to be labelled."""
        rows = self.config.harvest.labelling.rows
        return [run for run in self.runs("harvest") if run.variant in rows]

    def verification_runs(self) -> list[VerificationRun]:
        section = self.config.verification
        models = {"verifier": self.config.verify.model, "critic": NO_MODEL}
        return [
            VerificationRun(section.dataset, models[section.variants[row].judge], row)
            for row in section.rows
        ]

    def completion_runs(self) -> list[CompletionRun]:
        section, runs = self.config.completion, []
        for dataset, row in product(section.datasets, section.rows):
            variant = section.variants[row]
            default = self.config.fill.reader if variant.reads else self.config.complete.model
            has_documents = self.entry("datasets", dataset).benchmark == "redocred"
            if variant.method == "audit" and dataset not in section.audited:
                continue
            if has_documents or not variant.reads:
                asks = variant.reads or variant.method in ("fill", "audit")
                runs.append(
                    CompletionRun(dataset, variant.model or default if asks else NO_MODEL, row)
                )
        return runs

    def datasets_to_fill(self) -> list[str]:
        """Return the datasets that `only` names, or else those that the user's config adds."""
        added = [name for name in self.config.datasets if name not in default_config()["datasets"]]
        if not (names := self.config.only.datasets or added):
            raise CkbcError(
                "There is no dataset to fill. Add yours under `datasets` in a --configfile, or "
                "name one with `--config 'only={datasets: [NAME]}'`."
            )
        for name in (name for name in names if self.config.datasets[name].benchmark):
            raise CkbcError(
                f"The dataset {name!r} is a `benchmark`, and has no gaps of its own. Use the "
                "target `completion`, or name another."
            )
        return names

    def criticised_runs(self, name: str) -> list[AnyRun]:
        """Return the runs whose `accuracy` the output shows."""
        output = self.outputs[name]
        if isinstance(output, Table) and "accuracy" in output.metrics:
            return [run for run in self.runs(name) if among(run.dataset, output.accuracy_on)]
        return self.runs(name) if isinstance(output, Harvest) else []

    def critics(self, name: str, runs: Collection[AnyRun] | None = None) -> set[str]:
        """Return the datasets whose critic the output needs, or only its given `runs` need."""
        runs = self.runs(name) if runs is None else runs
        judged = (run for run in runs if isinstance(run, VerificationRun))
        baselines = {self.kb_of(run) for run in judged if run.model == NO_MODEL}
        criticised = {run.dataset for run in self.criticised_runs(name)}
        return (criticised & {run.dataset for run in runs}) | baselines

    def datasets(self) -> list[str]:
        """Return the datasets whose splits some output uses."""
        names = (name for name in self.config.outputs if name != "completion")
        runs = (run for name in names for run in self.runs(name))
        return sorted(
            {self.kb_of(run) if isinstance(run, VerificationRun) else run.dataset for run in runs}
        )

    def context(self, name: str) -> Context:
        config, output = self.config, self.outputs[name]
        runs = self.all_runs(name, config.seeds)
        # These have variants and departures of their own.
        section = output if isinstance(output, _WITH_OWN_VARIANTS) else config
        entries: dict[str, dict[str, Any]] = {
            "dataset": {run.dataset: config.datasets[run.dataset] for run in runs},
            "model": {run.model: self.entry("models", run.model) for run in runs},
            "variant": {run.variant: section.variants[run.variant] for run in runs},
        }
        for kb in (self.kb_of(run) for run in runs if isinstance(run, VerificationRun)):
            entries["dataset"][kb] = config.datasets[kb]
        if section is config:
            read = (
                run
                for run in runs
                if isinstance(run, Run) and self.settings(run.cell).decoding.file
            )
            entries["system"] = {run.variant: config.variants[run.variant] for run in read}
        return Context(
            name,
            {
                kind: {key: entry.label or key for key, entry in by_name.items()}
                for kind, by_name in entries.items()
            },
            section.departures,
            {run_name(run): self.effective_settings(run) for run in runs},
            config.finished_only,
            self.on_dev,
            config.metrics,
        )


def _named(entries: Mapping[str, Entry], name: str, section: str) -> Entry:
    if name not in entries:
        raise CkbcError(f"{name!r} is not among the {section}. {suggest(name, entries)}")
    return entries[name]
