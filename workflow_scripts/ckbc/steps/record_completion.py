"""Score a row's candidates against the task's answers, and write the record."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.config.schema import Split, TaskSettings
from ckbc.evaluation.completion import best_threshold, reading_metrics, score_audit, score_filling
from ckbc.evaluation.record import Record, code_versions, raw_file_facts, write_record
from ckbc.evaluation.task_files import auditing_task, documents_of, filling_task
from ckbc.files import digest, read_json
from ckbc.kb.triples import Query, to_queries, write_parquet


def main(
    manifest: Path,
    candidates: Path,
    answering: Path,
    backtest: Path | None,
    outcomes: Path | None,
    record: Path,
    answers: Path,
    scores: Path,
    paths: dict[Split, Path],
    task: TaskSettings,
    identity: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    table, job, tested = pq.read_table(candidates), read_json(answering), {}
    job.pop("queries", None)  # They are other people's texts, and a record is published.
    if settings["method"] == "audit":
        made, sample = auditing_task(paths, task, settings["planted_errors"]), "planted"
        scored = score_audit(made, table)
    else:
        made, sample, min_confidence = filling_task(paths, task), "scored", None
        if backtest and outcomes:
            tested, min_confidence = read_json(backtest), settings["fill"]["min_confidence"]
            cells = [Query(*cell) for cell in tested.pop("tested")]
            for relation in tested["relations"]:
                del relation["note"]  # It may quote a cell.
            del tested["models"]
            if threshold := best_threshold(made, pq.read_table(outcomes), cells):
                job["threshold"] = {"metric": made.tuned, "value": threshold, "cells": len(cells)}
        scored = score_filling(made, table, min_confidence, job.get("threshold", {}).get("value"))
        if settings["method"] in ("best_passage", "fill_with_docs"):
            scored.metrics.update(reading_metrics(made, scored.answers, documents_of(paths, task)))
    write_parquet(scored.answers, answers)
    write_parquet(_without_texts(scored.answers), scores)
    content = Record(
        **identity,
        shots="full",
        seed=task.seed,
        settings=settings,
        data={
            "files": raw_file_facts(manifest),
            "known_triples": len(made.kb.triples),
            "empty_answers": sum(not answer for answer in made.answers.values()),
            "samples": {
                sample: {"rows": len(made.answers), "checksum": digest(list(made.answers.items()))}
            },
        },
        models=job.pop("models", {}),
        **code_versions(),
        training=tested,
        prediction=job,
        metrics=scored.metrics,
        signatures={},
    )
    write_record(content, record)


def _without_texts(answers: pa.Table) -> pa.Table:
    """Return what is published of the candidates, with a number in each query's place."""
    numbers: dict[Query, int] = {}
    queries = [numbers.setdefault(query, len(numbers) + 1) for query in to_queries(answers)]
    columns = [name for name in ("confidence", "kept", "right") if name in answers.column_names]
    return answers.select(columns).add_column(0, "query", pa.array(queries, pa.int32()))
