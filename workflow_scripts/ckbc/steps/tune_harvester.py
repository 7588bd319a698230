"""Tune a prefix, or a whole model, on a dataset's sentences."""

from pathlib import Path

from ckbc.config.settings import Hardware, HarvesterSettings
from ckbc.files import read_json
from ckbc.kb.triples import read_parquet_triples
from ckbc.kb.wording import Wording
from ckbc.models import Runtime
from ckbc.models.harvester import HarvesterDescription, load_harvester, save_harvester
from ckbc.models.local.model import trainable
from ckbc.pipeline.tuning import tune_harvester
from ckbc.provenance import write_summary
from ckbc.resuming import WorkDir
from ckbc.retrieval.cases import read_cases


def main(
    train: Path,
    dev: Path,
    dataset: Path,
    contexts: list[Path],
    pretrained: Path,
    model: Path,
    summary: Path,
    settings: HarvesterSettings,
    templates: dict[str, str],
    phrases: dict[str, str],
    hardware: Hardware,
    device: str,
    workdir: WorkDir,
) -> None:
    wording = Wording.resolve(read_json(dataset)["relations"], phrases, templates)
    description = HarvesterDescription(
        settings=settings, pretrained=read_json(pretrained), templates=wording.templates
    )
    harvester, outcome = None, {}
    if not description.pretrained.is_served and settings.tuning.method != "none":
        examples, held_out = read_parquet_triples(train), read_parquet_triples(dev)
        harvester = trainable(
            load_harvester(description, Runtime(device, hardware.inference_batch_size))
        )
        outcome = tune_harvester(
            harvester, description, examples, held_out, read_cases(contexts), workdir
        )
    save_harvester(model, harvester, description)
    facts = {"pretrained": description.pretrained.model_dump(), **outcome}
    write_summary(summary, facts, device)
