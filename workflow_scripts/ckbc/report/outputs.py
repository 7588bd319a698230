"""Any output of a plan, from the records in a results folder or a published one."""

from pathlib import Path

from ckbc.experiments.budget import Budget, in_words
from ckbc.experiments.harvests import HarvestRun
from ckbc.experiments.plan import Plan, Run
from ckbc.experiments.schema import Claims, Examples, Figure, Table
from ckbc.report.claims import claims_table
from ckbc.report.document import Document
from ckbc.report.examples import example_table
from ckbc.report.figures import draw_figure
from ckbc.report.harvest_figure import draw_harvest_figure
from ckbc.report.harvest_table import harvest_table
from ckbc.report.results import Results
from ckbc.report.tables import metric_table

RECORD_FILE = "record.json"


def finished_results(plan: Plan, folder: Path, output: str, arguments: str = "") -> Results:
    """With a note on what the missing runs cost. `arguments` go into the command that it gives."""
    paths: dict[Run | HarvestRun, Path] = {
        run: folder.joinpath("runs", *map(str, run.cell), f"seed{run.seed}", RECORD_FILE)
        for run in plan.runs(output)
    }
    if output == "harvest":
        paths = {
            row: folder.joinpath("harvests", *row, RECORD_FILE) for row in plan.harvests.rows()
        }
    context = plan.context(output).model_copy(update={"finished_only": True})
    if missing := [run for run, path in paths.items() if not path.exists()]:
        budget = Budget(plan)
        jobs = budget.of_runs(run for run in missing if isinstance(run, Run))
        jobs += budget.of_harvests([run for run in missing if isinstance(run, HarvestRun)])
        jobs += map(budget.critic, plan.critics(output) & {run.dataset for run in missing})
        command = f"snakemake {output} --cores 2 {arguments}".strip()
        note = f"The missing runs would take {in_words(jobs, cores=2)}: {command}"
        context = context.model_copy(update={"departures": [*context.departures, note]})
    return Results(context, list(paths.values()))


def draw(plan: Plan, results: Results, out: Path) -> tuple[Document | None, Path | None]:
    """Write into `out/tables` and `out/figures`, and return the output's table and its picture."""
    name = results.context.name
    md, tex, csv = (out / "tables" / f"{name}.{end}" for end in ("md", "tex", "csv"))
    pdf, png = (out / "figures" / f"{name}.{end}" for end in ("pdf", "png"))
    output, table = plan.outputs.get(name), None
    if isinstance(output, Table):
        table = metric_table(output, results)
    elif isinstance(output, Examples):
        table = example_table(output, results)
    elif isinstance(output, Claims):
        table = claims_table(output, results)
    elif isinstance(output, Figure):
        draw_figure(output, results, pdf, png, csv)
    elif name == "harvest":
        cells = [row.cell for row in plan.harvests.all_rows()]
        table = harvest_table(plan.config.harvest.title, cells, results)
        draw_harvest_figure(cells, results, pdf, png)
    if table:
        table.write(md, tex, csv)
    return table, png if png.exists() else None
