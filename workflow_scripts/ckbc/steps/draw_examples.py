"""Draw a table of example generations from runs' records."""

from pathlib import Path

from ckbc.experiments.cells import Context
from ckbc.experiments.schema import Examples
from ckbc.report.examples import example_table
from ckbc.report.results import Results
from ckbc.steps.runner import run


def main(
    records: list[Path], md: Path, tex: Path, csv: Path, definition: Examples, context: Context
) -> None:
    example_table(definition, Results(context, records)).write(md, tex, csv)


if __name__ == "__main__":
    run(main)
