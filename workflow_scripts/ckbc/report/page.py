"""One self-contained HTML page: what holds, then tables, figures, examples and records."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from ckbc.config.schema import Claims, Completion, Examples, Harvest, Rated, Verification
from ckbc.errors import CkbcError
from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell
from ckbc.experiments.plan import Plan
from ckbc.files import write_text
from ckbc.kb.wording import phrase
from ckbc.report.completion_table import COLUMNS as COMPLETION_COLUMNS
from ckbc.report.departures import departures
from ckbc.report.document import Source
from ckbc.report.examples import References, Searchable, searchable_examples
from ckbc.report.figures import Plot, learning_curves
from ckbc.report.harvest_table import COLUMNS as HARVEST_COLUMNS
from ckbc.report.outputs import Drawn
from ckbc.report.overview import distance_to_paper, is_rerun, not_rerun, pairs_with_paper
from ckbc.report.results import cell_of, number
from ckbc.report.verdicts import VERBS, Summary, explained
from ckbc.report.verification_table import COLUMNS as VERIFICATION_COLUMNS
from ckbc.report.words import seeds_label, shots_label

_TEMPLATES = Environment(
    loader=PackageLoader("ckbc.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(number=number, seeds_label=seeds_label, phrase=phrase, VERBS=VERBS)
_TEMPLATES.filters["mean"] = fmean
_TEMPLATES.filters["embedded"] = lambda plot: (
    f"data:image/png;base64,{base64.b64encode(plot.png()).decode()}"
)
_NO_RERUN = "This is not a rerun of the papers: none of its runs uses their datasets."


@dataclass
class CellRecords:
    """One cell's records, by seed."""

    where: str
    system: str
    metric_labels: Mapping[str, str]
    seeds: dict[int, Record] = field(default_factory=dict)


class LinkedFinding(NamedTuple):
    """A finding, and the address of its evidence on the page."""

    summary: Summary
    address: str


class Setup(NamedTuple):
    """The outputs of one config. Runs of different set-ups are never compared."""

    plan: Plan
    outputs: Mapping[str, Drawn]
    references: References | None = None
    """True objects, to fill in the references that published runs leave out."""
    name: str = ""
    """The prefix of the set-up's anchors on the page."""


class Links:
    """Gives each source an address, and remembers the first number that leads to it."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.sources: dict[str, Source] = {}
        self.first_from: dict[str, str] = {}
        self._count = 0

    def add(self, source: Source) -> dict[str, str]:
        """Register a source, and return the attributes of a link to it."""
        address = f"{self.prefix}{'+'.join(map(str, source.cells))}/{source.metric}"
        if source.seeds:
            address += f"/seeds-{'-'.join(map(str, source.seeds))}"
        self.sources[address] = source
        self._count += 1
        self.first_from.setdefault(address, anchor := f"{self.prefix}number-{self._count}")
        return {"id": anchor, "href": f"#{address}", "title": str(source.cells[0])}


def write_report(setups: Sequence[Setup], path: Path) -> None:
    """Write one page: what holds in short, the contents, and then each set-up in turn."""
    parts: list[dict[str, Any]] = []
    for setup in setups:
        # The page has one search form.
        part = _contents(setup, searchable=not any(part["examples"] for part in parts))
        parts.append(part | {"html": _TEMPLATES.get_template("setup.html").render(part)})
    drawn = [
        (setup.plan.outputs[name], one) for setup in setups for name, one in setup.outputs.items()
    ]
    records = [record for _, one in drawn for record in one.results.records]
    rated = any(
        isinstance(output, Rated) and one.table and one.table.blocks for output, one in drawn
    )
    rerun = is_rerun(records)
    # With one set-up, its `departures` apply to the whole page.
    warnings = setups[0].plan.config.departures if len(setups) == 1 else []
    verdicts = {
        one.summary.verdict for part in parts for one in (*part["claims"], *part["harvest"])
    }
    page = _TEMPLATES.get_template("report.html").render(
        setups=parts,
        rerun=rerun,
        warnings=warnings if warnings or rerun else [_NO_RERUN],
        not_rerun=list(not_rerun(records, rated)) if rerun else [],
        meanings=explained(verdicts),
    )
    write_text(path, page)


def _contents(setup: Setup, searchable: bool) -> dict[str, Any]:
    plan, outputs, references, setup_name = setup
    if not (records := _records(plan, outputs)):
        raise CkbcError(
            f"{plan.config.results_dir} has no finished run with these settings. Give `report` "
            "the same --configfile and --config as the run."
        )
    links = Links(f"{setup_name}/" if setup_name else "")
    findings: dict[type, list[LinkedFinding]] = defaultdict(list)
    examples, settings = list[Searchable](), list[str]()
    for name, (results, table, *_) in outputs.items():
        output, address = plan.outputs[name], f"{links.prefix}output-{name}"
        findings[type(output)] += [
            LinkedFinding(one, f"{address}/{one.block}" if one.block else address)
            for one in (table.findings if table else ())
        ]
        if isinstance(output, Claims):
            settings += departures(results.records, results.context.labels)
        elif isinstance(output, Examples) and searchable and not examples:
            examples = list(searchable_examples(output, results, references or {}))
    # The claims come first, and what is in neither paper last.
    rank = {Claims: -1, Verification: 1, Completion: 1}
    in_order = sorted(outputs, key=lambda name: rank.get(type(plan.outputs[name]), 0))
    pairs = pairs_with_paper(plan, outputs)
    return {
        "plan": plan,
        "title": plan.config.setup or setup_name or "The others",
        "outputs": {name: outputs[name] for name in in_order},
        "claims": findings[Claims],
        "harvest": findings[Harvest],
        "settings": list(dict.fromkeys(settings)),
        "pairs": pairs,
        "distance_to_paper": distance_to_paper(pairs),
        "curves": list(_curves(records)),
        "examples": examples,
        "records": records,
        "links": links,
        "sections": {},  # The template lists them as it writes them, for the contents.
    }


def _records(plan: Plan, outputs: Mapping[str, Drawn]) -> dict[Cell, CellRecords]:
    records: dict[Cell, CellRecords] = {}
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
            recorded = CellRecords(
                f"{results.model_on_dataset(record.model, record.dataset)}, {size}",
                results.label("variant", record.variant),
                labels.get(kind) or {key: results.metric_label(key) for key in record.metrics},
            )
            records.setdefault(cell_of(record), recorded).seeds[record.seed] = record
    return records


def _curves(records: Mapping[Cell, CellRecords]) -> Iterator[Plot]:
    groups: dict[str, dict[str, tuple[tuple[str, int], Record]]] = defaultdict(dict)
    for recorded in records.values():
        for seed, record in recorded.seeds.items():
            if len(losses := record.training.get("dev_losses", ())) > 1:
                # Runs that share a model share a curve, which gets the first one's name.
                groups[recorded.where].setdefault(str(losses), ((recorded.system, seed), record))
    for where, by_losses in groups.items():
        yield from learning_curves(where, dict(by_losses.values()))
