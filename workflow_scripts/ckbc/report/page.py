"""One self-contained HTML page: claims, tables, figures, curves, examples and records."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ckbc.errors import CkbcError
from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell
from ckbc.experiments.plan import Plan
from ckbc.files import write_text
from ckbc.report.examples import searchable_examples
from ckbc.report.figures import draw_curves
from ckbc.report.outputs import Drawn
from ckbc.report.results import cell_of, shots_label

_TEMPLATES = Environment(
    loader=PackageLoader("ckbc.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


def write_report(plan: Plan, outputs: Mapping[str, Drawn], path: Path) -> None:
    records: dict[Cell, dict[int, Record]] = defaultdict(dict)
    for drawn in outputs.values():
        for record in drawn.results.records:
            records[cell_of(record)][record.seed] = record
    if not records:
        raise CkbcError(
            f"{plan.config.results_dir} has no finished run with these settings. Give `report` "
            "the same --configfile and --config as the run."
        )
    sections = [
        {
            "name": name,
            "title": plan.outputs[name].title,
            "table": table,
            "picture": picture and _embedded(picture),
            "missing": missing,
            "cells": list(filter(results.has, records)),
        }
        for name, (results, table, picture, missing) in outputs.items()
    ]
    sections.sort(key=lambda section: section["name"] not in plan.config.claims)
    with TemporaryDirectory() as scratch:
        every = [record for seeds in records.values() for record in seeds.values()]
        curves = list(_curves(every, Path(scratch)))
    examples = []
    if name := next((name for name in outputs if name in plan.config.examples), None):
        examples = list(searchable_examples(plan.config.examples[name], outputs[name].results))
    page = _TEMPLATES.get_template("report.html").render(
        sections=sections, curves=curves, examples=examples, records=records
    )
    write_text(path, page)


def _curves(records: Sequence[Record], scratch: Path) -> Iterator[dict[str, Any]]:
    groups = defaultdict(list)
    for record in records:
        if record.training.get("steps"):
            size = "harvest" if record.filter else shots_label(record.shots)
            groups[f"{record.dataset}, {record.model}, {size}"].append(record)
    for title, own in groups.items():
        # Runs that share a model share a curve, which stands under the first one's name.
        distinct = {str(record.training["dev_losses"]): record for record in reversed(own)}
        draw_curves(title, list(reversed(distinct.values())), scratch / "curves.png")
        yield {"title": title, "picture": _embedded(scratch / "curves.png")}


def _embedded(png: Path) -> str:
    return f"data:image/png;base64,{base64.b64encode(png.read_bytes()).decode()}"
