"""The paper's findings, each with our paired difference, its interval, and a verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq

from ckbc.config.schema import Claims, Finding
from ckbc.evaluation.intervals import Interval, Term, mean_difference, paired_interval
from ckbc.experiments.cells import Cell, compared_cells
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.progress import counted
from ckbc.report.document import NOT_COMPARED, NOT_RUN, Block, Document, Source
from ckbc.report.results import METRIC_LABELS, Results, in_a_sentence, setup_notes, shots_label

_COLUMNS = [*Interval._fields, "first", "second"]
_LEGEND = [
    "A finding has a comparison for each dataset, model, sample size and metric. Its difference is "
    "on the same queries and seeds, with a 95% bootstrap interval over subjects and seeds. Lower "
    "perplexity is better.",
    "A comparison holds or is reversed where the interval excludes 0, and is undecided otherwise. "
    "Each is judged alone: of twenty with no real difference, one may be decided by chance.",
    "A comparison takes all the seeds that its two runs share. A table takes only those that its "
    "whole column has, so the same run can have another value there.",
]
_ONE_SEED = (
    "With one seed the interval covers the choice of test subjects only, and not that of the "
    "training sample. Its verdict is about that one sample."
)


_OVERALL = {
    (): NOT_RUN,
    ("holds",): "holds",
    ("holds", "undecided"): "partly holds",
    ("undecided",): "undecided",
    ("reversed", "undecided"): "partly reversed",
    ("reversed",): "reversed",
}
_IN_WORDS = {"holds": "holds in", "reversed": "is reversed in", "undecided": "is undecided in"}


class Summary(NamedTuple):
    """A finding over all of its comparisons."""

    name: str
    finding: Finding
    verdict: str
    evidence: str
    coverage: str


def claims_table(claims: Claims, results: Results) -> Document:
    blocks, csv_rows = [], []
    for name, finding in claims.findings.items():
        tests = list(_tests(name, finding, claims, results))
        csv_rows += [test for test, _ in tests]
        if done := [(test, cells) for test, cells in tests if test["seeds"]]:
            blocks.append(_block(finding, done, results))
    rows = [
        [
            f"{summary.finding.text}. {summary.finding.meaning}".strip(),
            summary.verdict,
            f"{summary.evidence} {summary.coverage}".strip(),
        ]
        for summary in summaries(claims, csv_rows, results)
    ]
    blocks.insert(0, Block("In short", ["Finding", "Verdict", "Evidence"], rows, numeric=False))
    one_seed = [_ONE_SEED] if any(row["seeds"] == 1 for row in csv_rows) else []
    notes = [*_LEGEND, *one_seed, *setup_notes(results)]
    return Document(results.context.name, claims.title, blocks, notes, csv_rows)


def summaries(claims: Claims, tests: Sequence[dict[str, Any]], results: Results) -> list[Summary]:
    """Summarise each finding, from the rows of the claims' CSV."""
    found = []
    for name, finding in claims.findings.items():
        planned = [test for test in tests if test["variant"] == name]
        done = [test for test in planned if test["verdict"] in _IN_WORDS]
        overall = _OVERALL.get(tuple(sorted({test["verdict"] for test in done})), "mixed")
        if not done and any(test["verdict"] == NOT_COMPARED for test in planned):
            overall = NOT_COMPARED
        found.append(
            Summary(
                name, finding, overall, _evidence(finding, done, results), _coverage(planned, done)
            )
        )
    return found


def _evidence(finding: Finding, done: Sequence[dict[str, Any]], results: Results) -> str:
    if not done:
        return ""
    counts = Counter(test["verdict"] for test in done)
    tally = in_a_sentence(f"{word} {counts[key]}" for key, word in _IN_WORDS.items() if counts[key])
    # By a rule, and not for its size: a decided one, on the most seeds.
    test = max(done, key=lambda test: (test["verdict"] != "undecided", test["seeds"]))
    label, form = METRIC_LABELS[test["metric"]], "+z.2f" if finding.more_than_at else "z.2f"
    values = f"{test['first']:{form}} against {test['second']:{form}}"
    if finding.more_than_at:
        values = f"changes by {values} at {shots_label(finding.more_than_at)}"
    example = f"{label} {values} ({_place(test, results)})"
    return f"Of {counted(len(done), 'comparison')} it {tally}. For one, {example}."


def _coverage(planned: Sequence[dict[str, Any]], done: Sequence[dict[str, Any]]) -> str:
    if not done:
        return f"None of its {counted(len(planned), 'comparison')} has been made."
    fewest, most = (extreme(test["seeds"] for test in done) for extreme in (min, max))
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    others = len(planned) - len(done)
    return f"With {seeds}{f'; {others} more not run' if others else ''}."


def verdict(interval: Interval, metric: str) -> str:
    if interval.low <= 0 <= interval.high:
        return "undecided"
    return "holds" if (interval.high < 0) == (metric == "perplexity") else "reversed"


def _tests(
    name: str, finding: Finding, claims: Claims, results: Results
) -> Iterator[tuple[dict[str, Any], list[Cell]]]:
    for signs in compared_cells(claims, finding):
        run = all(map(results.has, signs))
        seeds = results.shared_seeds(list(signs)) if run else []
        for metric in finding.metrics:
            outcome: dict[str, Any] = dict.fromkeys(_COLUMNS)
            outcome["verdict"] = NOT_COMPARED if run and results.mismatches else NOT_RUN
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
    systems = [results.label("variant", variant) for variant in (finding.better, finding.than)]
    sides = systems
    if finding.more_than_at:
        sides = ["Gap there", f"Gap at {shots_label(finding.more_than_at)}"]
    sources: dict[tuple[int, int], Source] = {}
    for row, (test, cells) in enumerate(tests):
        half, seeds = len(cells) // 2, results.shared_seeds(cells)
        for column, side in enumerate((cells[:half], cells[half:], cells), start=2):
            sources[row, column] = Source(side, test["metric"], seeds)
    form = "+z.2f" if finding.more_than_at else "z.2f"
    return Block(
        f"{finding.text} ({' against '.join(systems)})",
        ["Where", "Verdict", *sides, "Difference", "95% interval", "Seeds"],
        [_row(test, form, results) for test, _ in tests],
        sources=sources,
    )


def _row(test: dict[str, Any], form: str, results: Results) -> list[str]:
    return [
        f"{_place(test, results)}: {METRIC_LABELS[test['metric']]}",
        test["verdict"],
        format(test["first"], form),
        format(test["second"], form),
        f"{test['value']:+z.2f}",
        f"{test['low']:+z.2f} to {test['high']:+z.2f}",
        str(test["seeds"]),
    ]


def _place(test: dict[str, Any], results: Results) -> str:
    labels = (results.label(kind, test[kind]) for kind in ("dataset", "model"))
    return ", ".join([*labels, shots_label(test["shots"])])
