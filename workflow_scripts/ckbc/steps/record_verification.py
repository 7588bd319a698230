"""Measure confidences against their rows' labels, and write the record."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from ckbc.evaluation.benchmark import benchmark_metrics
from ckbc.evaluation.record import Record, code_versions, write_record
from ckbc.files import digest, read_json
from ckbc.kb.triples import write_parquet


def main(
    confidences: Path,
    verification: Path,
    dataset: Path,
    record: Path,
    scores: Path,
    identity: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    rows, judged, data = pq.read_table(confidences), read_json(verification), read_json(dataset)
    # Without the triples' texts, which are other people's: this file is published.
    write_parquet(rows.select(["row", "label", "confidence"]), scores)
    scored = {"rows": len(rows), "checksum": digest(rows.drop_columns("confidence").to_pylist())}
    del data["format_version"]
    content = Record(
        **identity,
        shots="full",
        seed=(settings.get("verify") or settings["critic"])["seed"],
        settings=settings,
        data=data | {"samples": {"scored": scored}},
        models={"pretrained": judged.pop("pretrained", None)},
        **code_versions(),
        training={},
        critic=judged.pop("critic", None),
        prediction=judged,
        metrics=benchmark_metrics(rows, judged["cut"]),
        signatures={},
    )
    write_record(content, record)
