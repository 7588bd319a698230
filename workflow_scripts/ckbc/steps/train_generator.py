"""Fine-tune a generator on a sample, resuming from its checkpoint if it has one."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.config.settings import Hardware, ModelSettings
from ckbc.files import digest, read_json
from ckbc.kb.triples import distinct_queries, read_parquet_triples
from ckbc.kb.wording import Wording
from ckbc.models import Runtime
from ckbc.models.folder import Description, save_model
from ckbc.own_code import checksums
from ckbc.pipeline.fitting import fit_generator, load_pretrained
from ckbc.provenance import write_summary
from ckbc.resuming import WorkDir
from ckbc.retrieval.cases import case_base_of, read_cases
from ckbc.retrieval.own import own_cases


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
    workdir: WorkDir,
) -> None:
    wording = Wording.resolve(read_json(dataset)["relations"], phrases, templates)
    description = Description(
        settings=settings,
        seed=seed,
        phrases=wording.phrases,
        templates=wording.templates,
        weights="pretrained" if settings.trains_nothing else "own",
        pretrained=read_json(pretrained),
        retriever=retriever and read_json(retriever),
    )
    examples, held_out = read_parquet_triples(train), read_parquet_triples(dev)
    cases = read_cases([*train_cases, *dev_cases])
    case_base = pq.read_table(vectors) if vectors else case_base_of(examples)
    facts = {"settings_digest": digest(settings), "own_code": checksums(*settings.cases.own_code)}
    if settings.trains_nothing:
        save_model(model, None, description, case_base)
        curves: dict[str, list] = {"dev_losses": [], "train_losses": []}
        write_summary(summary, {"steps": 0, "best_step": 0, "seconds": 0, **curves, **facts})
        return
    if settings.cases.own_code:
        cases = own_cases(settings.cases, examples, distinct_queries(examples + held_out), seed)
    generator = load_pretrained(description, Runtime(device, hardware.inference_batch_size))
    fitted = fit_generator(generator, description, examples, held_out, cases, case_base, workdir)
    save_model(model, generator, fitted.description, fitted.case_base)
    write_summary(summary, fitted.summary | facts, device)
