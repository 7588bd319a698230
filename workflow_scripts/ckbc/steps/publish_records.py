"""Add the finished runs to the published results, and redraw those."""

from pathlib import Path
from typing import Any

from ckbc.report.publishing import publish


def main(config: dict[str, Any], results: Path, folder: Path) -> None:
    publish(config, results, folder)
