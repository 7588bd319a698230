"""Draw the published tables and figures anew from the published records."""

import logging
from pathlib import Path

from ckbc.files import atomic
from ckbc.report.page import write_report
from ckbc.report.publishing import Published

log = logging.getLogger(__name__)


def main(folder: Path, redrawn: Path, raw_dir: str) -> None:
    published = Published(folder)
    with atomic(redrawn) as partial:
        outputs, references = published.redraw(partial), published.references(raw_dir)
        write_report(published.plan, outputs, partial / "report.html", references)
    log.info(f"The tables, the figures and the report are in {redrawn}.")
