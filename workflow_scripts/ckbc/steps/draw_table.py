"""Draw a table of metrics, examples or claims from runs' records."""

from pathlib import Path

from ckbc.experiments.cells import Context
from ckbc.report.any_table import AnyTable, table_of
from ckbc.report.results import Results
from ckbc.steps.runner import run


def main(
    records: list[Path], md: Path, tex: Path, csv: Path, definition: AnyTable, context: Context
) -> None:
    table_of(definition, Results(context, records)).write(md, tex, csv)


if __name__ == "__main__":
    run(main)
