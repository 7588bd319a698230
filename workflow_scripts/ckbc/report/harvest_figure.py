"""A harvest's accuracy against its quantity, as the filter's beta moves."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
import pyarrow.parquet as pq
from matplotlib.figure import Figure as Canvas

from ckbc.experiments.cells import Cell
from ckbc.experiments.paths import SCORES_FILE
from ckbc.report.notes import setup_notes
from ckbc.report.results import Results
from ckbc.report.style import STYLE, save

_POINTS = 50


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
        if kept.all():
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
