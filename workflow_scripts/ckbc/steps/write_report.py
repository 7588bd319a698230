"""Write the HTML report of the runs that a results folder has."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ckbc.evaluation.rating_tasks import read_tasks
from ckbc.experiments.paths import Paths
from ckbc.experiments.plan import Plan
from ckbc.experiments.schema import Rated
from ckbc.report.missing import missing_from_own
from ckbc.report.outputs import draw, finished_results
from ckbc.report.page import write_report
from ckbc.report.ratings import rating_table
from ckbc.review.ratings import RatingStore

log = logging.getLogger(__name__)


def main(page: Path, config: dict[str, Any]) -> None:
    plan, outputs = Plan(config), {}
    paths = Paths(plan)
    with TemporaryDirectory() as scratch:
        for name in plan.config.outputs:
            finished = finished_results(plan, name)
            outputs[name] = draw(plan, finished, Path(scratch), missing_from_own(plan, finished))
            tasks, store = (
                Path(file.format(target=name)) for file in (paths.rating_tasks, paths.rating_store)
            )
            if isinstance(rated := plan.outputs[name], Rated) and tasks.exists():
                given = RatingStore(store).ratings() if store.exists() else {}
                table = rating_table(rated, finished, read_tasks(tasks), given, tasks)
                outputs[name] = outputs[name]._replace(table=table)
        write_report(plan, outputs, page)
    log.info(f"The report is {page}.")
