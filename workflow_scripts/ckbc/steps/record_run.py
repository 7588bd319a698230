"""Score a run's predictions, and write its record."""

import logging
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from ckbc.config.schema import OwnMetric
from ckbc.evaluation.metrics import score_run, with_own_metric
from ckbc.evaluation.record import Record, code_versions, data_facts, write_record
from ckbc.files import read_json
from ckbc.kb.triples import objects_by_query, read_parquet_triples, write_parquet

log = logging.getLogger(__name__)


def main(
    predictions: Path,
    prediction: Path,
    training: Path | None,
    dataset: Path,
    full_train: Path,
    train: Path,
    dev: Path,
    test: Path,
    base: Path,
    record: Path,
    queries: Path,
    identity: dict[str, Any],
    settings: dict[str, Any],
    official_train_tuples: int | None,
    own_metrics: dict[str, OwnMetric],
) -> None:
    paths = {"train": train, "dev": dev, "test": test, "test_base": base}
    samples = {name: read_parquet_triples(path) for name, path in paths.items()}
    references = objects_by_query(samples["test"])
    shown = [*samples["train"], *samples["test_base"]]
    scores = score_run(
        pq.read_table(predictions), references, read_parquet_triples(full_train), shown
    )
    for name, metric in own_metrics.items():
        scores = with_own_metric(scores, name, metric.code, metric.parameters)
    write_parquet(scores.queries, queries)
    if settings["data"].get("score_on") == "dev":
        samples["dev_queries"] = samples.pop("test")

    predicted = read_json(prediction)
    content = Record(
        **identity,
        settings=settings,
        data=data_facts(read_json(dataset), official_train_tuples, samples),
        models=predicted.pop("models"),
        **code_versions(),
        training=read_json(training) if training else {},
        prediction=predicted,
        metrics=scores.metrics,
        signatures=scores.signatures,
    )
    write_record(content, record)
    headline = [name for name in ("perplexity", "bleu2") if name in scores.metrics]
    log.info(", ".join(f"{name} {scores.metrics[name]:.2f}" for name in headline))
