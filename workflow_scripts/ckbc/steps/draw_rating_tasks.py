"""Draw blinded rating tasks from pairs of runs."""

from pathlib import Path
from typing import Any

from ckbc.experiments.plan import Plan
from ckbc.files import write_json
from ckbc.report.ratings import rating_tasks
from ckbc.report.results import Results


def main(config: dict[str, Any], target: str, records: list[str], tasks: Path) -> None:
    plan = Plan(config)
    drawn = rating_tasks(plan.config.ratings[target], Results.of(plan, target, records))
    write_json(tasks, drawn.model_dump())
