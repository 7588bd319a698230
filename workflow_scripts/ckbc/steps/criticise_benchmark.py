"""Have a knowledge base's critic judge labelled triples, as a baseline for the verifier."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from ckbc.evaluation.benchmark import dev_cut, rows_of, wording_of
from ckbc.files import read_json
from ckbc.kb.triples import Triple, write_parquet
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

    def confidences_of(triples: Sequence[Triple]) -> list[float]:
        # From 0.5 up are just the triples that it accepts.
        return (model.logits(triples).double() - model.threshold).sigmoid().tolist()

    rows = rows_of(benchmark, split, count, seed)
    write_parquet(with_confidence(rows, confidences_of), confidences)
    cut = dev_cut(benchmark, count, seed, confidences_of)
    write_summary(summary, {"critic": read_json(training), "cut": cut}, device)
