"""Draw a table from the ratings that people have given so far."""

from pathlib import Path
from typing import Any

from ckbc.evaluation.rating_tasks import read_tasks
from ckbc.experiments.plan import Plan
from ckbc.experiments.schema import Rated
from ckbc.report.ratings import rating_table
from ckbc.report.results import Results
from ckbc.review.ratings import RatingStore


def main(
    config: dict[str, Any],
    target: str,
    definition: Rated,
    records: list[str],
    tasks: Path,
    store: Path | None,
    md: Path,
    tex: Path,
    csv: Path,
) -> None:
    results = Results.of(Plan(config), target, records)
    ratings = RatingStore(store).ratings() if store else {}
    rating_table(definition, results, read_tasks(tasks), ratings, tasks).write(md, tex, csv)
