"""Figures: metrics against a setting, a harvest against its size, reliability, learning curves.

A chart is a few plots and a caption. Its files have the plots side by side and the caption in their
metadata. The report has each plot as a picture of its own, and the caption as text.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from io import BytesIO
from itertools import cycle
from math import nan
from pathlib import Path
from string import ascii_lowercase
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from ckbc.config.schema import Figure, Panel
from ckbc.evaluation.calibration import reliability
from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell, panel_cells
from ckbc.files import atomic
from ckbc.progress import counted
from ckbc.report.notes import setup_notes
from ckbc.report.results import Estimate, Results, row_label
from ckbc.report.words import join_words, shots_label

# After Okabe and Ito, whose colours most colour-blind readers can tell apart.
COLOURS = ["#0b63a8", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"]
STYLE: Any = {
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
_WIDTH, _HEIGHT, _LEGEND_LINE = 3.5, 2.4, 0.2
_LEGEND_LETTERS = 40
_POINTS = 50
_DASHES = ["-", "--", ":", "-."]  # In dark mode, the two oranges are hard to tell apart.


class Plot(NamedTuple):
    title: str
    draw: Callable[[Axes], None]

    @matplotlib.rc_context(STYLE)
    def canvas(self) -> Canvas:
        """Draw the plot without its title, and narrow enough for a phone."""
        canvas = Canvas(figsize=(_WIDTH, _HEIGHT), layout="constrained")
        self.draw(axes := canvas.subplots())
        handles, labels = _legend(axes)
        if labels:
            lines = sum(label.count("\n") + 1 for label in labels)
            canvas.set_figheight(_HEIGHT + _LEGEND_LINE * lines)
            canvas.legend(handles, labels, loc="outside lower left", frameon=False)
        return canvas

    @matplotlib.rc_context(STYLE)
    def png(self) -> bytes:
        self.canvas().savefig(content := BytesIO(), format="png")
        return content.getvalue()


def _legend(axes: Axes) -> tuple[list[Any], list[str]]:
    handles, labels = axes.get_legend_handles_labels()
    return handles, [fill(label, _LEGEND_LETTERS) for label in labels]


class Chart(NamedTuple):
    title: str
    rows: list[list[Plot]]
    caption: list[str]

    @matplotlib.rc_context(STYLE)
    def save(self, pdf: Path, png: Path) -> None:
        rows = self.rows or [[Plot("Nothing has been run.", Axes.set_axis_off)]]
        size = (_WIDTH * max(2, len(rows[0])), 0.6 + _HEIGHT * len(rows))
        canvas = Canvas(figsize=size, layout="constrained")
        grid = canvas.subplots(len(rows), len(rows[0]), squeeze=False)
        for axes, plot in zip(grid.flat, (plot for row in rows for plot in row), strict=True):
            plot.draw(axes)
            axes.set_title(plot.title, loc="left")
            if axes.get_legend_handles_labels()[1]:
                axes.legend(*_legend(axes), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        canvas.suptitle(self.title, fontsize=10, wrap=True)
        caption = " ".join(self.caption)
        with atomic(pdf) as draft:
            # Without a date, the same records give the same bytes.
            canvas.savefig(draft, format="pdf", metadata={"CreationDate": None, "Subject": caption})
        with atomic(png) as draft:
            canvas.savefig(draft, format="png", metadata={"Description": caption})


def metric_chart(figure: Figure, results: Results) -> Chart:
    """Return a chart with a row for each panel that has a run, and a column for each metric."""
    rows, caption = [], []
    for letter, panel in zip(cycle(ascii_lowercase), figure.panels):
        cells, size = panel_cells(figure, panel), shots_label(panel.shots)
        if not (seeds := results.shared_seeds(cells)):
            caption.append(f"Not run: ({letter}) {panel.x_label}, {size}.")
            continue
        if missing := [
            f"{panel.points[cell.variant]:g}" for cell in cells if not results.has(cell)
        ]:
            caption.append(f"Not run in ({letter}): {join_words(missing)}.")
        if len(seeds) > 1:
            caption.append(f"Bars in ({letter}) show the standard deviation over seeds.")
        title = f"({letter}) {size}, {counted(len(seeds), 'seed')}"
        by_label = {
            results.metric_label(key): _points(figure, panel, key, results)
            for key in figure.metrics
        }
        rows.append(
            [
                Plot(title, partial(_plot, points, panel, label))
                for label, points in by_label.items()
            ]
        )
    title = f"{figure.title}: {results.model_on_dataset(figure.model, figure.dataset)}"
    return Chart(title, rows, caption + setup_notes(results))


def plotted_values(figure: Figure, results: Results) -> list[dict[str, Any]]:
    rows = {
        (cell, metric): results.csv_row(cell, metric, **asdict(estimate), x=place)
        for panel in figure.panels
        for metric in figure.metrics
        for cell, (place, estimate) in zip(
            panel_cells(figure, panel), _points(figure, panel, metric, results), strict=True
        )
    }
    return list(rows.values())


def _points(
    figure: Figure, panel: Panel, metric: str, results: Results
) -> list[tuple[float, Estimate]]:
    cells = panel_cells(figure, panel)
    return [(panel.points[cell.variant], results.estimate(cell, metric, cells)) for cell in cells]


def _plot(points: list[tuple[float, Estimate]], panel: Panel, label: str, axes: Axes) -> None:
    if run := [
        (place, point.value, point.sd or nan) for place, point in points if point.value is not None
    ]:
        x, y, spread = zip(*run, strict=True)
        axes.errorbar(x, y, spread, marker="o", markersize=4, capsize=2)
    places = [place for place, _ in points]
    axes.set_xticks(places, [f"{place:g}" for place in places])
    margin = 0.06 * (max(places) - min(places)) or 0.5
    axes.set_xlim(min(places) - margin, max(places) + margin)
    axes.set(xlabel=panel.x_label, ylabel=label)


def curve(scores: np.ndarray, accepted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how many candidates reach each of several scores, and the per cent accepted."""
    order = np.argsort(-scores, kind="stable")
    betas = np.quantile(scores, np.linspace(1, 0, _POINTS + 1)[1:], method="lower")
    counts = np.searchsorted(-scores[order], -betas, side="right")
    return counts, 100 * accepted[order].cumsum()[counts - 1] / counts


def harvest_chart(cells: Sequence[Cell], results: Results) -> Chart:
    def draw(axes: Axes) -> None:
        markers, dashes = cycle("oDs^v"), cycle(_DASHES)
        for cell in filter(results.has, cells):
            table = results.scores(cell)
            scores, accepted, kept = (
                table[key].to_numpy() for key in ("score", "accepted", "kept")
            )
            label = row_label(cell, cells, results)
            if not kept.any():
                continue
            if kept.all() and not table["score"].null_count:
                axes.plot(*curve(scores, accepted), linestyle=next(dashes), label=label)
            else:
                point = kept.sum(), 100 * accepted[kept].mean()
                axes.plot(*point, next(markers), color="0.15", markersize=5, label=label, zorder=3)
        axes.set(xlabel="Triples kept, best scored first", ylabel="Accepted by the critic (%)")
        _count_from_zero(axes)

    subject = results.model_on_dataset(cells[0].model, cells[0].dataset)
    title = f"The critic against quantity: {subject}{' (dev)' if results.context.on_dev else ''}"
    caption = "A line is one system at every score threshold. A point is a system with a filter."
    rows = [[Plot("", draw)]] if results.records else []
    return Chart(title, rows, [caption, *setup_notes(results)])


def reliability_chart(cells: Sequence[Cell], results: Results, notes: Sequence[str]) -> Chart:
    def draw(axes: Axes) -> None:
        axes.plot([0, 100], [0, 100], color="0.75", linewidth=1)
        for cell, dashes in zip(filter(results.has, cells), cycle(_DASHES)):
            table = results.scores(cell)
            bins = reliability(table["confidence"].to_pylist(), table["label"].to_pylist())
            confidences, true_shares, sizes = np.array(bins).T
            x, y = 100 * confidences, 100 * true_shares
            label = results.label("variant", cell.variant)
            [line] = axes.plot(x, y, linestyle=dashes, linewidth=1, label=label)
            axes.scatter(
                x, y, 250 * sizes / len(table), color=line.get_color(), clip_on=False, zorder=3
            )
        axes.set(xlabel="Confidence (%)", ylabel="Labelled true (%)", xlim=(0, 100), ylim=(0, 100))

    dataset = results.label("dataset", cells[0].dataset)
    title = f"Reliability on {dataset}{' (dev)' if results.context.on_dev else ''}"
    caption = (
        "A point is one of ten bins of confidence, and its area is the bin's share of the rows. "
        "On the grey diagonal, a confidence is the chance of being true."
    )
    return Chart(title, [[Plot("", draw)]] if results.records else [], [caption, *notes])


def learning_curves(title: str, curves: Mapping[tuple[str, int], Record]) -> list[Plot]:
    """Plot the dev loss of each system and seed. No two curves of a plot have the same colour.

    Where there are more curves than colours, each system keeps only its first seed.
    """
    if len(curves) > len(COLOURS):
        first = dict(sorted(curves, reverse=True))
        curves = {key: record for key, record in curves.items() if first[key[0]] == key[1]}
    seeds = {seed for _, seed in curves}
    title += f", seed {min(seeds)}" if len(seeds) == 1 else ""
    named = [
        (f"{system}, seed {seed}" if len(seeds) > 1 else system, record)
        for (system, seed), record in curves.items()
    ]
    return [
        Plot(title, partial(_dev_losses, named[start : start + len(COLOURS)]))
        for start in range(0, len(named), len(COLOURS))
    ]


def _dev_losses(curves: Sequence[tuple[str, Record]], axes: Axes) -> None:
    for label, record in curves:
        steps, losses = zip(*record.training["dev_losses"], strict=True)
        axes.plot(steps, losses, marker="o", markersize=3, label=label)
    axes.set(xlabel="Step", ylabel="Dev loss per token")
    _count_from_zero(axes)


def _count_from_zero(axes: Axes) -> None:
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
