"""One self-contained HTML page: what holds, then tables, figures, examples and records."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from ckbc.config.schema import Claims, Completion, Examples, Harvest, Table, Verification
from ckbc.errors import CkbcError
from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell
from ckbc.experiments.plan import Plan
from ckbc.files import write_text
from ckbc.kb.wording import phrase
from ckbc.report.completion_table import COLUMNS as COMPLETION_COLUMNS
from ckbc.report.document import Source
from ckbc.report.examples import References, Searchable, searchable_examples
from ckbc.report.figures import Plot, learning_curves
from ckbc.report.harvest_table import COLUMNS as HARVEST_COLUMNS
from ckbc.report.outputs import Drawn
from ckbc.report.results import INCOMPARABLE_MODELS, METRIC_LABELS, cell_of, number
from ckbc.report.tables import columns_of
from ckbc.report.verification_table import COLUMNS as VERIFICATION_COLUMNS
from ckbc.report.words import seeds_label, shots_label

_TEMPLATES = Environment(
    loader=PackageLoader("ckbc.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(number=number, seeds_label=seeds_label, phrase=phrase)
_TEMPLATES.filters["mean"] = fmean
_TEMPLATES.filters["embedded"] = lambda plot: (
    f"data:image/png;base64,{base64.b64encode(plot.png()).decode()}"
)
_HEADLINE_METRICS = ("perplexity", "bleu2")


@dataclass
class Recorded:
    """One cell's records, by seed."""

    where: str
    system: str
    metric_labels: Mapping[str, str]
    seeds: dict[int, Record] = field(default_factory=dict)


class Pair(NamedTuple):
    """One of our numbers and the paper's."""

    label: str
    ours: float
    paper: float
    source: Source


class Setup(NamedTuple):
    """The outputs of one config. Runs of different set-ups are never compared."""

    plan: Plan
    outputs: Mapping[str, Drawn]
    references: References | None = None
    """True objects, to fill in the references that published runs leave out."""
    name: str = ""
    """It starts the addresses of the set-up's parts, and tells them from another's."""


class Links:
    """Gives each source an address, and remembers the first number that leads to it."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.sources: dict[str, Source] = {}
        self.first_from: dict[str, str] = {}
        self._count = 0

    def add(self, source: Source) -> dict[str, str]:
        """Register a source, and return the attributes of a link to it."""
        address = self.prefix + "+".join(map(str, source.cells))
        if source.metric:
            address += f"/{source.metric}/seeds-{'-'.join(map(str, source.seeds))}"
            self.sources[address] = source
        self._count += 1
        self.first_from.setdefault(address, anchor := f"{self.prefix}number-{self._count}")
        return {"id": anchor, "href": f"#{address}", "title": str(source.cells[0])}


def write_report(setups: Sequence[Setup], path: Path) -> None:
    """Write one page with each set-up in turn."""
    parts, searchable = [], True
    for setup in setups:
        contents = _contents(setup)
        if not searchable:  # The page has one search form.
            contents["examples"] = []
        searchable = searchable and not contents["examples"]
        parts.append(_TEMPLATES.get_template("setup.html").render(contents))
    page = _TEMPLATES.get_template("report.html").render(setups=setups, parts=parts)
    write_text(path, page)


def _contents(setup: Setup) -> dict[str, Any]:
    plan, outputs, references, setup_name = setup
    if not (records := _records(plan, outputs)):
        raise CkbcError(
            f"{plan.config.results_dir} has no finished run with these settings. Give `report` "
            "the same --configfile and --config as the run."
        )
    findings, examples = [], list[Searchable]()
    for name, drawn in outputs.items():
        output = plan.outputs[name]
        if isinstance(output, Claims) and drawn.table:
            findings += [(name, summary) for summary in drawn.table.findings]
        elif isinstance(output, Examples) and not examples:
            examples = list(searchable_examples(output, drawn.results, references or {}))
    claims_first = sorted(outputs, key=lambda name: name not in plan.config.claims)
    return {
        "plan": plan,
        "outputs": {name: outputs[name] for name in claims_first},
        "findings": findings,
        "pairs": _beside_the_paper(plan, outputs),
        "curves": list(_curves(records)),
        "examples": examples,
        "records": records,
        "links": Links(f"{setup_name}/" if setup_name else ""),
    }


def _records(plan: Plan, outputs: Mapping[str, Drawn]) -> dict[Cell, Recorded]:
    records: dict[Cell, Recorded] = {}
    harvest_labels = {metric: label for metric, (label, _) in HARVEST_COLUMNS.items()}
    labels: dict[type, dict[str, str]] = {
        Harvest: harvest_labels,
        Verification: VERIFICATION_COLUMNS,
        Completion: COMPLETION_COLUMNS,
    }
    for name, (results, *_) in outputs.items():
        kind = type(plan.outputs[name])
        for record in results.records:
            size = name if kind in labels else shots_label(record.shots)
            recorded = Recorded(
                f"{results.model_on_dataset(record.model, record.dataset)}, {size}",
                results.label("variant", record.variant),
                labels.get(kind, METRIC_LABELS),
            )
            records.setdefault(cell_of(record), recorded).seeds[record.seed] = record
    return records


def _beside_the_paper(plan: Plan, outputs: Mapping[str, Drawn]) -> dict[str, dict[str, Any]]:
    """Return the tables' cells that the paper has too, by metric and then by dataset and size."""
    groups: dict[str, dict[str, dict[Cell, Pair]]] = defaultdict(lambda: defaultdict(dict))
    for name, (results, *_) in outputs.items():
        table = plan.outputs[name]
        for compared in columns_of(table) if isinstance(table, Table) else ():
            seeds = results.shared_seeds(compared)
            for metric, cell in product(_HEADLINE_METRICS, compared):
                estimate = results.estimate(cell, metric, compared)
                ours, paper = estimate.value, estimate.paper
                if ours is None or paper is None or cell.model in INCOMPARABLE_MODELS:
                    continue
                where = results.model_on_dataset(cell.model, cell.dataset)
                where += f", {shots_label(cell.shots)}"
                label, source = (
                    results.label("variant", cell.variant),
                    Source([cell], metric, seeds),
                )
                groups[metric][where].setdefault(cell, Pair(label, ours, paper, source))
    return {
        metric: {
            "groups": by_place,
            "most": max(
                max(pair.ours, pair.paper) for group in by_place.values() for pair in group.values()
            ),
        }
        for metric, by_place in groups.items()
    }


def _curves(records: Mapping[Cell, Recorded]) -> Iterator[Plot]:
    groups: dict[str, dict[str, Record]] = defaultdict(dict)
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for cell, recorded in records.items():
        labels[recorded.where][cell.variant] = recorded.system
        for record in recorded.seeds.values():
            if record.training.get("steps"):
                # Runs that share a model share a curve, which stands under the first one's name.
                groups[recorded.where].setdefault(str(record.training["dev_losses"]), record)
    for where, by_losses in groups.items():
        yield Plot(where, partial(learning_curves, list(by_losses.values()), labels[where]))
