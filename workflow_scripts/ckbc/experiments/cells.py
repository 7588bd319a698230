"""Runs, and the cells of the tables and figures that they fill."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from ckbc.config.schema import Claims, Figure, Finding, Harvest, Panel, Tabular
from ckbc.config.settings import Shots


class Cell(NamedTuple):
    """A table's cell: the runs that differ only in their seed."""

    dataset: str
    model: str
    variant: str
    shots: Shots

    def __str__(self) -> str:
        return "/".join(map(str, self))


class Run(NamedTuple):
    """A generator or a control, trained on one sample and scored."""

    dataset: str
    model: str
    variant: str
    shots: Shots
    seed: int

    @property
    def cell(self) -> Cell:
        return Cell(self.dataset, self.model, self.variant, self.shots)


class _RowRun(NamedTuple):
    """A run that is a whole row of its table. It uses all the data, and its seed is a setting."""

    dataset: str
    model: str
    variant: str

    @property
    def cell(self) -> Cell:
        return Cell(*self, "full")


class HarvestRun(_RowRun):
    """A row of the harvest's table."""


class VerificationRun(_RowRun):
    """A row of the verification's table. The critic's row has the model `none`."""


class CompletionRun(_RowRun):
    """A row of the completion's table, on one dataset. A baseline has the model `none`."""


AnyRun = Run | HarvestRun | VerificationRun | CompletionRun


def run_named(names: Mapping[str, str]) -> AnyRun:
    """Return the run that the wildcards in its path name."""
    if "row" in names:
        return VerificationRun(names["dataset"], names["model"], names["row"])
    if "system" in names:
        return CompletionRun(names["dataset"], names["model"], names["system"])
    system = names["dataset"], names["model"], names["variant"]
    if "seed" not in names:
        return HarvestRun(*system)
    shots: Shots = "full" if names["shots"] == "full" else int(names["shots"])
    return Run(*system, shots, int(names["seed"]))


def run_name(run: AnyRun) -> str:
    """Return the run's cell as text, with its seed where a cell has several."""
    return f"{run.cell}/seed{run.seed}" if isinstance(run, Run) else str(run.cell)


def column_cells(grid: Tabular, dataset: str, shots: Shots) -> list[Cell]:
    """Return the cells that a table compares with one another."""
    return [
        Cell(dataset, row.model, row.variant, shots)
        for row in grid.rows
        if row.shots is None or shots in row.shots
    ]


def panel_cells(figure: Figure, panel: Panel) -> list[Cell]:
    variants = sorted(panel.points, key=panel.points.__getitem__)
    return [Cell(figure.dataset, figure.model, variant, panel.shots) for variant in variants]


def compared_cells(claims: Claims, finding: Finding) -> Iterator[dict[Cell, int]]:
    """Yield, for each of a finding's comparisons, its cells and their signs in the difference."""
    datasets = [name for name in claims.datasets if among(name, finding.datasets)]
    for dataset, model, shots in product(datasets, finding.models, finding.shots):
        sizes = {shots: 1} | ({finding.more_than_at: -1} if finding.more_than_at else {})
        yield {
            Cell(dataset, model, variant, size): sign * size_sign
            for size, size_sign in sizes.items()
            for variant, sign in ((finding.better_with(size), 1), (finding.than, -1))
        }


def harvest_runs(harvest: Harvest) -> list[HarvestRun]:
    return [HarvestRun(harvest.dataset, harvest.model_of(row), row) for row in harvest.rows]


def cells_of(output: Tabular | Figure | Claims | Harvest) -> list[Cell]:
    if isinstance(output, Harvest):
        groups = [[run.cell for run in harvest_runs(output)]]
    elif isinstance(output, Figure):
        groups = [panel_cells(output, panel) for panel in output.panels]
    elif isinstance(output, Claims):
        findings = output.findings.values()
        groups = [list(cells) for finding in findings for cells in compared_cells(output, finding)]
    else:
        groups = [column_cells(output, d, shots) for d in output.datasets for shots in output.shots]
    return list(dict.fromkeys(cell for group in groups for cell in group))


def among(value: object, wanted: Collection[object] | None) -> bool:
    """Return whether `value` is in `wanted`, a list that narrows the cells; None allows all."""
    return wanted is None or value in wanted
