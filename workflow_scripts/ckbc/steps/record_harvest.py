"""Score a harvest, and write its record."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.evaluation.metrics import harvest_metrics
from ckbc.evaluation.record import Record, code_versions, data_facts, write_record
from ckbc.files import read_json
from ckbc.kb.triples import Query, Triple, read_parquet_triples, to_triples, write_parquet


def main(
    candidates: Path,
    verdicts: Path,
    generation: Path,
    triples: Path,
    filtering: Path,
    critic: Path,
    dataset: Path,
    train: Path,
    held_out: Path,
    tuning: Path,
    retriever: Path,
    judge: Path | None,
    record: Path,
    scores: Path,
    identity: dict[str, Any],
    settings: dict[str, Any],
    official_train_tuples: int | None,
) -> None:
    generated, tuned, judged = read_json(generation), read_json(tuning), judge and read_json(judge)
    queries = [Query(*query) for query in generated.pop("queries")]
    known, true, kept = map(read_parquet_triples, (train, held_out, triples))
    table = pq.read_table(candidates, columns=[*Triple._fields, "score", "cut_off"])
    table = table.append_column("accepted", pq.read_table(verdicts)["accepted"])
    is_kept = pa.array(map(set(kept).__contains__, to_triples(table)), pa.bool_())
    write_parquet(table.append_column("kept", is_kept), scores)

    accepted = set(to_triples(table.filter(table["accepted"])))
    metrics = harvest_metrics(kept, accepted, set(queries), known, true) | {
        "candidates": len(table)
    }
    if judged and judged["score"] is not None:
        metrics["score"] = judged["score"]
    samples: dict[str, list] = {"train": known, "held_out": true, "queries": queries}
    content = Record(
        **identity,
        shots="full",
        seed=settings["seed"],
        settings=settings,
        data=data_facts(read_json(dataset), official_train_tuples, samples),
        models={"pretrained": tuned.pop("pretrained"), "retriever": read_json(retriever)},
        **code_versions(),
        training=tuned,
        prediction=generated,
        metrics=metrics,
        signatures={},
        filter=read_json(filtering),
        critic=read_json(critic),
        judge=judged,
    )
    write_record(content, record)
