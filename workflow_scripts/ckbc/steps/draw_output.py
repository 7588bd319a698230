"""Draw any table or figure from runs' records, and from people's ratings where it shows those."""

import logging
from pathlib import Path
from typing import Any

from ckbc.experiments.paths import Paths
from ckbc.experiments.plan import Plan
from ckbc.report.outputs import draw
from ckbc.report.results import Results
from ckbc.review.stores.ratings import ratings_in

log = logging.getLogger(__name__)


def main(config: dict[str, Any], target: str, records: list[str]) -> None:
    plan = Plan(config)
    if not plan.runs(target):
        log.warning(f"`only` leaves out every run of {target}. It shows any that are finished.")
    ratings = ratings_in(Path(Paths(plan).rating_store.format(target=target)))
    draw(plan, Results.of(plan, target, records), ratings=ratings)
