"""Draw the published tables and figures anew from the published records."""

import logging
from pathlib import Path

from ckbc.files import atomic
from ckbc.report.page import Setup, write_report
from ckbc.report.publishing import Published

log = logging.getLogger(__name__)


def main(folder: Path, redrawn: Path, raw_dir: str) -> None:
    setups = []
    with atomic(redrawn) as partial:
        for published in Published(folder).setups():
            name = published.folder.relative_to(folder)
            outputs, references = published.redraw(partial / name), published.references(raw_dir)
            setups.append(Setup(published.plan, outputs, references, name.name))
        write_report(setups, partial / "report.html")
    log.info(f"The tables, the figures and the report are in {redrawn}.")
