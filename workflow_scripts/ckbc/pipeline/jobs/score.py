"""Scoring anyone's predictions."""

import logging
import math
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from ckbc.config.options import Text, checked
from ckbc.errors import CkbcError
from ckbc.evaluation.metrics import Evaluation, composed_row, differences
from ckbc.formats.writing import write_table
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import Query, Triple, objects_by_query

log = logging.getLogger(__name__)

SIDES = ("first", "second")
_FIELDS = dict.fromkeys(Triple._fields, Text | None) | dict.fromkeys(
    ("score", "confidence"), float | None
)
Predictions: TypeAlias = pa.Table | Iterable[Sequence[Any]]


def score_systems(
    systems: Sequence[Predictions],
    references: Sequence[Triple],
    train: Sequence[Triple] | None,
    all_metrics: bool,
    by: str | None,
    top: int,
    out: Path | None,
) -> dict[str, Any]:
    """Return one system's metrics, or those of two and their difference."""
    wanted = objects_by_query(map(composed_row, references))
    whose = [""] if len(systems) == 1 else [f"The {side} system: " for side in SIDES]
    evaluations = [
        Evaluation(_generations(predictions, wanted, top, name), wanted, train, all_metrics)
        for predictions, name in zip(systems, whose, strict=True)
    ]
    scores = _summary(evaluations, None)
    if by:
        rows = defaultdict(list)
        for row, query in enumerate(wanted):
            rows[query.relation].append(row)
        scores["by_relation"] = {name: _summary(evaluations, rows[name]) for name in sorted(rows)}
    if out:
        write_table(_by_query(evaluations, top), out)
    return scores


def _generations(
    predictions: Predictions, wanted: Collection[Query], top: int, whose: str
) -> dict[Query, list[str]]:
    """Return each query's `top` best objects: by confidence, then score, then input order."""
    ranked: dict[Query, list[tuple[tuple[float, ...], str]]] = defaultdict(list)
    for subject, relation, object_, score, confidence in _rows(predictions):
        query = composed_row(Query(normalise_space(subject or ""), normalise_space(relation or "")))
        rank = tuple(math.inf if x is None or math.isnan(x) else -x for x in (confidence, score))
        insort(ranked[query], (rank, object_ or ""), key=itemgetter(0))
        del ranked[query][top:]
    total = len(wanted)
    if missing := sum(query not in ranked for query in wanted):
        log.warning(f"{whose}{missing:,} of {total:,} queries have no prediction, and score 0.")
    if short := sum(0 < len(ranked.get(query, ())) < top for query in wanted):
        log.warning(
            f"{whose}{short:,} of {total:,} queries have fewer than {top} predictions, and score "
            "the mean of those that they have."
        )
    if extra := sum(query not in wanted for query in ranked):
        log.warning(
            f"{whose}{extra:,} of {len(ranked):,} predicted queries have no reference; not scored."
        )
    return {query: [text for _, text in best] for query, best in ranked.items()}


def _summary(evaluations: Sequence[Evaluation], rows: Sequence[int] | None) -> dict[str, Any]:
    if len(evaluations) == 1:
        return evaluations[0].metrics(rows)
    first, second = evaluations
    gaps = {name: gap._asdict() for name, gap in differences(first, second, rows).items()}
    return {"first": first.metrics(rows), "second": second.metrics(rows), "difference": gaps}


def _by_query(evaluations: Sequence[Evaluation], top: int) -> pa.Table:
    columns: dict[str, Any] = dict(
        zip(Query._fields, zip(*evaluations[0].queries, strict=True), strict=True)
    )
    prefixes = [""] if len(evaluations) == 1 else [f"{side}_" for side in SIDES]
    for prefix, evaluation in zip(prefixes, evaluations, strict=True):
        if top == 1:
            texts = [next(iter(generations), None) for generations in evaluation.generations]
            columns[f"{prefix}generation"] = pa.array(texts, pa.string())
        else:
            columns[f"{prefix}generations"] = pa.array(
                evaluation.generations, pa.list_(pa.string())
            )
        columns |= {f"{prefix}{name}": scores for name, scores in evaluation.by_query().items()}
    return pa.table(columns)


def _rows(predictions: Predictions) -> Iterator[tuple[Any, ...]]:
    """Yield each prediction's subject, relation, object, score and confidence."""
    rows: Iterable[Sequence[Any]]
    if isinstance(predictions, pa.Table):
        if missing := [name for name in Triple._fields if name not in predictions.column_names]:
            raise CkbcError(f"The predictions have no column {missing[0]!r}. Rename or add it.")
        present = predictions.select([name for name in _FIELDS if name in predictions.column_names])
        rows = (tuple(map(row.get, _FIELDS)) for row in present.to_pylist())
    else:
        rows = (_fields_of(row, number) for number, row in enumerate(predictions, start=1))
    for row in rows:
        yield tuple(map(checked, _FIELDS, row, _FIELDS.values()))


def _fields_of(row: Any, number: int) -> Sequence[Any]:
    if isinstance(row, str) or not isinstance(row, Sequence) or len(row) < 3:
        raise CkbcError(
            f"Prediction {number} is {row!r}. Give (subject, relation, object), with or without a "
            "score after them."
        )
    return (*(*row, None)[:4], getattr(row, "confidence", None))
