"""Paired differences between runs, in any metric that has a score for each query.

A metric is found by its name among the columns of a run's queries, unless it is derived here.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.evaluation.intervals import Interval, Term, mean_difference, paired_interval
from ckbc.experiments.cells import Cell
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.report.document import Mark
from ckbc.report.results import COUNTS, Results

_GROUP_METRICS = {
    f"{metric}_{group}": (metric, group == "seen")
    for metric in ("perplexity", "bleu2")
    for group in ("seen", "unseen")
}
_PER_TOKEN = {"perplexity", "perplexity_seen", "perplexity_unseen"}
_UNRANKED = {"copied", *COUNTS}


class Difference(NamedTuple):
    """The first half of some runs minus the second, with its 95% interval."""

    value: float
    low: float
    high: float
    first: float
    second: float

    @property
    def interval(self) -> Interval:
        return Interval(self.value, self.low, self.high)


def difference(
    signs: Mapping[Cell, int], metric: str, seeds: Sequence[int], results: Results
) -> Difference | None:
    """Add up the cells' metric by their signs, or return None if a run has no scores of it."""
    terms = []
    for cell, sign in signs.items():
        sums = []
        for path in (results.folder(cell, seed) / QUERIES_FILE for seed in seeds):
            table = pq.read_table(path) if path.exists() else None
            if table is None or (scores := _scores(table, metric)) is None or not scores[1].any():
                return None
            _, subjects = np.unique(table["subject"].to_pylist(), return_inverse=True)
            sums.append([np.bincount(subjects, part) for part in scores])
        terms.append(Term(sign, *np.array(sums).swapaxes(0, 1)))
    return difference_of(terms, per_token=metric in _PER_TOKEN)


def difference_of(terms: Sequence[Term], per_token: bool = False) -> Difference:
    finish, half = np.exp if per_token else np.asarray, len(terms) // 2
    # Over two sample sizes, each side is itself a difference.
    first, second = (mean_difference(side, finish) for side in (terms[:half], terms[half:]))
    return Difference(*paired_interval(terms, finish), first, -second)


def marks(compared: Sequence[Cell], metric: str, results: Results) -> dict[Cell, Mark]:
    """Mark a column's best value, and each value whose interval shows it to be worse."""
    if metric in _UNRANKED:
        return {}
    seeds, sign = results.shared_seeds(compared), -1 if results.lower_is_better(metric) else 1
    groups: dict[str, dict[Cell, float]] = defaultdict(dict)
    for cell in compared:
        if (value := results.estimate(cell, metric, compared).value) is not None:
            # Models cut a text into different tokens.
            groups[cell.model if metric in _PER_TOKEN else ""][cell] = sign * value
    found: dict[Cell, Mark] = {}
    for values in (values for values in groups.values() if len(set(values.values())) > 1):
        best = max(values, key=values.__getitem__)
        for cell in values:
            if values[cell] == values[best]:
                found[cell] = "best"
            elif (gap := difference({best: sign, cell: -sign}, metric, seeds, results)) and (
                gap.low > 0
            ):
                found[cell] = "behind" if len(seeds) > 1 else "behind on one seed"
    return found


def _scores(table: pa.Table, metric: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Return each query's part of the metric's total, and of the count that divides it."""

    def column(name: str) -> np.ndarray | None:
        whole = name in table.column_names and not table[name].null_count
        return table[name].to_numpy() if whole else None

    metric, seen = _GROUP_METRICS.get(metric, (metric, None))
    totals = column(metric)
    counts: np.ndarray | None = np.ones(len(table))
    if metric == "perplexity":
        totals, counts = column("reference_nats"), column("reference_tokens")
    elif metric == "nats_per_object":
        totals, references = column("reference_nats"), column("references")
        counts = None if references is None else np.array(list(map(len, references)))
    elif metric in ("novel_triples", "copied"):
        flags = column(metric.removesuffix("_triples"))
        totals = None if flags is None else 100.0 * flags
    if totals is None or counts is None or totals.dtype.kind not in "biuf":
        return None
    counted = 1 if seen is None else table["seen"].to_numpy() == seen
    return totals * counted, counts * counted
