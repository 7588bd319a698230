"""Draw the published tables and figures anew from the published records."""

import logging
from pathlib import Path

from ckbc.files import atomic
from ckbc.report.page import write_report
from ckbc.report.publishing import Published

log = logging.getLogger(__name__)


def main(folder: Path, redrawn: Path) -> None:
    published = Published(folder)
    with atomic(redrawn) as partial:
        write_report(published.plan, published.redraw(partial), partial / "report.html")
    log.info(f"The tables, the figures and the report are in {redrawn}.")
