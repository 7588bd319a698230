"""Any output of a plan, from the records in a results folder or a published one."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ckbc.experiments.cells import cells_of
from ckbc.experiments.paths import Paths
from ckbc.experiments.plan import Plan
from ckbc.experiments.schema import Claims, Examples, Figure, Harvest, Table
from ckbc.report.claims import claims_table
from ckbc.report.document import Document, Missing
from ckbc.report.examples import example_table
from ckbc.report.figures import draw_figure
from ckbc.report.harvest_figure import draw_harvest_figure
from ckbc.report.harvest_table import harvest_table
from ckbc.report.results import Results
from ckbc.report.tables import metric_table


class Drawn(NamedTuple):
    results: Results
    table: Document | None
    picture: Path | None
    missing: Missing | None


def finished_results(plan: Plan, name: str, folder: Path | None = None) -> Results:
    return Results.of(plan, name, Paths(plan, folder).records(name), finished_only=True)


def draw(
    plan: Plan, results: Results, out: Path | None = None, missing: Missing | None = None
) -> Drawn:
    """Write the output's files into `results_dir`, or into `out`. Ratings are drawn apart."""
    name, paths = results.context.name, Paths(plan, out)
    md, tex, csv = map(Path, paths.table_files(name).values())
    pdf, png = map(Path, paths.figure_files(name).values())
    table = None
    match output := plan.outputs[name]:
        case Table():
            table = metric_table(output, results)
        case Examples():
            table = example_table(output, results)
        case Claims():
            table = claims_table(output, results)
        case Figure():
            draw_figure(output, results, pdf, png, csv)
        case Harvest():
            table = harvest_table(output.title, cells_of(output), results)
            draw_harvest_figure(cells_of(output), results, pdf, png)
    if table:
        replace(table, missing=missing).write(md, tex, csv)
    return Drawn(results, table, png if png.exists() else None, missing)
