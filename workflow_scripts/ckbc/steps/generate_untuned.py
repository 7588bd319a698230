"""Generate a harvest's candidates with an untuned model: in any precision, and by sampling too."""

from pathlib import Path

import pyarrow as pa

from ckbc.experiments.schema import HarvestSampling
from ckbc.kb.triples import write_parquet
from ckbc.models.harvester import open_harvester, read_harvester
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.harvest_sampling import LINES, propose_sampled
from ckbc.pipeline.propose import propose_diverse
from ckbc.provenance import write_summary
from ckbc.resuming import Workplace
from ckbc.retrieval.cases import read_cases
from ckbc.settings import Hardware, Precision, SearchSettings, Server
from ckbc.steps.generate_candidates import queries_of_shard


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
    workplace: Workplace,
) -> None:
    queries = queries_of_shard(split, count, seed, shard)
    description, cases = read_harvester(model), read_cases(contexts)
    size, prompt = hardware.inference_batch_size, LINES if sampling else None
    untuned = open_harvester(description, device, size, None, server, prompt, precision)
    if sampling:
        drawing = {**dict(sampling), "max_new_tokens": search.max_new_tokens}
        blocks = propose_sampled(untuned, description, cases, queries, workplace, **drawing)
    else:
        harvester = Harvester(untuned, description.settings, description.templates, cases)
        blocks = propose_diverse(harvester, queries, search, workplace)
    write_parquet(pa.concat_tables([CANDIDATE_SCHEMA.empty_table(), *blocks]), candidates)
    write_summary(summary, {"queries": queries, "precision": untuned.precision}, device)
