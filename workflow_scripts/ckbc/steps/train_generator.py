"""Fine-tune a generator on a sample, going on from its checkpoint if it has one."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.files import read_json
from ckbc.kb.templates import phrases_for
from ckbc.kb.triples import read_parquet_triples
from ckbc.models.folder import Description, save_model
from ckbc.pipeline.fitting import fit_generator, load_pretrained, unfitted
from ckbc.provenance import write_summary
from ckbc.resuming import Workplace
from ckbc.retrieval.cases import case_base_of, read_cases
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
    if settings.trains_nothing:
        save_model(model, None, unfitted(description), case_base)
        write_summary(summary, {"steps": 0, "best_step": 0, "seconds": 0, "dev_losses": []})
        return
    generator = load_pretrained(description, device, hardware.inference_batch_size)
    fitted = fit_generator(generator, description, examples, held_out, cases, case_base, workplace)
    save_model(model, generator, fitted.description, fitted.case_base)
    write_summary(summary, fitted.summary, device)
