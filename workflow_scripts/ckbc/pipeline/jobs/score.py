"""Scoring anyone's predictions."""

import logging
import math
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from ckbc.config.options import Text, checked
from ckbc.config.overlays import merged
from ckbc.errors import CkbcError
from ckbc.evaluation.answer_sets import SetScores, answers_in
from ckbc.evaluation.metrics import Evaluation, composed_row, differences
from ckbc.formats.writing import write_table
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import Query, Triple, objects_by_query, to_triples

log = logging.getLogger(__name__)

SIDES = ("first", "second")
_FIELDS = dict.fromkeys(Triple._fields, Text | None) | dict.fromkeys(
    ("score", "confidence"), float | None
)
Predictions: TypeAlias = pa.Table | Iterable[Sequence[Any]]


def score_systems(
    systems: Sequence[Predictions],
    references: KnowledgeBase,
    train: Sequence[Triple] | None,
    all_metrics: bool,
    sets: bool,
    by: str | None,
    top: int,
    out: Path | None,
) -> dict[str, Any]:
    """Return one system's metrics, or those of two and their difference."""
    wanted = objects_by_query(
        composed_row(Triple(*triple.query, text))
        for triple in to_triples(references.table)
        for text in (triple.object, *references.aliases.get(triple, ()))
    )
    answers: dict[Query, list[list[str]]] = defaultdict(list)
    for query, answer in answers_in(references).items():
        answers[composed_row(query)] += answer
    sets = sets or bool(references.aliases or references.inapplicable)
    whose = [""] if len(systems) == 1 else [f"The {side} system: " for side in SIDES]
    evaluations, set_scores = [], []
    for predictions, name in zip(systems, whose, strict=True):
        ranked = _ranked(predictions, None if sets else top)
        _warn_of_mismatches(ranked, wanted, answers, top, name)
        best = {query: texts[:top] for query, texts in ranked.items()}
        evaluations.append(Evaluation(best, wanted, train, all_metrics))
        if sets:
            said = {query: list(filter(str.strip, texts)) for query, texts in ranked.items()}
            set_scores.append(SetScores(said, answers))

    def summary(relation: str | None, rows: Sequence[int] | None) -> dict[str, Any]:
        of_texts = {} if rows == [] else _summary(evaluations, rows)
        return merged(of_texts, _set_summary(set_scores, relation)) if sets else of_texts

    scores = summary(None, None)
    if by:
        rows: dict[str, list[int]] = {query.relation: [] for query in answers}
        for row, query in enumerate(wanted):
            rows[query.relation].append(row)
        scores["by_relation"] = {name: summary(name, rows[name]) for name in sorted(rows)}
    if out:
        write_table(_by_query(evaluations, set_scores, top), out)
    return scores


def _ranked(predictions: Predictions, top: int | None) -> dict[Query, list[str]]:
    """Return each query's `top` best objects, or all: by confidence, score, then input order."""
    ranked: dict[Query, list[tuple[tuple[float, ...], str]]] = defaultdict(list)
    for subject, relation, object_, score, confidence in _rows(predictions):
        query = composed_row(Query(normalise_space(subject or ""), normalise_space(relation or "")))
        rank = tuple(math.inf if x is None or math.isnan(x) else -x for x in (confidence, score))
        insort(ranked[query], (rank, object_ or ""), key=itemgetter(0))
        if top:
            del ranked[query][top:]
    return {query: [text for _, text in best] for query, best in ranked.items()}


def _warn_of_mismatches(
    ranked: Mapping[Query, Sequence[str]],
    wanted: Collection[Query],
    asked: Collection[Query],
    top: int,
    whose: str,
) -> None:
    """Warn of queries that only one side has. `asked` has those with an empty answer too."""
    total = len(wanted)
    if missing := sum(query not in ranked for query in wanted):
        log.warning(f"{whose}{missing:,} of {total:,} queries have no prediction, and score 0.")
    if short := sum(0 < len(ranked.get(query, ())) < top for query in wanted):
        log.warning(
            f"{whose}{short:,} of {total:,} queries have fewer than {top} predictions, and score "
            "the mean of those that they have."
        )
    if extra := sum(query not in asked for query in ranked):
        log.warning(
            f"{whose}{extra:,} of {len(ranked):,} predicted queries have no reference; not scored."
        )


def _summary(evaluations: Sequence[Evaluation], rows: Sequence[int] | None) -> dict[str, Any]:
    if len(evaluations) == 1:
        return evaluations[0].metrics(rows)
    first, second = evaluations
    gaps = {name: gap._asdict() for name, gap in differences(first, second, rows).items()}
    return {"first": first.metrics(rows), "second": second.metrics(rows), "difference": gaps}


def _set_summary(systems: Sequence[SetScores], relation: str | None) -> dict[str, Any]:
    if len(systems) == 1:
        return systems[0].metrics(relation)
    first, second = systems
    gaps = {name: gap._asdict() for name, gap in first.minus(second, relation).items()}
    return {
        "first": first.metrics(relation),
        "second": second.metrics(relation),
        "difference": gaps,
    }


def _by_query(evaluations: Sequence[Evaluation], sets: Sequence[SetScores], top: int) -> pa.Table:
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
    table = pa.table(columns)
    if not sets:
        return table
    # The queries with an empty answer come last, and have no score but their F1.
    queries = list(dict.fromkeys([*evaluations[0].queries, *sets[0].queries]))
    empty = pa.Table.from_pylist([query._asdict() for query in queries[len(table) :]], table.schema)
    table = pa.concat_tables([table, empty])
    for prefix, scores in zip(prefixes, sets, strict=True):
        f1 = scores.by_query()
        table = table.append_column(f"{prefix}set_f1", pa.array([f1[query] for query in queries]))
    return table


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
