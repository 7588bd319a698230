"""Draw the published tables and figures anew from the published records."""

from pathlib import Path

from ckbc.files import atomic
from ckbc.report.page import write_report
from ckbc.report.published import Published
from ckbc.steps.runner import log, run


def main(folder: Path, redrawn: Path) -> None:
    published = Published(folder)
    with atomic(redrawn) as partial:
        write_report(published.plan, published.redraw(partial), partial / "report.html")
    log.info(f"The tables, the figures and the report are in {redrawn}.")


if __name__ == "__main__":
    run(main)
