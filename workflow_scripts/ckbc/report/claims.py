"""The paper's findings, each with our paired differences, their intervals, and a verdict."""

from collections.abc import Iterator, Sequence
from typing import Any

from ckbc.config.schema import Claims, Finding
from ckbc.experiments.cells import Cell, compared_cells
from ckbc.progress import counted
from ckbc.report.differences import Difference, difference
from ckbc.report.document import NOT_COMPARED, NOT_RUN, Block, Document, Source
from ckbc.report.notes import setup_notes
from ckbc.report.results import Results
from ckbc.report.verdicts import NOT_MEASURED, Summary, explained, overall, tally, verdict
from ckbc.report.words import join_words, shots_label

Comparison = dict[str, Any]
"""A row of the CSV."""

_LEGEND = [
    "A finding has a comparison for each dataset, model, sample size and metric. Its difference is "
    "on the same queries and seeds, with a 95% bootstrap interval over subjects and seeds. Lower "
    "perplexity is better.",
    "Each comparison is judged alone: of twenty with no real difference, one may be decided by "
    "chance.",
    "A comparison takes all the seeds that its two runs share. A table takes only those that its "
    "whole column has, so the same run can have another value there.",
]
_ONE_SEED = (
    "With one seed the interval covers the choice of test subjects, and not the training. Such a "
    "comparison has no say in the verdict of a finding that has others on several seeds."
)


def claims_table(claims: Claims, results: Results) -> Document:
    blocks, csv_rows, findings = [], [], []
    for name, finding in claims.findings.items():
        planned = list(_comparisons(name, finding, claims, results))
        csv_rows += (rows := [row for row, _ in planned])
        findings.append(_summary(name, finding, rows, results))
        if made := [(row, cells) for row, cells in planned if row["value"] is not None]:
            blocks.append(_block(name, finding, made, results))
    words = {summary.verdict for summary in findings} | {row["verdict"] for row in csv_rows}
    one_seed = [_ONE_SEED] if any(row["seeds"] == 1 for row in csv_rows) else []
    notes = [*explained(words), *_LEGEND, *one_seed, *setup_notes(results)]
    return Document(results.context.name, claims.title, blocks, notes, csv_rows, findings=findings)


def _summary(
    name: str, finding: Finding, planned: Sequence[Comparison], results: Results
) -> Summary:
    """Sum up a finding's comparisons in a word and a few sentences."""
    made = [row for row in planned if row["value"] is not None]
    reasons = [
        (reason, count)
        for reason in (NOT_COMPARED, NOT_MEASURED, NOT_RUN)
        if (count := sum(row["verdict"] == reason for row in planned))
    ]
    if not made:
        word = reasons[0][0] if reasons else NOT_RUN
        evidence = f"None of its {counted(len(planned), 'comparison')} has been made."
        return Summary(name, finding.text, finding.meaning, word, evidence)
    groups = [[row for row in made if (row["seeds"] > 1) == several] for several in (True, False)]
    deciding, *others = filter(None, groups)
    basis = f"{_seeds(deciding)} ({_place(deciding, results)})"
    sentences = [
        f"On {basis}, {_tally(deciding)}.",
        _example(finding, deciding, results),
        *(f"On one seed, {_tally(rows)}." for rows in others),
        *(f"{reason.capitalize()}: {count} more." for reason, count in reasons),
    ]
    word = overall([row["verdict"] for row in deciding])
    return Summary(name, finding.text, finding.meaning, word, " ".join(sentences), name, basis)


def _tally(rows: Sequence[Comparison]) -> str:
    return tally(row["verdict"] for row in rows)


def _seeds(rows: Sequence[Comparison]) -> str:
    fewest, most = (extreme(row["seeds"] for row in rows) for extreme in (min, max))
    if most == 1:
        return "one seed"
    return f"{most} seeds" if fewest == most else f"{fewest} to {most} seeds"


def _example(finding: Finding, rows: Sequence[Comparison], results: Results) -> str:
    verdicts = [row["verdict"] for row in rows if row["verdict"] != "undecided"]
    # To avoid cherry-picking, take the first comparison with the commonest verdict.
    row = max(rows, key=lambda row: (verdicts.count(row["verdict"]), row["seeds"]))
    label, form = results.metric_label(row["metric"]), "+z.2f" if finding.more_than_at else "z.2f"
    values = f"{row['first']:{form}} against {row['second']:{form}}"
    if finding.more_than_at:
        values = f"changes by {values} at {shots_label(finding.more_than_at)}"
    place = _place([row], results)
    return f"For one, {label} {values}{'' if place == _place(rows, results) else f' ({place})'}."


def _comparisons(
    name: str, finding: Finding, claims: Claims, results: Results
) -> Iterator[tuple[Comparison, list[Cell]]]:
    for signs in compared_cells(claims, finding):
        run = all(map(results.has, signs))
        seeds = results.shared_seeds(list(signs)) if run else []
        for metric in finding.metrics:
            outcome: dict[str, Any] = dict.fromkeys(Difference._fields)
            if not seeds:
                outcome["verdict"] = NOT_COMPARED if run and results.mismatches else NOT_RUN
            elif gap := difference(signs, metric, seeds, results):
                word = verdict(gap.interval, len(seeds), results.lower_is_better(metric))
                outcome = gap._asdict() | {"verdict": word}
            else:
                outcome["verdict"] = NOT_MEASURED
            cell = next(iter(signs))._replace(variant=name)
            yield results.csv_row(cell, metric, **outcome, seeds=len(seeds)), list(signs)


def _block(
    name: str, finding: Finding, made: list[tuple[Comparison, list[Cell]]], results: Results
) -> Block:
    sides = [
        results.label("variant", variant)
        for variant in (finding.better_with(finding.shots[0]), finding.than)
    ]
    title, form = f"{finding.text} ({' against '.join(sides)})", "z.2f"
    if finding.more_than_at:
        sides, form = ["Gap there", f"Gap at {shots_label(finding.more_than_at)}"], "+z.2f"
    header = ["Where", "Verdict", *sides, "Difference", "95% interval", "Seeds"]
    block = Block(title, header, [], name=name)
    for row, cells in made:
        where = _place([row], results)
        if cells[0].variant != finding.better_with(finding.shots[0]):
            where += f", {results.label('variant', cells[0].variant)}"
        texts = [
            row["verdict"],
            format(row["first"], form),
            format(row["second"], form),
            f"{row['value']:+z.2f}",
            f"{row['low']:+z.2f} to {row['high']:+z.2f}",
        ]
        facts = list(zip(header[1:], texts, strict=False))
        source = Source(cells, row["metric"], results.shared_seeds(cells), facts)
        block.sources.update({(len(block.rows), column): source for column in range(2, 6)})
        label = results.metric_label(row["metric"])
        block.rows.append([f"{where}: {label}", *texts, str(row["seeds"])])
    return block


def _place(rows: Sequence[Comparison], results: Results) -> str:
    parts = [[results.label(kind, row[kind]) for row in rows] for kind in ("dataset", "model")]
    parts.append([shots_label(row["shots"]) for row in rows])
    names = [list(dict.fromkeys(part)) for part in parts]
    return ("; " if max(map(len, names)) > 1 else ", ").join(map(join_words, names))
