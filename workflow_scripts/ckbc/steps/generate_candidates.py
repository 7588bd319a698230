"""Generate many objects for each query of a split, or for a sample of them."""

from pathlib import Path

import pyarrow as pa

from ckbc.kb.sampling import sample_queries
from ckbc.kb.triples import Query, distinct_queries, read_parquet_triples, write_parquet
from ckbc.models.harvester import open_harvester, read_harvester
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.propose import propose_diverse, shard_of
from ckbc.provenance import write_summary
from ckbc.resuming import Workplace
from ckbc.retrieval.cases import read_cases
from ckbc.settings import Hardware, SearchSettings, Server


def main(
    model: Path,
    split: Path,
    contexts: list[Path],
    candidates: Path,
    summary: Path,
    search: SearchSettings,
    count: int | None,
    seed: int,
    shard: tuple[int, int],
    server: Server | None,
    hardware: Hardware,
    device: str,
    workplace: Workplace,
) -> None:
    queries = queries_of_shard(split, count, seed, shard)
    description = read_harvester(model)
    tuned = open_harvester(description, device, hardware.inference_batch_size, model, server)
    harvester = Harvester(tuned, description.settings, description.templates, read_cases(contexts))
    blocks = propose_diverse(harvester, queries, search, workplace)
    write_parquet(pa.concat_tables([CANDIDATE_SCHEMA.empty_table(), *blocks]), candidates)
    write_summary(summary, {"queries": queries}, device)


def queries_of_shard(
    split: Path, count: int | None, seed: int, shard: tuple[int, int]
) -> list[Query]:
    triples = read_parquet_triples(split)
    queries = distinct_queries(sample_queries(triples, count, seed) if count else triples)
    return shard_of(queries, *shard)
