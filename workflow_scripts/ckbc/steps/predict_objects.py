"""Generate an object for each test query, and score the true ones."""

from pathlib import Path

from ckbc.config.settings import CaseSettings, DecodingSettings, Hardware, Server
from ckbc.kb.triples import objects_by_query, read_parquet_triples, write_parquet
from ckbc.models import Runtime
from ckbc.models.folder import ModelFolder
from ckbc.pipeline.candidates import as_predictions
from ckbc.pipeline.prompts import Generator
from ckbc.pipeline.propose import propose
from ckbc.pipeline.select import choose
from ckbc.progress import Progress
from ckbc.provenance import write_summary
from ckbc.retrieval.cases import read_cases
from ckbc.retrieval.learned import LearnedCases
from ckbc.retrieval.own import own_cases
from ckbc.retrieval.sources import case_source


def main(
    model: Path,
    test: Path,
    base: Path,
    cases: list[Path],
    predictions: Path,
    summary: Path,
    own_source: CaseSettings | None,
    decoding: DecodingSettings,
    server: Server | None,
    hardware: Hardware,
    device: str,
) -> None:
    folder = ModelFolder.open(model)
    trained, settings = folder.description, folder.description.settings.cases
    references, known = objects_by_query(read_parquet_triples(test)), read_parquet_triples(base)
    queries, retrieved = list(references), read_cases(cases)
    if settings.learning:
        learned = LearnedCases(folder.retriever(), known, trained.phrases, settings, device)
        retrieved = learned.nearest(queries, settings.count)
    if own_source:  # From the config, since what a model folder names is never run.
        retrieved = own_cases(own_source, known, queries, trained.seed)
    source = case_source(settings, known, retrieved, trained.seed)

    runtime = Runtime(device, hardware.inference_batch_size, server)
    loaded = folder.load_model(runtime, decoding.precision)
    generator = Generator.described(loaded, trained)
    progress = Progress("Generating", len(queries))
    candidates = propose(generator, queries, source, decoding, trained.seed, references, progress)
    answers = as_predictions(choose(candidates, decoding))
    write_parquet(answers, predictions)
    facts = {
        "models": trained.model_dump(include={"pretrained", "retriever"}),
        "queries_without_cases": answers["cases"].to_pylist().count([]),
        "precision": loaded.precision,
    }
    write_summary(summary, facts, device)
