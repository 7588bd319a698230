"""Draw blinded rating tasks from pairs of runs."""

from pathlib import Path

from ckbc.experiments.cells import Context
from ckbc.experiments.schema import Rated
from ckbc.files import write_json
from ckbc.report.comparisons import rating_tasks
from ckbc.report.results import Results
from ckbc.steps.runner import run


def main(records: list[Path], tasks: Path, definition: Rated, context: Context) -> None:
    write_json(tasks, rating_tasks(definition, Results(context, records)).model_dump())


if __name__ == "__main__":
    run(main)
