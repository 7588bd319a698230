"""Scoring anyone's predictions."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, SupportsFloat

import pyarrow as pa

from ckbc.api.arguments import KnowledgeBase, checked, checked_path
from ckbc.errors import CkbcError
from ckbc.evaluation.metrics import composed, evaluate
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import normalise_space, read_predictions
from ckbc.kb.reading.results import summarise
from ckbc.kb.triples import Query, Triple, objects_by_query

log = logging.getLogger(__name__)


def score_predictions(
    predictions: KnowledgeBase, references: Sequence[Triple], train: Sequence[Triple] | None
) -> dict[str, float]:
    best: dict[Query, tuple[float, str]] = {}
    for subject, relation, object_, score in _rows(predictions):
        for name, text in zip(Triple._fields, (subject, relation, object_), strict=True):
            checked(
                text, str | None, name, "predictions whose subject, relation and object are text"
            )
        checked(score, SupportsFloat | None, "score", "a number, or no score")
        query = composed(Query(normalise_space(subject or ""), normalise_space(relation or "")))
        rank = -math.inf if score is None or math.isnan(score) else score
        if query not in best or rank > best[query][0]:
            best[query] = (rank, object_ or "")
    wanted = objects_by_query(map(composed, references))
    if missing := len(wanted.keys() - best.keys()):
        log.warning(f"{missing:,} of {len(wanted):,} queries have no prediction, and score 0.")
    if extra := len(best.keys() - wanted.keys()):
        log.warning(f"{extra:,} of {len(best):,} predicted queries have no reference; not scored.")
    return evaluate({query: text for query, (_, text) in best.items()}, wanted, train).metrics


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
