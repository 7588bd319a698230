"""Draw a table, a figure, or the harvest's pair of them, from runs' records."""

from typing import Any

from ckbc.experiments.plan import Plan
from ckbc.report.outputs import draw
from ckbc.report.results import Results


def main(config: dict[str, Any], target: str, records: list[str]) -> None:
    plan = Plan(config)
    draw(plan, Results.of(plan, target, records))
