"""Fine-tune a generator on a sample, going on from its checkpoint if it has one."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.devices import claim_device, describe, prepare_process
from ckbc.files import digest, read_json, remove, sha256, write_json
from ckbc.generator.description import Description
from ckbc.generator.fine_tuning import fine_tune
from ckbc.kb.phrases import phrases_for
from ckbc.kb.triples import read_parquet_triples
from ckbc.provenance import provenance
from ckbc.retrieval.cases import read_cases
from ckbc.retrieval.vectors import case_base_of
from ckbc.settings import Hardware, ModelSettings
from ckbc.steps.runner import run


def main(
    train: Path,
    dev: Path,
    dataset: Path,
    pretrained: Path,
    retriever: Path | None,
    vectors: Path | None,
    cases: list[Path],
    model: Path,
    summary: Path,
    checkpoints: Path,
    settings: ModelSettings,
    phrases: dict[str, str],
    templates: dict[str, str],
    seed: int,
    code: str,
    hardware: Hardware,
) -> None:
    prepare_process()
    description = Description(
        settings=settings,
        seed=seed,
        phrases=phrases_for(read_json(dataset)["relations"], phrases),
        templates=templates,
        pretrained=read_json(pretrained),
        retriever=retriever and read_json(retriever),
    )
    stamp = digest(description.model_dump(), code, [sha256(path) for path in (train, dev, *cases)])
    examples = read_parquet_triples(train)
    retrieved = {query: found for path in cases for query, found in read_cases(path).items()}
    with claim_device(hardware, insist=True) as device:
        outcome = fine_tune(
            description,
            examples,
            read_parquet_triples(dev),
            retrieved,
            pq.read_table(vectors) if vectors else case_base_of(examples),
            device,
            hardware.inference_batch_size,
            checkpoints,
            stamp,
            model,
        )
    write_json(summary, {"format_version": 1} | outcome | describe(device) | provenance())
    remove(checkpoints)


if __name__ == "__main__":
    run(main)
