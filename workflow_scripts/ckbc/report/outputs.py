"""Drawing any table or figure from its records, and estimating the cost of its empty cells."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import yaml

from ckbc.config.schema import (
    Claims,
    Completion,
    Examples,
    Figure,
    Harvest,
    Rated,
    Table,
    Verification,
)
from ckbc.evaluation.rating_tasks import Ratings, read_tasks
from ckbc.experiments.cells import AnyRun, Cell, Run, among, cells_of
from ckbc.experiments.cost import Budget, describe_time
from ckbc.experiments.paths import Paths
from ckbc.experiments.plan import Plan
from ckbc.files import write_text
from ckbc.report.claims import claims_table
from ckbc.report.completion_table import completion_table
from ckbc.report.document import Document, Missing, to_csv
from ckbc.report.examples import example_table
from ckbc.report.figures import (
    Chart,
    harvest_chart,
    metric_chart,
    plotted_values,
    reliability_chart,
)
from ckbc.report.harvest_table import harvest_table
from ckbc.report.results import Results, cell_of
from ckbc.report.sweeps import sweep_document
from ckbc.report.tables import metric_table
from ckbc.report.verification_table import verification_notes, verification_table

_CORES = 2


class Drawn(NamedTuple):
    results: Results
    table: Document | None
    chart: Chart | None
    missing: Missing | None


def finished_results(plan: Plan, name: str, folder: Path | None = None) -> Results:
    return Results.of(plan, name, Paths(plan, folder).records(name), True, folder)


def draw(
    plan: Plan,
    results: Results,
    out: Path | None = None,
    missing: Missing | None = None,
    ratings: Ratings | None = None,
) -> Drawn:
    """Write the output's files into `results_dir`, or into `out`."""
    name, paths = results.context.name, Paths(plan, out)
    md, tex, csv = map(Path, paths.table_files(name).values())
    pdf, png = map(Path, paths.figure_files(name).values())
    table, chart = None, None
    match output := plan.outputs[name]:
        case Table() if name in plan.config.sweeps:
            table = sweep_document(plan.config.sweeps[name], output, results)
        case Table():
            table = metric_table(output, results)
        case Examples():
            table = example_table(output, results)
        case Claims():
            table = claims_table(output, results)
        case Rated() if (tasks := Path(Paths(plan).rating_tasks.format(target=name))).exists():
            from ckbc.report.ratings import rating_table  # SciPy and scikit-learn load slowly.

            table = rating_table(output, results, read_tasks(tasks), ratings or {}, tasks)
        case Figure():
            chart = metric_chart(output, results)
            write_text(csv, to_csv(plotted_values(output, results)))
        case Harvest():
            table = harvest_table(output.title, cells_of(output), results)
            chart = harvest_chart(cells_of(output), results)
        case Verification():
            cells = [run.cell for run in plan.verification_runs()]
            table = verification_table(output.title, cells, results)
            chart = reliability_chart(cells, results, verification_notes(cells, results))
        case Completion():
            cells = [run.cell for run in plan.completion_runs()]
            table = completion_table(output.title, cells, results)
    if table:
        replace(table, missing=missing).write(md, tex, csv)
    if chart:
        chart.save(pdf, png)
    return Drawn(results, table, chart, missing)


def missing_from_own(plan: Plan, results: Results) -> Missing | None:
    """Return the cost and command of a results folder's missing runs. It skips finished ones."""
    name = results.context.name
    runs = [run for run in plan.runs(name) if not results.has_run(run)]
    if not runs:
        return None
    return Missing(
        f"The missing runs take {_cost(plan, name, runs)}. Add your config to this:",
        f"snakemake {name} --cores {_CORES}",
    )


def missing_from_published(plan: Plan, results: Results, config_file: str) -> Missing | None:
    """Return a narrowed command for the empty cells, and its whole cost: a clone has no models."""
    name, seed = results.context.name, plan.config.seeds[0]
    runs = plan.runs(name, [seed])
    cells = [run.cell for run in runs]
    unjudged = {run.cell for run in plan.criticised_runs(name) if isinstance(run, Run)} - {
        cell_of(record) for record in results.records if "accuracy" in record.metrics
    }
    empty = [cell for cell in cells if not results.has(cell) or cell in unjudged]
    if not empty:
        return None
    # A table of examples shows texts of all its systems that a published run leaves out.
    fields = ("dataset", "shots") if name in plan.config.examples else Cell._fields
    only = {
        field: wanted
        for field in fields
        if len(wanted := _values(empty, field)) < len(_values(cells, field))
    }

    def selected(cell: Cell) -> bool:
        return all(among(getattr(cell, field), wanted) for field, wanted in only.items())

    changes: dict[str, object] = {"seeds": [seed]} if runs != plan.runs(name) else {}
    if only:
        changes["only"] = {f"{field.removesuffix('s')}s": only[field] for field in only}
    words = ["snakemake", name, "--cores", str(_CORES), "--configfile", config_file]
    if changes:
        words += ["--config", *(f"{key}={_inline(value)}" for key, value in changes.items())]
    cost = _cost(plan, name, [run for run in runs if selected(run.cell)])
    note = f"Unfinished: {len(empty)} of the {len(cells)} experiments. This runs them, in {cost}:"
    return Missing(note, shlex.join(words))


def _cost(plan: Plan, output: str, runs: Sequence[AnyRun]) -> str:
    return describe_time(Budget(plan).of_all(runs, plan.critics(output, runs)), _CORES)


def _values(cells: Sequence[Cell], field: str) -> list[object]:
    return list(dict.fromkeys(getattr(cell, field) for cell in cells))


def _inline(value: object) -> str:
    return yaml.safe_dump(value, default_flow_style=True, width=10_000, sort_keys=False).strip()
