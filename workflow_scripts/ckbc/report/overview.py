"""The report's first screen: how near our numbers are to the papers', and what was not rerun."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from ckbc.config.overlays import default_config
from ckbc.config.schema import Table
from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell
from ckbc.experiments.plan import Plan
from ckbc.progress import counted
from ckbc.report.departures import PAPERS_DATASETS
from ckbc.report.document import Source
from ckbc.report.outputs import Drawn
from ckbc.report.results import INCOMPARABLE_MODELS, cell_of, paper_numbers
from ckbc.report.tables import columns_of
from ckbc.report.words import join_words, shots_label

_HEADLINE_METRICS = ("perplexity", "bleu2")


class Pair(NamedTuple):
    """One of our numbers and the paper's."""

    where: str
    label: str
    ours: float
    paper: float
    source: Source


def pairs_with_paper(plan: Plan, outputs: Mapping[str, Drawn]) -> dict[str, list[Pair]]:
    """Return the tables' cells that the ECBRF paper has too, by metric."""
    pairs: dict[str, dict[Cell, Pair]] = defaultdict(dict)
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
                label = results.label("variant", cell.variant)
                source = Source([cell], metric, seeds)
                pairs[metric].setdefault(cell, Pair(where, label, ours, paper, source))
    return {metric: list(by_cell.values()) for metric, by_cell in pairs.items()}


def distance_to_paper(pairs: Mapping[str, Sequence[Pair]]) -> str:
    """Say in a sentence how far our numbers lie from the paper's."""
    parts = []
    if shares := [100 * (pair.ours / pair.paper - 1) for pair in pairs.get("perplexity", ())]:
        parts.append(f"our perplexity is {_span(shares, '.0f', '%')}")
    if gaps := [pair.ours - pair.paper for pair in pairs.get("bleu2", ())]:
        parts.append(f"our BLEU-2 is {_span(gaps, '.1f', ' points')}")
    cells = counted(max(len(shares), len(gaps)), "cell")
    return f"Against {cells} of the paper's tables, {', and '.join(parts)}." if parts else ""


def _span(gaps: Sequence[float], form: str, unit: str) -> str:
    """Describe the range of the gaps, as in "2 to 7% higher" or "from 2% lower to 7% higher"."""
    low, high = min(gaps), max(gaps)
    if low < 0 <= high:
        return f"from {-low:{form}}{unit} lower to {high:{form}}{unit} higher"
    ends = dict.fromkeys(format(gap, form) for gap in sorted((abs(low), abs(high))))
    return f"{' to '.join(ends)}{unit} {'lower' if low < 0 else 'higher'}"


def is_rerun(records: Sequence[Record]) -> bool:
    """Return whether any run is on a dataset of the papers."""
    return any(record.dataset in PAPERS_DATASETS for record in records)


def not_rerun(records: Sequence[Record], rated: bool) -> Iterator[str]:
    """Yield the parts of the papers that no record covers. `rated`: people have rated the runs."""
    records = [record for record in records if record.dataset in PAPERS_DATASETS]
    defaults = default_config()
    papers = {key[1:5] for key in paper_numbers("ecbrf") if key[0] == "table2"}
    if missing := papers - {tuple(map(str, cell_of(record))) for record in records}:
        run = {shots for *_, shots in papers - missing}
        sizes = [
            "on the full data" if shots == "full" else f"at {shots_label(shots)}"
            for shots in defaults["tables"]["table2"]["shots"]
            if run and str(shots) not in run
        ]
        among = f", among them all {join_words(sizes)}" if sizes else ""
        yield f"{len(missing)} of the {len(papers)} cells of ECBRF's Table 2{among}"
    if not any((record.settings.get("retriever") or {}).get("kind") == "dpr" for record in records):
        yield "ECBRF's retriever, DPR"
    if not rated:
        yield "ECBRF's human evaluation"
    harvests = [record for record in records if "tuning" in record.settings]
    if not harvests:
        yield "all of the second paper"
        return
    if all(record.model != defaults["harvest"]["model"] for record in harvests):
        yield "the second paper's model, GPT-2 XL"
    if not any(record.judge for record in harvests):
        yield "the second paper's rating by a language model"
