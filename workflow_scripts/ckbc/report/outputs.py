"""Any output of a plan, from the records in a results folder or a published one."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ckbc.experiments.plan import Plan
from ckbc.experiments.schema import Figure
from ckbc.report.any_table import AnyTable, table_of
from ckbc.report.document import Document, Missing
from ckbc.report.figures import draw_figure
from ckbc.report.harvest_figure import draw_harvest_figure
from ckbc.report.harvest_table import harvest_table
from ckbc.report.results import Results

RECORD_FILE = "record.json"


class Drawn(NamedTuple):
    results: Results
    table: Document | None
    picture: Path | None
    missing: Missing | None


def record_paths(plan: Plan, folder: Path, output: str) -> list[Path]:
    runs = (("runs", *map(str, run.cell), f"seed{run.seed}") for run in plan.runs(output))
    harvests = (("harvests", *row) for row in plan.harvest_rows(output))
    return [folder.joinpath(*parts, RECORD_FILE) for parts in (*runs, *harvests)]


def finished_results(plan: Plan, output: str, paths: list[Path]) -> Results:
    return Results(plan.context(output).model_copy(update={"finished_only": True}), paths)


def draw(plan: Plan, results: Results, out: Path, missing: Missing | None = None) -> Drawn:
    """Write into `out/tables` and `out/figures`."""
    name = results.context.name
    md, tex, csv = (out / "tables" / f"{name}.{end}" for end in ("md", "tex", "csv"))
    pdf, png = (out / "figures" / f"{name}.{end}" for end in ("pdf", "png"))
    output, table = plan.outputs.get(name), None
    if isinstance(output, AnyTable):
        table = table_of(output, results)
    elif isinstance(output, Figure):
        draw_figure(output, results, pdf, png, csv)
    elif name == "harvest":
        cells = [row.cell for row in plan.harvests.all_rows()]
        table = harvest_table(plan.config.harvest.title, cells, results)
        draw_harvest_figure(cells, results, pdf, png)
    if table:
        replace(table, missing=missing).write(md, tex, csv)
    return Drawn(results, table, png if png.exists() else None, missing)
