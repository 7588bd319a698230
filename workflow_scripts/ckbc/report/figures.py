"""Figures: metrics against a setting, a harvest's accuracy against its size, learning curves."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from math import nan
from pathlib import Path
from string import ascii_lowercase

import matplotlib
import numpy as np
import pyarrow.parquet as pq
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell, panel_cells
from ckbc.experiments.paths import SCORES_FILE
from ckbc.experiments.schema import Figure, Panel
from ckbc.files import atomic, write_text
from ckbc.progress import counted
from ckbc.report.document import to_csv
from ckbc.report.results import METRIC_LABELS, Estimate, Results, setup_notes, shots_label

# After Okabe and Ito, whose colours most colour-blind readers can tell apart.
COLOURS = ["#0b63a8", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"]
STYLE = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.titlesize": 9,
    "grid.color": "0.9",
    "font.size": 9,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,
}
_CHARACTERS_PER_INCH = 18
_WIDTH_PER_METRIC, _LEAST_WIDTH, _HEIGHT_PER_PANEL = 3.5, 5.0, 2.2
_POINTS = 50
_DASHES = ["-", "--", ":", "-."]


def save(canvas: Canvas, title: str, notes: Sequence[str], pdf: Path, png: Path) -> None:
    canvas.suptitle(title, fontsize=10, wrap=True)
    caption = textwrap.fill(" ".join(notes), int(canvas.get_figwidth() * _CHARACTERS_PER_INCH))
    canvas.supxlabel(caption, x=0.01, ha="left", fontsize=7, color="0.3")
    with atomic(pdf) as partial:
        # Without a date, the same records give the same bytes.
        canvas.savefig(partial, format="pdf", metadata={"CreationDate": None})
    with atomic(png) as partial:
        canvas.savefig(partial, format="png")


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


def curve(scores: np.ndarray, accepted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many candidates reach each of several scores, and the per cent of them accepted."""
    order = np.argsort(-scores, kind="stable")
    betas = np.quantile(scores, np.linspace(1, 0, _POINTS + 1)[1:], method="lower")
    counts = np.searchsorted(-scores[order], -betas, side="right")
    return counts, 100 * accepted[order].cumsum()[counts - 1] / counts


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def draw_harvest_figure(cells: Sequence[Cell], results: Results, pdf: Path, png: Path) -> None:
    canvas = Canvas(figsize=(7, 4.2), layout="constrained")
    axes, markers = canvas.subplots(), iter("oDs^v" * len(cells))
    for cell in filter(results.has, cells):
        [seed] = results.shared_seeds([cell])
        table = pq.read_table(results.folder(cell, seed) / SCORES_FILE)
        scores, accepted, kept = (table[name].to_numpy() for name in ("score", "accepted", "kept"))
        label = results.label("variant", cell.variant)
        if not kept.any():
            continue
        if kept.all() and not table["score"].null_count:
            axes.plot(*curve(scores, accepted), label=label)
        else:
            point = kept.sum(), 100 * accepted[kept].mean()
            axes.plot(*point, next(markers), color="0.15", markersize=5, label=label, zorder=3)
    axes.set(xlabel="Triples kept, as β falls", ylabel="Accepted by the critic (%)")
    axes.set_xlim(left=0)
    if axes.lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    subject = results.model_on_dataset(cells[0].model, cells[0].dataset)
    save(canvas, f"Accuracy against quantity: {subject}", setup_notes(results), pdf, png)


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def draw_curves(title: str, records: Sequence[Record], png: Path) -> None:
    """Each seed has a line of its own."""
    canvas = Canvas(figsize=(5, 2.8), layout="constrained")
    axes = canvas.subplots()
    variants = list(dict.fromkeys(record.variant for record in records))
    lines = {}
    for record in records:
        dashes, colour = divmod(variants.index(record.variant), len(COLOURS))
        style = {"color": COLOURS[colour], "linestyle": _DASHES[dashes % len(_DASHES)]}
        steps, losses = zip(*record.training["dev_losses"], strict=True)
        [lines[record.variant]] = axes.plot(steps, losses, marker="o", markersize=3, **style)  # type: ignore[arg-type]
    axes.set(title=title, xlabel="Step", ylabel="Dev loss per token")
    axes.set_xlim(left=0)
    axes.legend(lines.values(), lines, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    canvas.savefig(png, dpi=150)
