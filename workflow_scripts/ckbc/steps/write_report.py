"""Write the HTML report of the runs that a results folder has."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ckbc.evaluation.rating_tasks import read_tasks
from ckbc.experiments.plan import Plan
from ckbc.report.missing import missing_from_own
from ckbc.report.outputs import draw, finished_results, record_paths
from ckbc.report.page import write_report
from ckbc.report.ratings import rating_table
from ckbc.review.ratings import RatingStore
from ckbc.steps.runner import log, run


def main(
    page: Path, config: dict[str, Any], results: Path, ratings: dict[str, tuple[Path, Path]]
) -> None:
    plan, outputs = Plan(config), {}
    with TemporaryDirectory() as scratch:
        for name in plan.config.outputs:
            finished = finished_results(plan, name, record_paths(plan, results, name))
            outputs[name] = draw(plan, finished, Path(scratch), missing_from_own(plan, finished))
        for name, (tasks, store) in ratings.items():
            if name in outputs and tasks.exists():
                given = RatingStore(store).ratings() if store.exists() else {}
                rated = plan.config.ratings[name]
                table = rating_table(rated, outputs[name].results, read_tasks(tasks), given, tasks)
                outputs[name] = outputs[name]._replace(table=table)
        write_report(plan, outputs, page)
    log.info(f"The report is {page}.")


if __name__ == "__main__":
    run(main)
