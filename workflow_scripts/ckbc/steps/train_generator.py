"""Fine-tune a generator on a sample, going on from its checkpoint if it has one."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.devices import describe
from ckbc.files import read_json, write_json
from ckbc.kb.phrases import phrases_for
from ckbc.kb.triples import read_parquet_triples
from ckbc.models.folder import Description, save_model
from ckbc.pipeline.fitting import fit_generator, load_pretrained
from ckbc.provenance import provenance
from ckbc.resuming import Workplace
from ckbc.retrieval.cases import read_cases
from ckbc.retrieval.vectors import case_base_of
from ckbc.settings import Hardware, ModelSettings


def main(
    train: Path,
    dev: Path,
    dataset: Path,
    pretrained: Path,
    retriever: Path | None,
    vectors: Path | None,
    train_cases: list[Path],
    dev_cases: list[Path],
    model: Path,
    summary: Path,
    settings: ModelSettings,
    phrases: dict[str, str],
    templates: dict[str, str],
    seed: int,
    hardware: Hardware,
    device: str,
    workplace: Workplace,
) -> None:
    description = Description(
        settings=settings,
        seed=seed,
        phrases=phrases_for(read_json(dataset)["relations"], phrases),
        templates=templates,
        pretrained=read_json(pretrained),
        retriever=retriever and read_json(retriever),
    )
    examples, held_out = read_parquet_triples(train), read_parquet_triples(dev)
    cases = read_cases([*train_cases, *dev_cases])
    case_base = pq.read_table(vectors) if vectors else case_base_of(examples)
    generator = load_pretrained(description, device, hardware.inference_batch_size)
    fitted = fit_generator(generator, description, examples, held_out, cases, case_base, workplace)
    save_model(model, generator, fitted.description, fitted.case_base)
    write_json(summary, {"format_version": 1} | fitted.summary | describe(device) | provenance())
