"""The paper's findings, each with our paired difference, its interval, and a verdict."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from ckbc.evaluation.intervals import Interval, Term, mean_difference, paired_interval
from ckbc.experiments.cells import Cell, compared_cells
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.experiments.schema import Claims, Finding
from ckbc.report.document import Block, Document
from ckbc.report.results import METRIC_LABELS, Results, setup_notes, shots_label

NOT_RUN = "not run"
_VERDICTS = ["holds", "undecided", "reversed", NOT_RUN]
_COLUMNS = [*Interval._fields, "first", "second"]
_LEGEND = [
    "A finding has a comparison for each dataset, model, sample size and metric. Its difference is "
    "on the same queries and seeds, with a 95% bootstrap interval over subjects and seeds. Lower "
    "perplexity is better.",
    "A finding holds or is reversed where the interval excludes 0, and is undecided otherwise. "
    "Each row is judged alone: of twenty with no real difference, one may be decided by chance.",
]
_ONE_SEED = (
    "With one seed the interval covers the choice of test subjects only, and not that of the "
    "training sample. Its verdict is about that one sample."
)


def claims_table(claims: Claims, results: Results) -> Document:
    summary, blocks, csv_rows = [], [], []
    for name, finding in claims.findings.items():
        tests = list(_tests(name, finding, claims, results))
        csv_rows += [test for test, _ in tests]
        counts = Counter(test["verdict"] for test, _ in tests)
        summary.append([finding.text, *(str(counts[one] or "") for one in _VERDICTS)])
        if done := [(test, cells) for test, cells in tests if test["verdict"] != NOT_RUN]:
            blocks.append(_block(finding, done, results))
    blocks.insert(0, Block("Comparisons by verdict", ["Finding", *_VERDICTS], summary))
    one_seed = [_ONE_SEED] if any(row["seeds"] == 1 for row in csv_rows) else []
    notes = [*_LEGEND, *one_seed, *setup_notes(results)]
    return Document(results.context.name, claims.title, blocks, notes, csv_rows)


def verdict(interval: Interval, metric: str) -> str:
    if interval.low <= 0 <= interval.high:
        return "undecided"
    return "holds" if (interval.high < 0) == (metric == "perplexity") else "reversed"


def _tests(
    name: str, finding: Finding, claims: Claims, results: Results
) -> Iterator[tuple[dict[str, Any], list[Cell]]]:
    for signs in compared_cells(claims, finding):
        seeds = results.shared_seeds(list(signs)) if all(map(results.has, signs)) else []
        for metric in finding.metrics:
            outcome: dict[str, Any] = dict.fromkeys(_COLUMNS) | {"verdict": NOT_RUN}
            if seeds:
                terms = [_term(sign, cell, seeds, metric, results) for cell, sign in signs.items()]
                finish = np.exp if metric == "perplexity" else np.asarray
                interval = paired_interval(terms, finish)
                # Over two sizes, each side is itself a difference.
                sides = terms[: len(terms) // 2], terms[len(terms) // 2 :]
                first, second = (mean_difference(side, finish) for side in sides)
                outcome = interval._asdict() | {"first": first, "second": -second}
                outcome["verdict"] = verdict(interval, metric)
            cell = next(iter(signs))._replace(variant=name)
            yield results.csv_row(cell, metric, **outcome, seeds=len(seeds)), list(signs)


def _term(sign: int, cell: Cell, seeds: list[int], metric: str, results: Results) -> Term:
    totals, counts = [], []
    for seed in seeds:
        table = pq.read_table(results.folder(cell, seed) / QUERIES_FILE)
        _, subjects = np.unique(table["subject"].to_pylist(), return_inverse=True)
        if metric == "perplexity":
            total, count = (table[f"reference_{unit}"].to_numpy() for unit in ("nats", "tokens"))
        else:
            total = (
                table["bleu2"].to_numpy()
                if metric == "bleu2"
                else 100.0 * table["novel"].to_numpy()
            )
            count = None
        totals.append(np.bincount(subjects, total))
        counts.append(np.bincount(subjects, count))
    return Term(sign, np.array(totals), np.array(counts))


def _block(
    finding: Finding, tests: list[tuple[dict[str, Any], list[Cell]]], results: Results
) -> Block:
    systems = [results.label("variant", one) for one in (finding.better, finding.than)]
    sides = systems
    if finding.more_than_at:
        sides = ["Gap there", f"Gap at {shots_label(finding.more_than_at)}"]
    sources: dict[tuple[int, int], list[Cell]] = {}
    for row, (_, cells) in enumerate(tests):
        half = len(cells) // 2
        sources |= {(row, 1): cells[:half], (row, 2): cells[half:], (row, 3): cells}
    return Block(
        f"{finding.text} ({' against '.join(systems)})",
        ["Where", *sides, "Difference", "95% interval", "Seeds", "Verdict"],
        [_row(test, results) for test, _ in tests],
        sources=sources,
    )


def _row(test: dict[str, Any], results: Results) -> list[str]:
    system = f"{results.label('dataset', test['dataset'])}, {results.label('model', test['model'])}"
    return [
        f"{system}, {shots_label(test['shots'])}: {METRIC_LABELS[test['metric']]}",
        f"{test['first']:.2f}",
        f"{test['second']:.2f}",
        f"{test['value']:+.2f}",
        f"{test['low']:+.2f} to {test['high']:+.2f}",
        str(test["seeds"]),
        test["verdict"],
    ]
