"""Have a knowledge base's critic judge labelled triples, as a baseline for the verifier."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.evaluation.benchmark import rows_of, wording_of
from ckbc.files import read_json
from ckbc.kb.triples import write_parquet
from ckbc.models.critic import Critic
from ckbc.pipeline.verify import with_confidence
from ckbc.provenance import write_summary


def main(
    labelled: Path,
    critic: Path,
    training: Path,
    confidences: Path,
    summary: Path,
    split: str,
    count: int | None,
    seed: int,
    templates: dict[str, str],
    phrases: dict[str, str],
    device: str,
) -> None:
    benchmark, model = pq.read_table(labelled), Critic.load(critic, device)
    model.wording = wording_of(benchmark, templates, phrases)
    judged = with_confidence(
        rows_of(benchmark, split, count, seed),
        # From 0.5 up are just the triples that it accepts.
        lambda triples: (model.logits(triples).double() - model.threshold).sigmoid().tolist(),
    )
    write_parquet(judged, confidences)
    write_summary(summary, {"critic": read_json(training)}, device)
