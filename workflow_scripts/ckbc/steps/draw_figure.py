"""Draw a figure from runs' records."""

from pathlib import Path

from ckbc.experiments.cells import Context
from ckbc.experiments.schema import Figure
from ckbc.report.figures import draw_figure
from ckbc.report.results import Results
from ckbc.steps.runner import run


def main(
    records: list[Path], pdf: Path, png: Path, csv: Path, definition: Figure, context: Context
) -> None:
    draw_figure(definition, Results(context, records), pdf, png, csv)


if __name__ == "__main__":
    run(main)
