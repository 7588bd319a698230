"""Measure how many of a run's generations the critic accepts."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.evaluation.record import Accuracy
from ckbc.files import read_json, sha256, write_json
from ckbc.models.critic import Critic
from ckbc.pipeline.verify import with_verdicts


def main(
    record: Path, queries: Path, critic: Path, training: Path, accuracy: Path, device: str
) -> None:
    judged = with_verdicts(pq.read_table(queries), Critic.load(critic, device).accepts)
    content = Accuracy(
        record_sha256=sha256(record),
        accuracy=100 * sum(judged["accepted"].to_pylist()) / len(judged),
        critic=read_json(training),
    )
    write_json(accuracy, content.model_dump())
