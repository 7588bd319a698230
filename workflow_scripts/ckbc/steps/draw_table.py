"""Draw a table of metrics from runs' records."""

from pathlib import Path

from ckbc.experiments.cells import Context
from ckbc.experiments.schema import Table
from ckbc.report.results import Results
from ckbc.report.tables import metric_table
from ckbc.steps.runner import run


def main(
    records: list[Path], md: Path, tex: Path, csv: Path, definition: Table, context: Context
) -> None:
    metric_table(definition, Results(context, records)).write(md, tex, csv)


if __name__ == "__main__":
    run(main)
