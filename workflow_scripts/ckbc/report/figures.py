"""Figures of metrics against a setting."""

from dataclasses import asdict
from math import nan
from pathlib import Path
from string import ascii_lowercase

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from ckbc.experiments.cells import panel_cells
from ckbc.experiments.schema import Figure, Panel
from ckbc.files import write_text
from ckbc.progress import counted
from ckbc.report.document import to_csv
from ckbc.report.notes import setup_notes
from ckbc.report.results import METRIC_LABELS, Estimate, Results, shots_label
from ckbc.report.style import STYLE, save

_WIDTH_PER_METRIC, _LEAST_WIDTH, _HEIGHT_PER_PANEL = 3.5, 5.0, 2.2


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def draw_figure(figure: Figure, results: Results, pdf: Path, png: Path, long_form: Path) -> None:
    """A row for each panel that has a run, and a column for each metric."""
    panels = {f"({ascii_lowercase[n % 26]})": panel for n, panel in enumerate(figure.panels)}
    shown = {
        letter: panel
        for letter, panel in panels.items()
        if any(map(results.has, panel_cells(figure, panel))) or not results.records
    }
    width = max(_LEAST_WIDTH, _WIDTH_PER_METRIC * len(figure.metrics))
    canvas = Canvas(figsize=(width, 1.2 + _HEIGHT_PER_PANEL * len(shown)), layout="constrained")
    grid = canvas.subplots(len(shown), len(figure.metrics), squeeze=False)
    for row, (letter, panel) in zip(grid, shown.items(), strict=True):
        for axes, metric in zip(row, figure.metrics, strict=True):
            _plot(axes, _points(figure, panel, metric, results))
            axes.set(xlabel=panel.x_label, ylabel=METRIC_LABELS[metric])
        seeds = len(results.shared_seeds(panel_cells(figure, panel)))
        title = f"{letter} {shots_label(panel.shots)}, {counted(seeds, 'seed')}"
        row[0].set_title(title, loc="left")

    rows = {
        (cell, metric): results.csv_row(cell, metric, **asdict(estimate), x=place)
        for panel in figure.panels
        for metric in figure.metrics
        for cell, (place, estimate) in zip(
            panel_cells(figure, panel), _points(figure, panel, metric, results), strict=True
        )
    }
    notes = [
        f"Not run: {letter} {panel.x_label}, {shots_label(panel.shots)}."
        for letter, panel in panels.items()
        if letter not in shown
    ]
    if any(row["sd"] is not None for row in rows.values()):
        notes.insert(0, "Bars show the standard deviation over seeds.")
    title = f"{figure.title}: {results.model_on_dataset(figure.model, figure.dataset)}"
    save(canvas, title, notes + setup_notes(results), pdf, png)
    write_text(long_form, to_csv(list(rows.values())))


def _points(
    figure: Figure, panel: Panel, metric: str, results: Results
) -> list[tuple[float, Estimate]]:
    cells = panel_cells(figure, panel)
    return [(panel.points[cell.variant], results.estimate(cell, metric, cells)) for cell in cells]


def _plot(axes: Axes, points: list[tuple[float, Estimate]]) -> None:
    places = [place for place, _ in points]
    if run := [(place, one.value, one.sd or nan) for place, one in points if one.value is not None]:
        x, y, spread = zip(*run, strict=True)
        axes.errorbar(x, y, spread, marker="o", markersize=4, capsize=2)
    else:
        axes.set_yticks([])
    labels = [
        f"{place:g}\nnot\nrun" if one.value is None else f"{place:g}" for place, one in points
    ]
    axes.set_xticks(places, labels)
    margin = 0.06 * (max(places) - min(places)) or 0.5
    axes.set_xlim(min(places) - margin, max(places) + margin)
