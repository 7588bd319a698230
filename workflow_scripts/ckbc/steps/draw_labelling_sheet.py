"""Draw triples from some of a harvest's rows, onto one blind sheet to be labelled."""

import logging
from pathlib import Path

from ckbc.config.schema import Labelling
from ckbc.errors import CkbcError
from ckbc.evaluation.labelling import blank_sheet, draw, write_sheet
from ckbc.files import read_json
from ckbc.kb.triples import read_parquet_triples
from ckbc.kb.wording import Wording
from ckbc.progress import counted

log = logging.getLogger(__name__)


def main(
    harvests: list[Path],
    dataset: Path,
    sheet: Path,
    settings: Labelling,
    templates: dict[str, str],
    phrases: dict[str, str],
    labels: Path,
) -> None:
    if not harvests:
        raise CkbcError(
            "None of `harvest.labelling.rows` is among the `harvest.rows` that `only` leaves. Name "
            "a row that the table has."
        )
    wording = Wording.resolve(read_json(dataset)["relations"], phrases, templates)
    draws = [draw(read_parquet_triples(path), settings.triples, settings.seed) for path in harvests]
    blank = blank_sheet(draws, wording, settings.criterion, settings.seed)
    write_sheet(blank, sheet)
    log.info(
        f"{sheet} has {counted(len(blank.triples), 'triple')} of {counted(len(draws), 'row')}. "
        f"Copy it to {labels}, fill in that copy, and draw the target `harvest` again."
    )
