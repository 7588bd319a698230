"""Scoring anyone's predictions."""

import logging
import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any, SupportsFloat, SupportsIndex

import pyarrow as pa

from ckbc.api.arguments import KnowledgeBase, checked, checked_path
from ckbc.errors import CkbcError
from ckbc.evaluation.metrics import Evaluation, composed, differences
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import normalise_space, read_predictions
from ckbc.kb.reading.results import summarise
from ckbc.kb.triples import Query, Triple, objects_by_query
from ckbc.kb.writing import write_table

log = logging.getLogger(__name__)

SIDES = ("first", "second")


def score_systems(
    systems: Sequence[KnowledgeBase],
    references: Sequence[Triple],
    train: Sequence[Triple] | None,
    all_metrics: bool,
    by: str | None,
    top: int,
    out: Path | None,
) -> dict[str, Any]:
    """For one system its metrics; for two, those of each and their difference."""
    if by not in (None, "relation"):
        raise CkbcError(f"Cannot score by {by!r}. Give `relation`, or leave it out.")
    if checked(top, SupportsIndex, "top", "a whole number") < 1:
        raise CkbcError(f"Cannot score {top} generations of a query. Give 1 or more.")
    wanted = objects_by_query(map(composed, references))
    whose = [""] if len(systems) == 1 else [f"The {side} system: " for side in SIDES]
    evaluations = [
        Evaluation(_generations(one, wanted, top, name), wanted, train, all_metrics)
        for one, name in zip(systems, whose, strict=True)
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
    predictions: KnowledgeBase, wanted: Collection[Query], top: int, whose: str
) -> dict[Query, list[str]]:
    """Each query's `top` best scored; of equals, the first."""
    ranked: dict[Query, list[tuple[float, str]]] = defaultdict(list)
    for subject, relation, object_, score in _rows(predictions):
        for name, text in zip(Triple._fields, (subject, relation, object_), strict=True):
            checked(
                text, str | None, name, "predictions whose subject, relation and object are text"
            )
        checked(score, SupportsFloat | None, "score", "a number, or no score")
        own = ranked[
            composed(Query(normalise_space(subject or ""), normalise_space(relation or "")))
        ]
        rank = math.inf if score is None or math.isnan(score) else -score
        insort(own, (rank, object_ or ""), key=itemgetter(0))
        del own[top:]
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
    return {query: [text for _, text in own] for query, own in ranked.items()}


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
    for prefix, one in zip(prefixes, evaluations, strict=True):
        if top == 1:
            texts = [next(iter(own), None) for own in one.generations]
            columns[f"{prefix}generation"] = pa.array(texts, pa.string())
        else:
            columns[f"{prefix}generations"] = pa.array(one.generations, pa.list_(pa.string()))
        columns |= {f"{prefix}{name}": scores for name, scores in one.by_query().items()}
    return pa.table(columns)


def prediction_file(path: Path, options: ReadOptions) -> pa.Table:
    left_out: Counter[str] = Counter()
    table = read_predictions(path, options, left_out)
    if left_out:
        log.warning(f"{path.name}: {summarise(len(table), 'prediction', left_out)}")
    return table


def _rows(predictions: KnowledgeBase) -> Iterator[tuple[Any, ...]]:
    if isinstance(predictions, str | PathLike):
        predictions = prediction_file(checked_path(predictions, "predictions"), ReadOptions())
    if isinstance(predictions, pa.Table):
        if missing := [name for name in Triple._fields if name not in predictions.column_names]:
            raise CkbcError(f"The predictions have no column {missing[0]!r}. Rename or add it.")
        columns = [name for name in (*Triple._fields, "score") if name in predictions.column_names]
        predictions = zip(*(predictions[name].to_pylist() for name in columns), strict=True)
    checked(predictions, Iterable, "predictions", "a file's path, an Arrow table, or rows")
    for number, row in enumerate(predictions, start=1):
        if isinstance(row, str) or not isinstance(row, Sequence) or len(row) < 3:
            raise CkbcError(
                f"Prediction {number} is {row!r}. Give (subject, relation, object), with or "
                "without a score after them."
            )
        yield (*row, None)[:4]
