"""The second paper's findings: two figures that a harvest should reach, and four comparisons."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ckbc.evaluation.intervals import Term
from ckbc.experiments.cells import Cell
from ckbc.report.differences import Difference, difference_of
from ckbc.report.document import NOT_RUN, Block, Source
from ckbc.report.results import Results, interval_columns, paper_numbers
from ckbc.report.verdicts import NOT_MEASURED, Summary, verdict

METHOD = "prefix_pdbs_filtered"
"""The row that is the paper's whole method."""


class _Comparison(NamedTuple):
    text: str
    better: str
    than: str
    metric: str = "accuracy"


_FIGURES = {"true": ("true_labelled", "accuracy"), "novel": ("novel_triples", "novel_triples")}
"""Our metric and the paper's."""
_COMPARISONS = {
    "beats_pretrained": _Comparison("It beats the pretrained model", METHOD, "pretrained"),
    "beats_fine_tuning": _Comparison("It beats fine-tuning", METHOD, "fine_tuned"),
    "filter_helps": _Comparison("The filter helps", METHOD, "prefix_pdbs"),
    "more_than_beams": _Comparison(
        "p-DBS finds more than beam search", "prefix_pdbs", "prefix_beam", "quantity"
    ),
}
_MEASURES = {"accuracy": "Critic accepts (%)", "quantity": "Triples a query"}


def figures_reached(cells: Sequence[Cell], results: Results) -> Iterator[Summary]:
    """Compare the method's shares of true and of novel triples with the paper's."""
    for cell, (name, (metric, papers_metric)) in product(cells, _FIGURES.items()):
        paper = paper_numbers("harvest").get((cell.dataset, cell.variant, papers_metric))
        if cell.variant != METHOD or paper is None:
            continue
        text = f"{paper:g}% of its triples are {name}"
        ours = interval_columns(results, cell, metric, cells)
        if (value := ours["value"]) is None:
            word = NOT_MEASURED if results.has(cell) else NOT_RUN
            yield Summary(name, text, "", word, f"How many of ours are {name} is not measured.")
            continue
        low, high = (value if ours[end] is None else ours[end] for end in ("low", "high"))
        word = "reached" if low >= paper else "not reached" if high < paper else "undecided"
        detail = ", whether true or not"
        if name == "true" and results.sheet:
            labels = "model-labelled" if results.sheet.model_labelled else "labelled blind"
            detail = f" ({labels}; 95% interval {low:.1f} to {high:.1f})"
        model = results.label("model", cell.model)
        yield Summary(name, text, "", word, f"With {model}, {value:.1f}% are {name}{detail}.")


def comparisons(cells: Sequence[Cell], results: Results) -> tuple[list[Summary], Block]:
    """Return the findings whose two rows the table has, and a block of their differences."""
    header = ["Finding", "Verdict", "The method", "The other", "Difference", "95% interval"]
    findings, block = [], Block("The paper's comparisons", header, [], name="comparisons")
    by_variant = {cell.variant: cell for cell in cells}
    for name, (text, *variants, metric) in _COMPARISONS.items():
        pair = [by_variant[variant] for variant in variants if variant in by_variant]
        if len(pair) < 2:
            continue
        sides = " against ".join(f"“{results.label('variant', one)}”" for one in variants)
        if not (gap := _difference(pair, metric, results)):
            word = NOT_MEASURED if all(map(results.has, pair)) else NOT_RUN
            findings.append(Summary(name, text, "", word, f"It needs {sides}."))
            continue
        word, measure = verdict(gap.interval, seeds=1), _MEASURES[metric]
        values = f"{gap.first:.1f}", f"{gap.second:.1f}"
        evidence = f"{measure}: {' against '.join(values)}, for {sides}."
        papers = [
            paper_numbers("harvest").get((cell.dataset, cell.variant, metric)) for cell in pair
        ]
        if None not in papers:
            evidence += (
                f" The paper has {papers[0]:g} against {papers[1]:g}, by a judge of its own."
            )
        findings.append(Summary(name, text, "", word, evidence, block.name))
        texts = [word, *values, f"{gap.value:+z.1f}", f"{gap.low:+z.1f} to {gap.high:+z.1f}"]
        facts = list(zip(header[1:], texts, strict=True))
        source = Source(pair, metric, results.shared_seeds(pair), facts, f"{text}: {measure}")
        block.sources.update({(len(block.rows), column): source for column in range(2, 6)})
        block.rows.append([f"{text}: {measure}", *texts])
    return findings, block


def _difference(pair: Sequence[Cell], metric: str, results: Results) -> Difference | None:
    if not all(map(results.has, pair)) or not results.shared_seeds(pair):
        return None
    tables = [table.filter(table["kept"]) for table in map(results.scores, pair)]
    if not all(map(len, tables)):
        return None
    subjects = np.unique([subject for table in tables for subject in table["subject"].to_pylist()])
    queries, terms = results.estimate(pair[0], "queries", pair).value or 1, []
    for sign, table in zip((1, -1), tables, strict=True):
        places = np.searchsorted(subjects, table["subject"].to_pylist())
        kept = np.bincount(places, minlength=len(subjects))
        if metric == "accuracy":
            sums = np.bincount(places, 100.0 * table["accepted"].to_numpy(), len(subjects)), kept
        else:
            sums = kept, np.full(len(subjects), queries / len(subjects))
        terms.append(Term(sign, *np.array(sums)[:, None]))
    return difference_of(terms)
