"""Write the HTML report of the runs that a results folder has."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ckbc.experiments.paths import Paths
from ckbc.experiments.plan import Plan
from ckbc.report.outputs import draw, finished_results, missing_from_own
from ckbc.report.page import Setup, write_report
from ckbc.review.stores.ratings import ratings_in

log = logging.getLogger(__name__)


def main(page: Path, config: dict[str, Any]) -> None:
    plan, outputs = Plan(config), {}
    with TemporaryDirectory() as scratch:
        for name in plan.config.outputs:
            finished = finished_results(plan, name)
            ratings = ratings_in(Path(Paths(plan).rating_store.format(target=name)))
            missing = missing_from_own(plan, finished)
            outputs[name] = draw(plan, finished, Path(scratch), missing, ratings)
        write_report([Setup(plan, outputs)], page)
    log.info(f"The report is {page}.")
