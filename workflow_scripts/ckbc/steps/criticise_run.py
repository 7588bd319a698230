"""Measure how many of a run's generations the critic accepts."""

from pathlib import Path

from ckbc.critic.classifier import Critic
from ckbc.devices import claim_device, prepare_process
from ckbc.evaluation.accuracy import Accuracy
from ckbc.files import read_json, sha256, write_json
from ckbc.kb.triples import read_parquet_triples
from ckbc.settings import Hardware
from ckbc.steps.runner import run


def main(
    record: Path, queries: Path, critic: Path, training: Path, accuracy: Path, hardware: Hardware
) -> None:
    prepare_process()
    generated = read_parquet_triples(queries)
    with claim_device(hardware) as device:
        accepted = Critic.load(critic, device).accepts([one for one in generated if one.object])
    content = Accuracy(
        record_sha256=sha256(record),
        accuracy=100 * sum(accepted) / len(generated),
        critic=read_json(training),
    )
    write_json(accuracy, content.model_dump())


if __name__ == "__main__":
    run(main)
