"""What the commands print as their results."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from tabulate import tabulate

from ckbc.terminal import printable

if TYPE_CHECKING:
    from ckbc import Case, Completion, Merged

_SIGNS = {"addition": "+", "edit": "~", "removal": "-"}
_HELD_OUT_COLUMNS = {
    "trained_on": "trained on",
    "queries": "held-out queries",
    "bleu2": "BLEU-2",
    "copy_bleu2": "by copying",
    "exact": "exact %",
    "copy_exact": "by copying",
}


def print_gaps(gaps: pa.Table) -> None:
    """Print the queries that `fill` would ask, under its schema."""
    if len(gaps):
        _print()
        _print_rows(gaps)


def print_backtest(table: pa.Table, as_json: bool) -> None:
    """Print a backtest's row for each relation."""
    if as_json:
        _print_json(table.to_pylist())
    else:
        _print_rows(table)


def is_audit(verified: pa.Table) -> bool:
    """Return whether `verify` took its file for a knowledge base, and added an audit's columns."""
    return verified.column_names[-3:] == ["suggestion", "reason", "cell"]


def print_least_likely(verified: pa.Table, count: int) -> None:
    """Print the triples with the lowest confidence."""
    names = ["confidence", "subject", "relation", "object"]
    shown = verified.select(
        [*names, "cell", "suggestion", "reason"] if is_audit(verified) else names
    )
    _print_rows(shown.sort_by("confidence").slice(0, count))


def print_cases(cases: "Sequence[Case]", as_json: bool) -> None:
    """Print cases with their similarities."""
    if as_json:
        _print_json([case._asdict() for case in cases])
    elif cases:
        _print_table(cases[0]._fields, cases, decimals=3)


def print_held_out(scores: Sequence[dict[str, Any]]) -> None:
    """Print a fitted model's scores for each relation."""
    rows = [[row["relation"] or "(all)", *map(row.get, _HELD_OUT_COLUMNS)] for row in scores]
    _print_table(["relation", *_HELD_OUT_COLUMNS.values()], rows, decimals=1)


def print_completions(answers: "Iterable[list[Completion]]", as_json: bool) -> None:
    """Print each query's completions as they come."""
    if not as_json:
        for completions in filter(None, answers):
            _print_answer(completions)
        return
    _print("[", end="")
    for number, completion in enumerate(one for answer in answers for one in answer):
        row = completion._asdict() | {"cases": [case._asdict() for case in completion.cases]}
        _print("," if number else "", json.dumps(row, ensure_ascii=False), sep="\n", end="")
    _print("\n]")


def print_scores(scores: dict[str, Any], as_json: bool) -> None:
    """Print one system's scores, or two systems' and their difference."""
    if as_json:
        _print_json(scores)
        return
    relations = scores.pop("by_relation", {})
    if "difference" in scores:
        _print_comparisons({"(all)": scores, **relations}, named=bool(relations))
    elif relations:
        rows = [[name, *map(metrics.get, scores)] for name, metrics in relations.items()]
        _print_table(["relation", *scores], [*rows, ["(all)", *scores.values()]])
    else:
        for name, value in scores.items():
            _print(f"{name:15}{_number(value):>8}")


def print_merged(merged: "Merged") -> None:
    """Print each change that was made or refused, and the counts."""
    for change in merged.changes:
        _print(_SIGNS[change.kind], "  ->  ".join(map(" | ".join, change.triples)))
    for change, reason in merged.refused:
        _print("!", " | ".join(change.triples[0]), f" (skipped: {reason})")
    _print(merged.summary())


def _print_answer(completions: "Sequence[Completion]") -> None:
    first = completions[0]
    _print(f"{first.subject} | {first.relation}")
    for completion in completions:
        marks = {"  (known)": completion.known, "  (cut off)": completion.cut_off}
        score = "" if completion.score is None else f"{completion.score:z.2f}"
        if completion.confidence is not None:
            score = f"{completion.confidence:.0%}"
        _print(f"  {score:>6}  {completion.object}", *filter(marks.get, marks), sep="")
    for case in first.cases:
        similarity = "" if case.similarity is None else f"  ({case.similarity:.2f})"
        _print(f"    case: {case.subject} | {case.relation} | {case.object}{similarity}")


def _print_comparisons(groups: dict[str, dict[str, Any]], named: bool) -> None:
    rows = []
    for group, scores in groups.items():
        for metric in scores["first"] | scores["second"]:
            values = (_number(scores[side].get(metric)) for side in ("first", "second"))
            row = [group, metric, *values]
            if gap := scores["difference"].get(metric):
                row += [f"{gap['value']:+z.2f}", f"{gap['low']:+z.2f} to {gap['high']:+z.2f}"]
            rows.append(row)
    header = ["relation", "metric", "first", "second", "difference", "95% interval"]
    sides = ["left", "left", "right", "right", "right", "right"]
    shown = slice(0 if named else 1, None)
    rows = [row[shown] for row in rows]
    _print(tabulate(rows, header[shown], colalign=sides[shown], disable_numparse=True))


def _number(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"


def _print_json(content: Any) -> None:
    _print(json.dumps(content, indent=2, ensure_ascii=False))


def _print_rows(table: pa.Table) -> None:
    _print_table(table.column_names, [list(row.values()) for row in table.to_pylist()])


def _print_table(header: Sequence[str], rows: Sequence[Sequence[Any]], decimals: int = 2) -> None:
    # Text stays as it is, even where it looks like a number.
    texts = [place for place in range(len(header)) if any(isinstance(r[place], str) for r in rows)]
    _print(tabulate(rows, header, floatfmt=f".{decimals}f", missingval="-", disable_numparse=texts))


def _print(*texts: str, sep: str = " ", end: str = "\n") -> None:
    """Print as `print` does. Every result goes through here, since a cell may hold escapes."""
    print(printable(sep.join(texts)), end=end)
