"""Draw a table from the ratings that people have given so far."""

from pathlib import Path

from ckbc.evaluation.rating_tasks import read_tasks
from ckbc.experiments.cells import Context
from ckbc.experiments.schema import Rated
from ckbc.report.ratings import rating_table
from ckbc.report.results import Results
from ckbc.review.ratings import RatingStore
from ckbc.steps.runner import run


def main(
    records: list[Path],
    tasks: Path,
    store: Path | None,
    md: Path,
    tex: Path,
    csv: Path,
    definition: Rated,
    context: Context,
) -> None:
    ratings = RatingStore(store).ratings() if store else {}
    table = rating_table(definition, Results(context, records), read_tasks(tasks), ratings, tasks)
    table.write(md, tex, csv)


if __name__ == "__main__":
    run(main)
