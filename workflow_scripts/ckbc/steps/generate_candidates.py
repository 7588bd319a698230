"""Generate many objects for each query of a split, or for a sample of them."""

from pathlib import Path

import pyarrow as pa

from ckbc.config.schema import HarvestSampling
from ckbc.config.settings import Hardware, Precision, SearchSettings, Server
from ckbc.kb.sampling import sample_queries
from ckbc.kb.triples import distinct_queries, read_parquet_triples, write_parquet
from ckbc.models import Runtime
from ckbc.models.harvester import load_harvester, read_harvester
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA
from ckbc.pipeline.propose_many import prompt_for, propose_many, shard_of
from ckbc.provenance import write_summary
from ckbc.resuming import WorkDir
from ckbc.retrieval.cases import read_cases


def main(
    model: Path,
    split: Path,
    contexts: list[Path],
    candidates: Path,
    summary: Path,
    search: SearchSettings,
    sampling: HarvestSampling | None,
    precision: Precision,
    count: int | None,
    seed: int,
    shard: tuple[int, int],
    server: Server | None,
    hardware: Hardware,
    device: str,
    workdir: WorkDir,
) -> None:
    triples = read_parquet_triples(split)
    asked = distinct_queries(sample_queries(triples, count, seed) if count else triples)
    queries, description = shard_of(asked, *shard), read_harvester(model)
    runtime = Runtime(device, hardware.inference_batch_size, server)
    loaded = load_harvester(description, runtime, model, prompt_for(sampling), precision)
    cases = read_cases(contexts)
    blocks = propose_many(loaded, description, cases, queries, search, sampling, workdir)
    write_parquet(pa.concat_tables([CANDIDATE_SCHEMA.empty_table(), *blocks]), candidates)
    write_summary(summary, {"queries": queries, "precision": loaded.precision}, device)
