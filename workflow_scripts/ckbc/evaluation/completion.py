"""The metrics of a row of `completion`, as docs/results/completion.md defines them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ckbc.evaluation import calibration
from ckbc.evaluation.answer_sets import Answer, SetScores, answers_in, is_right
from ckbc.evaluation.intervals import Interval
from ckbc.evaluation.tasks import Task
from ckbc.formats.documents import Document
from ckbc.kb.triples import Query, objects_by_query, to_queries, to_triples

_THRESHOLDS = [step / 50 for step in range(1, 50)]


class Scored(NamedTuple):
    """A row's metrics, and its candidates with whether each is `right` and was `kept`."""

    answers: pa.Table
    metrics: dict[str, float]


def best_threshold(task: Task, outcomes: pa.Table, tested: list[Query]) -> float | None:
    """Return the confidence at which a backtest scores best on the task's own metric, if any."""
    if not task.tuned or not tested:
        return None
    known = answers_in(task.kb)
    answers = {query: known.get(query, []) for query in tested}
    values = np.array([
        _set_scores(outcomes, least, answers, task).metrics().get(task.tuned, 0)
        for least in _THRESHOLDS
    ])  # fmt: skip
    best = np.flatnonzero(values == values.max())
    return _THRESHOLDS[best[len(best) // 2]]


def score_filling(
    task: Task, candidates: pa.Table, min_confidence: float | None, threshold: float | None
) -> Scored:
    """Score candidates, each query's best first. With no `min_confidence`, they have none."""
    triples, queries = to_triples(candidates), list(task.answers)
    right = [is_right(triple.object, task.answers[triple.query]) for triple in triples]

    def at(least: float | None) -> dict[str, Interval]:
        return _set_scores(candidates, least, task.answers, task).intervals()

    found = at(min_confidence)
    if min_confidence is not None:
        retaken = {"first_right": None} | ({task.tuned: threshold} if threshold else {})
        found |= {name: new[name] for name, least in retaken.items() if name in (new := at(least))}
        if triples:
            subjects = [triple.subject for triple in triples]
            measures = calibration.intervals(candidates["confidence"].to_pylist(), right, subjects)
            found["calibration_error"] = measures["calibration_error"]
    metrics: dict[str, float] = {}
    for name, (value, low, high) in found.items():
        metrics |= {name: value, f"{name}_low": low, f"{name}_high": high}
    kept = _reaching(candidates, min_confidence)
    answers = _marked(candidates, task, right, kept)
    return Scored(answers, metrics | {"kept": sum(kept), "queries": len(queries)})


def score_audit(task: Task, audit: pa.Table) -> Scored:
    """Count the planted errors among twice as many of the least confident cells."""
    audit = audit.sort_by("confidence")
    cells = to_queries(audit)
    doubted = list(dict.fromkeys(cells))[: 2 * len(task.answers)]
    right = [
        triple.query not in task.answers or is_right(triple.object, task.answers[triple.query])
        for triple in to_triples(audit)
    ]
    metrics: dict[str, float] = {
        "found_errors": sum(cell in task.answers for cell in doubted),
        "planted_errors": len(task.answers),
        "queries": len(set(cells)),
    }
    return Scored(_marked(audit, task, right, [cell not in doubted for cell in cells]), metrics)


def reading_metrics(
    task: Task, answers: pa.Table, documents: Sequence[Document]
) -> dict[str, float]:
    """Return the percentages of stated cells that were found, and of quotes that are verbatim."""
    texts = {
        f"{one.source}, {part.place}": part.text for one in documents for part in one.paragraphs
    }
    rows = answers.to_pylist()
    found = {(row["subject"], row["relation"]) for row in rows if row["kept"] and row["right"]}
    metrics = {"cells_found": 100 * len(found) / max(1, sum(map(bool, task.answers.values())))}
    if quotes := [row for row in rows if row.get("evidence")]:
        verbatim = sum(row["evidence"] in texts.get(row["source"], "") for row in quotes)
        metrics["verbatim_quotes"] = 100 * verbatim / len(quotes)
    return metrics


def _reaching(candidates: pa.Table, least: float | None) -> list[bool]:
    if least is None:
        return [True] * len(candidates)
    return [confidence >= least for confidence in candidates["confidence"].to_pylist()]


def _set_scores(
    candidates: pa.Table, least: float | None, answers: Mapping[Query, Answer], task: Task
) -> SetScores:
    kept = candidates.filter(pa.array(_reaching(candidates, least), pa.bool_()))
    return SetScores(objects_by_query(to_triples(kept)), answers, task.positive)


def _marked(candidates: pa.Table, task: Task, right: list[bool], kept: list[bool]) -> pa.Table:
    truth = [
        [aliases[0] for aliases in task.answers[query]] if query in task.answers else None
        for query in to_queries(candidates)
    ]
    columns = {
        "kept": pa.array(kept, pa.bool_()),
        "right": pa.array(right, pa.bool_()),
        "truth": pa.array(truth, pa.list_(pa.string())),
    }
    for name, values in columns.items():
        candidates = candidates.append_column(name, values)
    return candidates
