"""The paths of the raw files and the results. docs/reference/outputs.md shows the tree.

The attributes of `Paths` are Snakemake's patterns, with wildcards. Its methods fill them in.
"""

import os
from pathlib import Path
from typing import Any

from ckbc.config.overlays import expand_path
from ckbc.config.schema import NO_MODEL, Dataset, Figure, Harvest, Split, Verification
from ckbc.experiments.cells import AnyRun, CompletionRun, HarvestRun, Run, VerificationRun
from ckbc.experiments.plan import Plan
from ckbc.files import digest, read_json, sha256

RUN_NAME = "{dataset}/{model}/{variant}/{shots}/seed{seed}"
HARVEST_NAME = "{dataset}/{model}/{variant}"
VERIFICATION_NAME = "{dataset}/{model}/{row}"
COMPLETION_NAME = "{dataset}/{model}/{system}"

RECORD_FILE = "record.json"
ACCURACY_FILE = "accuracy.json"
QUERIES_FILE = "queries.parquet"
"""Beside a run's record: each query's generation, cases, references and scores."""
SCORES_FILE = "scores.parquet"
"""Beside a harvest's record: each candidate's score, the critic's verdict, and if it was kept.
Beside a verification's: each labelled row's number, label and confidence.
Beside a completion's: each candidate's query by number, its confidence, and if it is right."""


class Paths:
    def __init__(self, plan: Plan, root: Path | None = None) -> None:
        """Lay out the paths under the config's `results_dir`, or under `root`."""
        self._plan = plan
        self.root = os.path.normpath(root or Path(plan.config.results_dir).expanduser())
        self.logs = f"{self.root}/logs"
        self.data = f"{self.root}/data/{{dataset}}"
        self.splits = {split: f"{self.data}/{split}.parquet" for split in ("train", "dev", "test")}
        # A sample is a whole split (`train`) or a draw from one (`train-40-seed1`).
        self.sample = f"{self.root}/samples/{{dataset}}/{{sample}}.parquet"
        self.model_pin = f"{self.root}/pretrained/models/{{model}}.json"
        self.retriever_pin = f"{self.root}/pretrained/retrievers/{{retriever}}.json"
        self.critic_pin = f"{self.root}/pretrained/critic.json"
        retrieval = f"{self.root}/retrieval/{{dataset}}/{{retriever}}"
        self.vectors = f"{retrieval}/vectors/{{sample}}.{{role}}.parquet"
        self.index = f"{retrieval}/index/{{sample}}.faiss"
        self.cases = f"{retrieval}/cases/{{base}}/{{sample}}.{{case_count}}-in-{{scope}}.parquet"
        self.subjects = f"{retrieval}/subjects.parquet"
        self.contexts = f"{retrieval}/contexts/{{case_count}}.parquet"
        self.critic = f"{self.root}/critics/{{dataset}}"
        self.judge_cache = f"{self.root}/judge_cache"
        self.server_cache = f"{self.root}/server_cache.sqlite"
        self.feature_cache = f"{self.root}/assessments.sqlite"
        self.filler_cache = f"{self.root}/filler_cache"
        self.filled = f"{self.root}/fill/{{dataset}}"
        self.benchmark = f"{self.data}/benchmark"
        self.training = f"{self.root}/runs/{RUN_NAME}"
        self.tuning = f"{self.root}/harvests/{HARVEST_NAME}"

        # Dev and test share all of the above. Results that are scored on dev go in dev/.
        self.scored = f"{self.root}/dev" if plan.on_dev else self.root
        self.scored_logs = f"{self.scored}/logs"
        self.run = f"{self.scored}/runs/{RUN_NAME}"
        self.harvest = f"{self.scored}/harvests/{HARVEST_NAME}"
        # With a single shard, its files are the harvest's own.
        self.shard_name = f"/shards/{{shard}}-of-{plan.shards}" if plan.shards > 1 else ""
        self.shard = f"{self.harvest}{self.shard_name}"
        self.verification = f"{self.scored}/verifications/{VERIFICATION_NAME}"
        self.completion = f"{self.scored}/completions/{COMPLETION_NAME}"
        self.fill_shard = f"shards/{{shard}}-of-{plan.config.completion.shards}"
        self.table = f"{self.scored}/tables/{{target}}"
        self.figure = f"{self.scored}/figures/{{target}}"
        self.rating_tasks = f"{self.scored}/ratings/{{target}}.json"
        self.rating_store = f"{self.scored}/ratings/{{target}}.sqlite"
        self.labelling_sheet = f"{self.scored}/labelling_sheet.yaml"
        self.labels = f"{self.scored}/labels.yaml"
        self.report = f"{self.scored}/report.html"

    # ---- A run's files

    def of_run(self, run: AnyRun, name: str) -> str:
        folder = {
            Run: self.run,
            HarvestRun: self.harvest,
            VerificationRun: self.verification,
            CompletionRun: self.completion,
        }
        return f"{_format(folder[type(run)], run, row=run.variant, system=run.variant)}/{name}"

    def of_model(self, run: Run | HarvestRun, name: str) -> list[str]:
        """Return a file of the training that made the run's model; none for a control."""
        folder = self.training if isinstance(run, Run) else self.tuning
        return [] if run.model == NO_MODEL else [f"{_format(folder, self._trainer(run))}/{name}"]

    def _trainer(self, run: Run | HarvestRun) -> Run | HarvestRun:
        """Return the run whose folder has the model: its owner, or a sweep's that trained it."""
        plan, owner = self._plan, self._plan.model_owner(run)
        if isinstance(owner, Run) and (swept := plan.equivalent_sweep_runs(owner)):
            for other in (owner, *swept):
                summary = Path(_format(self.training, other), "training.json")
                wanted = digest(plan.settings(other.cell).for_training())
                if summary.exists() and read_json(summary).get("settings_digest") == wanted:
                    return other
        return owner

    def given_predictions(self, run: Run) -> list[str]:
        """Return the file with another system's predictions, if the run reads one."""
        file, split = self._plan.settings(run.cell).decoding.file, self._plan.config.score_on
        return [str(expand_path(_format(file, run, split=split)))] if file else []

    def of_candidates(self, run: HarvestRun, name: str) -> str:
        """Return a file of the search whose candidates this row filters."""
        return self.of_run(self._plan.candidates_owner(run), name)

    def of_shards(self, run: HarvestRun, name: str) -> list[str]:
        """Return the named file of each shard of the search behind this row, in order."""
        return self.of_own_shards(self._plan.candidates_owner(run), name)

    def of_own_shards(self, run: HarvestRun, name: str) -> list[str]:
        numbers = range(1, self._plan.shards + 1)
        return [f"{_format(self.shard, run, shard=number)}/{name}" for number in numbers]

    def of_fill_shards(self, folder: str, name: str) -> list[str]:
        """Return the named file of each shard of the fill in this folder, in order."""
        numbers = range(1, self._plan.config.completion.shards + 1)
        return [f"{folder}/{self.fill_shard.format(shard=number)}/{name}" for number in numbers]

    def filler_pins(self, model: str) -> dict[str, str]:
        """Return the files with the revisions of a model for `fill`, and of its retriever."""
        retriever = self._plan.answering(model).cases.retriever
        return {
            "pretrained": self.model_pin.format(model=model),
            "retriever": self.retriever_pin.format(retriever=retriever),
        }

    def of_backtest(self, run: CompletionRun) -> dict[str, str]:
        """Return the files of a row's backtest; none for a baseline or an audit."""
        if self._plan.completion_variant(run).method not in ("fill", "fill_with_docs"):
            return {}
        names = {"backtest": "backtest.json", "outcomes": "backtest.parquet"}
        return {key: self.of_run(run, name) for key, name in names.items()}

    def benchmark_inputs(self, dataset: str) -> dict[str, str]:
        """Return the split files behind a benchmark; none if the dataset names its rows' splits."""
        if self._plan.entry("datasets", dataset).split_column:
            return {}
        files = {**self.splits, "labels": f"{self.data}/labels.parquet"}
        return {name: file.format(dataset=dataset) for name, file in files.items()}

    def of_kb(self, run: VerificationRun, pattern: str) -> str:
        """Return a file of the dataset that the row learns from."""
        return pattern.format(dataset=self._plan.kb_of(run))

    def sample_of(self, run: Run, use: str) -> str:
        """Return the file of a run's sample. `use` is a field of `Samples`, here and below."""
        return _format(self.sample, run, sample=getattr(self._plan.samples(run), use))

    def retriever_of(self, run: Run | HarvestRun) -> list[str]:
        """Return the file that pins the retriever; none for a run that retrieves nothing."""
        if isinstance(run, HarvestRun):
            name = self._plan.harvest_settings(run).contexts.retriever
        else:
            name = self._plan.settings(run.cell).cases.retriever
        return [self.retriever_pin.format(retriever=name)] if name else []

    def vectors_of(self, run: Run, use: str, role: str) -> list[str]:
        return self._retrieved(self.vectors, run, use, role=role)

    def cases_of(self, run: Run, use: str, base: str) -> list[str]:
        """Return the file with the cases of one sample's queries, found in the sample `base`."""
        return self._retrieved(self.cases, run, use, base=getattr(self._plan.samples(run), base))

    def contexts_of(self, run: HarvestRun, pattern: str | None = None) -> str:
        contexts = self._plan.harvest_settings(run).contexts
        names = {"retriever": contexts.retriever, "case_count": contexts.most}
        return _format(pattern or self.contexts, run, **names)

    def judge_of(self, run: HarvestRun) -> list[str]:
        return [self.of_run(run, "judge.json")] if self._plan.config.judge.url else []

    def _retrieved(self, pattern: str, run: Run, use: str, **names: str) -> list[str]:
        """Return the file in a list; none if the run retrieves nothing, or does so as it learns."""
        cases = self._plan.settings(run.cell).cases
        if cases.learning or not cases.retriever:
            return []
        sample = getattr(self._plan.samples(run), use)
        return [
            _format(pattern, run, sample=sample, case_count=cases.count, **dict(cases), **names)
        ]

    # ---- An output's files

    def table_files(self, name: str = "{target}") -> dict[str, str]:
        return {
            end: f"{self.table.replace('{target}', name)}.{end}" for end in ("md", "tex", "csv")
        }

    def figure_files(self, name: str = "{target}") -> dict[str, str]:
        return {end: f"{self.figure.replace('{target}', name)}.{end}" for end in ("pdf", "png")}

    def output_files(self, name: str) -> list[str]:
        table, figure = self.table_files(name).values(), self.figure_files(name).values()
        output = self._plan.outputs[name]
        if isinstance(output, Harvest | Verification):
            return [*table, *figure]
        return list(figure if isinstance(output, Figure) else table)

    def records(self, name: str) -> list[str]:
        return [self.of_run(run, RECORD_FILE) for run in self._plan.runs(name)]

    def drawn_from(self, name: str) -> list[str]:
        # A harvest's accuracy is in its record.
        criticised = (run for run in self._plan.criticised_runs(name) if isinstance(run, Run))
        return self.records(name) + [self.of_run(run, ACCURACY_FILE) for run in criticised]

    def other_records(self, name: str) -> list[str]:
        """Return the finished records that the output shows, though `only` leaves them out."""
        selected = set(self._plan.runs(name))
        others = (run for run in self._plan.all_runs(name) if run not in selected)
        return list(filter(os.path.exists, (self.of_run(run, RECORD_FILE) for run in others)))

    def shown_in(self, name: str) -> list[str]:
        """Return all the runs' files that the output shows, as far as they exist."""
        others = self.other_records(name)
        accuracies = (str(Path(record).with_name(ACCURACY_FILE)) for record in others)
        return [*self.drawn_from(name), *others, *accuracies]

    def report_sources(self) -> list[str]:
        """Return the records, ratings and labels that the report shows, as far as they exist."""
        files = [file for name in self._plan.config.outputs for file in self.shown_in(name)]
        for name in self._plan.config.ratings:
            files += [self.rating_tasks.format(target=name), self.rating_store.format(target=name)]
        return [*files, self.labels]

    def intermediates(self, name: str) -> list[str]:
        """Return the output's intermediate files.

        A failed job deletes its files. With these as inputs, Snakemake notices that, and does not
        take the old table for current.
        """
        if self._plan.config.finished_only:
            return []
        files = self.drawn_from(name)
        for run in self._plan.runs(name):
            if isinstance(run, VerificationRun):
                files += self._verification_intermediates(run)
                continue
            if isinstance(run, CompletionRun):
                files += self._completion_intermediates(run)
                continue
            files += [_format(f"{self.data}/{stem}.json", run) for stem in ("manifest", "summary")]
            files += (
                self._run_intermediates(run)
                if isinstance(run, Run)
                else self._harvest_intermediates(run)
            )
        for dataset in sorted(self._plan.critics(name)):
            for pattern in (f"{self.data}/labels.parquet", f"{self.critic}/{RECORD_FILE}"):
                files.append(pattern.format(dataset=dataset))
        return list(dict.fromkeys(files))

    def _run_intermediates(self, run: Run) -> list[str]:
        files = [*self.of_model(run, "training.json"), self.of_run(run, "prediction.json")]
        trained_on = [] if run.model == NO_MODEL else [("train", "train"), ("dev", "train")]
        for use, base in (*trained_on, ("test", "test_base")):
            files += self.vectors_of(run, base, "cases") + self.vectors_of(run, use, "queries")
            files += self._retrieved(self.index, run, base) + self.cases_of(run, use, base)
        return files

    def _harvest_intermediates(self, run: HarvestRun) -> list[str]:
        verified = [
            self.of_run(run, "unverified.json"),
            self.of_run(run, "verification.json"),
            *self.of_own_shards(run, "verification.json"),
        ]
        return [
            *(verified if self._plan.harvest_variant(run).verified else ()),
            self.contexts_of(run, self.subjects),
            self.contexts_of(run),
            *self.of_model(run, "tuning.json"),
            self.of_candidates(run, "generation.json"),
            self.of_candidates(run, "verdicts.parquet"),
            *self.of_shards(run, "generation.json"),
            *self.of_shards(run, "verdicts.parquet"),
            self.of_run(run, "filter.json"),
            *self.judge_of(run),
        ]

    def _verification_intermediates(self, run: VerificationRun) -> list[str]:
        return [
            _format(f"{self.data}/manifest.json", run),
            _format(f"{self.benchmark}.json", run),
            self.of_kb(run, f"{self.data}/summary.json"),
            self.of_run(run, "verification.json"),
        ]

    def _completion_intermediates(self, run: CompletionRun) -> list[str]:
        files = [_format(f"{self.data}/manifest.json", run), self.of_run(run, "answering.json")]
        if backtest := self.of_backtest(run):
            folder = _format(self.completion, run, system=run.variant)
            files += [*backtest.values(), *self.of_fill_shards(folder, "answering.json")]
        return files


def _format(pattern: str, run: AnyRun, **names: Any) -> str:
    return pattern.format(**run._asdict(), **names)


def raw_paths(dataset: Dataset, raw_dir: str) -> dict[Split, Path]:
    return {split: expand_path(path, raw_dir) for split, path in dataset.paths.items()}


def content_fingerprints(dataset: Dataset, raw_dir: str, manifest: Path) -> dict[Split, str | None]:
    """Return a fingerprint of each raw file, which touching or moving the file does not change.

    It is the file's checksum. A file that has yet to be downloaded gets its download's checksum,
    and keeps it while it matches the manifest. Otherwise every download would look like a change.
    """
    known = read_json(manifest)["files"] if manifest.exists() else {}
    expected = {split: entry.sha256 for entry in dataset.downloads for split in entry.provides}
    marks: dict[Split, str | None] = {}
    for split, path in raw_paths(dataset, raw_dir).items():
        if not path.is_file():
            marks[split] = expected.get(split)
            continue
        checksum = sha256(path)
        unchanged = known.get(split, {}).get("sha256") == checksum
        marks[split] = known[split]["mark"] if unchanged else checksum
    return marks
