"""Train a dataset's critic, set its threshold on dev, and measure it on the other splits."""

from pathlib import Path

from ckbc.config.settings import CriticSettings
from ckbc.files import read_json
from ckbc.kb.splits import read_labels
from ckbc.kb.triples import read_parquet_triples
from ckbc.kb.wording import Wording
from ckbc.pretrained import Pretrained
from ckbc.provenance import write_summary
from ckbc.resuming import WorkDir
from ckbc.training.critic import train_critic


def main(
    train: Path,
    dev: Path,
    test: Path,
    labels: Path,
    pretrained: Path,
    model: Path,
    record: Path,
    dataset: str,
    settings: CriticSettings,
    templates: dict[str, str],
    phrases: dict[str, str],
    device: str,
    workdir: WorkDir,
) -> None:
    paths = {"train": train, "dev": dev, "test": test}
    splits = {name: read_parquet_triples(path) for name, path in paths.items()}
    labelled, encoder = read_labels(labels), Pretrained(**read_json(pretrained))
    relations = {triple.relation for split in splits.values() for triple in split}
    relations |= {triple.relation for rows in labelled.values() for triple, _ in rows}
    wording = Wording.resolve(relations, phrases, templates)
    facts = {"dataset": dataset, "settings": settings.model_dump(), "encoder": encoder.model_dump()}
    critic, outcome = train_critic(encoder, wording, splits, labelled, settings, device, workdir)
    critic.save(model)
    write_summary(record, facts | outcome, device)
