"""The records behind one output: which of them count, their means, and the papers' numbers."""

import csv
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.config.schema import Harvest, Labelling
from ckbc.errors import CkbcError
from ckbc.evaluation import labelling
from ckbc.evaluation.record import (
    Record,
    describe_differences,
    mismatch,
    read_accuracy,
    read_record,
)
from ckbc.experiments.cells import AnyRun, Cell, Run, run_name
from ckbc.experiments.paths import ACCURACY_FILE, SCORES_FILE, Paths
from ckbc.experiments.plan import Context, Plan
from ckbc.kb.triples import to_triples
from ckbc.report.words import shots_label

log = logging.getLogger(__name__)

KEY_COLUMNS = ["table", "dataset", "model", "variant", "shots", "metric"]
METRIC_LABELS = {
    "perplexity": "Perplexity",
    "nats_per_object": "Nats per object",
    "bleu2": "BLEU-2",
    "exact": "Exact (%)",
    "corpus_bleu": "Corpus BLEU",
    "chrf": "chrF",
    **{f"coco_bleu{order}": f"Corpus BLEU-{order} (COCO)" for order in range(1, 5)},
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "novel_triples": "Novel triples (%)",
    "novel_objects": "Novel objects (%)",
    "unique_objects": "Distinct objects (%)",
    "accuracy": "Accuracy (%)",
    "copied": "Copies a case (%)",
    "bleu2_seen": "BLEU-2, seen",
    "bleu2_unseen": "BLEU-2, unseen",
    "perplexity_seen": "Perplexity, seen",
    "perplexity_unseen": "Perplexity, unseen",
    "queries_seen": "Queries, seen",
    "queries_unseen": "Queries, unseen",
}
COUNTS = {
    "queries",
    "queries_seen",
    "queries_unseen",
    "quantity",
    "candidates",
    "held_out",
    "rows",
    "labelled",
    "kept",
    "found_errors",
    "planted_errors",
}
_LOWER_IS_BETTER = {"perplexity", "perplexity_seen", "perplexity_unseen", "nats_per_object"}
INCOMPARABLE_MODELS = {"gpt2"}
"""For these models, the paper's released code hides an object's earlier tokens."""


@dataclass(frozen=True)
class Estimate:
    """One metric of one cell. `value` is None where the cell was not run."""

    value: float | None
    sd: float | None
    seeds: int
    paper: float | None


class Results:
    def __init__(
        self, context: Context, paths: Sequence[Path], others: Sequence[Path] = ()
    ) -> None:
        """Read the records in `paths`, and those `others` that have the config's settings."""
        self.context = context
        self.expected = len(paths) + len(others)
        self.records: list[Record] = []
        self.skipped: dict[Path, str] = {}
        """For each record whose settings are not the config's, a sentence on how they differ."""
        self.mismatches: dict[str, None] = {}
        """Why some runs cannot be compared. `shared_seeds` adds each reason as it finds it."""
        self.sheet: labelling.Sheet | None = None
        """A harvest's labels, if it has any."""
        self.unlabelled: list[Cell] = []
        """The rows that should have labels on that sheet, and do not."""
        self._runs: dict[Cell, dict[int, tuple[Record, Path]]] = defaultdict(dict)
        for path in (*paths, *others):
            if context.finished_only and not path.exists():
                continue
            record = read_record(path)
            cell = cell_of(record)
            # After a failed retraining the old record is still there, and looks current.
            names = run_name(Run(*cell, record.seed)), str(cell)
            wanted = next(
                (context.settings[name] for name in names if name in context.settings), {}
            )
            if other := "; ".join(describe_differences(record.settings, wanted)):
                if not context.finished_only and path not in others:
                    raise CkbcError(
                        f"{path} is from other settings than the config's: {other}. Delete the "
                        f"folder {path.parent} to run it again, or choose another `results_dir`."
                    )
                self.skipped[path] = f"{cell}, seed {record.seed}, is left out: {other}."
                log.warning(f"{context.name}: {self.skipped[path]}")
                continue
            if (accuracy := read_accuracy(path.with_name(ACCURACY_FILE), path)) is not None:
                record.metrics["accuracy"] = accuracy
            self.records.append(record)
            self._runs[cell][record.seed] = (record, path.parent)

    @classmethod
    def of(
        cls,
        plan: Plan,
        name: str,
        paths: Sequence[str],
        finished_only: bool = False,
        folder: Path | None = None,
    ) -> Self:
        """Read an output's records. `finished_only`, here or in the config, allows missing ones.

        Without a `folder`, the finished runs that `only` leaves out are read too. With one, as in
        publishing, only `paths` are read.
        """
        context = plan.context(name)
        context = context._replace(finished_only=finished_only or context.finished_only)
        others = [] if folder else Paths(plan).other_records(name)
        results = cls(context, list(map(Path, paths)), list(map(Path, others)))
        if isinstance(output := plan.outputs[name], Harvest):
            for metrics in (record.metrics for record in results.records):
                new = metrics["quantity"] * metrics.get("novel_triples", 0) / 100
                metrics["new_per_query"] = new / max(1, metrics["queries"])
            results.apply_labels(Path(Paths(plan, folder).labels), output.labelling)
        return results

    def apply_labels(self, path: Path, settings: Labelling) -> None:
        """Recompute `true_labelled` from the sheet, so that it is never that of older triples."""
        self.sheet = labelling.read_sheet(path) if path.exists() else None
        for record in self.records:
            for metric in labelling.METRICS:
                record.metrics.pop(metric, None)
            if self.sheet and record.variant in settings.rows:
                scores = self.scores(cell_of(record))
                kept = to_triples(scores.filter(scores["kept"]))
                metrics = self.sheet.metrics(labelling.draw(kept, settings.triples, settings.seed))
                record.metrics |= metrics
                if not metrics:
                    self.unlabelled.append(cell_of(record))

    @property
    def folders(self) -> list[Path]:
        return [folder for runs in self._runs.values() for _, folder in runs.values()]

    def has(self, cell: Cell) -> bool:
        return bool(self._runs[cell])

    def has_run(self, run: AnyRun) -> bool:
        return run.seed in self._runs[run.cell] if isinstance(run, Run) else self.has(run.cell)

    def folder(self, cell: Cell, seed: int) -> Path:
        return self._runs[cell][seed][1]

    def scores(self, cell: Cell) -> pa.Table:
        """Return the scores of a harvest's or a verification's row, which has a single run."""
        return pq.read_table(self.folder(cell, *self.seeds(cell)) / SCORES_FILE)

    def seeds(self, cell: Cell) -> list[int]:
        return sorted(self._runs[cell])

    def shared_seeds(self, compared: Sequence[Cell]) -> list[int]:
        """Return the seeds that all cells have: only those compare, as the seed picks the sample.

        There are none where those runs differ in their data or models; `mismatches` says why.
        """
        runs = [self._runs[cell] for cell in compared if self.has(cell)]
        seeds = sorted(set.intersection(*map(set, runs))) if runs else []
        if why := mismatch(by_seed[seed][0] for by_seed in runs for seed in seeds):
            self.mismatches[f"On {self.label('dataset', compared[0].dataset)}, {why}"] = None
            return []
        return seeds

    def estimate(self, cell: Cell, metric: str, compared: Sequence[Cell]) -> Estimate:
        seeds = self.shared_seeds(compared) if self.has(cell) else []
        measured = (self._runs[cell][seed][0].metrics.get(metric) for seed in seeds)
        values = [value for value in measured if value is not None]
        mean = fmean(values) if values else None
        return Estimate(
            value=_round_count(mean, metric),
            sd=stdev(values) if len(values) > 1 else None,
            seeds=len(values),
            paper=self.paper(cell, metric),
        )

    def paper(self, cell: Cell, metric: str) -> float | None:
        if self.context.on_dev:  # The paper's numbers are from test.
            return None
        return paper_numbers("ecbrf").get((self.context.name, *map(str, cell), metric))

    def csv_row(self, cell: Cell, metric: str, **columns: Any) -> dict[str, Any]:
        row = dict(zip(KEY_COLUMNS, (self.context.name, *cell, metric), strict=True)) | columns
        return row | {"split": "dev"} if self.context.on_dev else row

    def label(self, kind: str, name: str) -> str:
        return self.context.labels[kind][name]

    def metric_label(self, metric: str) -> str:
        own = self.context.own_metrics.get(metric)
        return (own and own.label) or METRIC_LABELS.get(metric, metric)

    def lower_is_better(self, metric: str) -> bool:
        own = self.context.own_metrics.get(metric)
        return own.lower_is_better if own else metric in _LOWER_IS_BETTER

    def model_on_dataset(self, model: str, dataset: str) -> str:
        return f"{self.label('model', model)} on {self.label('dataset', dataset)}"

    def column_label(self, dataset: str, shots: int | str) -> str:
        return f"{self.label('dataset', dataset)}, {shots_label(shots)}"

    def system(self, model: str, variant: str) -> str:
        ours = f"{self.label('model', model)}: {self.label('variant', variant)}"
        return self.context.labels.get("system", {}).get(variant, ours)


def _round_count(value: float | None, metric: str) -> float | None:
    return round(value) if value is not None and metric in COUNTS else value


def interval_columns(
    results: Results, cell: Cell, metric: str, compared: Sequence[Cell]
) -> dict[str, Any]:
    """Return a CSV row's columns, with `low` and `high` where the record has an interval."""
    ends = {
        end: results.estimate(cell, f"{metric}_{end}", compared).value for end in ("low", "high")
    }
    return asdict(results.estimate(cell, metric, compared)) | ends


def with_interval(columns: Mapping[str, Any], form: str = ".1f") -> str | None:
    """Format the result of `interval_columns`, or return None if it has no value."""
    value, low, high = (columns[key] for key in ("value", "low", "high"))
    if value is None:
        return None
    return format(value, form) + ("" if low is None else f" ({low:{form}} to {high:{form}})")


def number(value: float, metric: str) -> str:
    return format(value, ",.0f" if metric in COUNTS else "z.2f")


def cell_of(record: Record) -> Cell:
    return Cell(record.dataset, record.model, record.variant, record.shots)


def row_label(cell: Cell, rows: Sequence[Cell], results: Results) -> str:
    """Label a harvest's row, naming its model unless the heading does (the first row's model)."""
    if cell.model == rows[0].model:
        return results.label("variant", cell.variant)
    return results.system(cell.model, cell.variant)


@cache
def paper_numbers(paper: Literal["ecbrf", "harvest"]) -> dict[tuple[str, ...], float]:
    """Return a paper's numbers, keyed by all columns of its file but the last."""
    lines = Path(__file__).with_name(f"{paper}_paper.csv").read_text(encoding="utf-8").splitlines()
    return {
        tuple(key): (int if key[-1] in COUNTS else float)(value)
        for *key, value in csv.reader(lines[1:])
    }


def closing_notes(results: Results) -> list[str]:
    """Return the notes on runs that have a caveat, or that are not in a table."""
    affected: dict[str, dict[str, None]] = defaultdict(dict)
    for record in results.records:
        if record.caveat:
            affected[record.caveat][str(cell_of(record))] = None
    notes = [f"{caveat}: {'; '.join(cells)}." for caveat, cells in affected.items()]
    notes += [f"{why}, so they and their column are not compared." for why in results.mismatches]
    if (finished := len(results.records)) < results.expected:
        notes.append(f"Drawn from the runs finished so far: {finished} of {results.expected}.")
    return [*notes, *results.skipped.values()]
