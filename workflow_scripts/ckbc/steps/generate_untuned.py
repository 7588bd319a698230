"""Generate a harvest's candidates with an untuned model: in any precision, and by sampling too."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ckbc.experiments.schema import HarvestSampling
from ckbc.kb.sampling import sample_queries
from ckbc.kb.templates import phrases_for
from ckbc.kb.triples import Query, distinct_queries, read_parquet_triples, write_parquet
from ckbc.models.harvester import HarvesterDescription, read_harvester
from ckbc.models.interface import Generation, LanguageModel
from ckbc.models.local.model import LocalModel
from ckbc.models.server import served
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA, candidate_table, rows_by_query
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.prompts import Generator, PromptTemplate
from ckbc.pipeline.propose import QUERIES_PER_BLOCK, over_orders, propose, propose_diverse, shard_of
from ckbc.provenance import write_summary
from ckbc.resuming import Workplace
from ckbc.retrieval.cases import CasesByQuery, read_cases
from ckbc.retrieval.sources import StoredCases
from ckbc.settings import (
    DecodingSettings,
    Hardware,
    Precision,
    PromptSettings,
    SearchSettings,
    Server,
)

_LINES = PromptSettings(
    opening="", closing="", case="{sentence}", query="{sentence}", nearest_last=True, lines=True
)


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
    triples = read_parquet_triples(split)
    queries = shard_of(
        distinct_queries(sample_queries(triples, count, seed) if count else triples), *shard
    )
    description, cases = read_harvester(model), read_cases(contexts)
    pretrained, prompt = description.pretrained, _LINES if sampling else None
    untuned: LanguageModel = (
        served(pretrained, server)
        if pretrained.is_served
        else LocalModel(
            pretrained.folder(), device, hardware.inference_batch_size, prompt, precision
        )
    )
    if sampling:
        decoding = DecodingSettings(
            **dict(sampling),
            method="generate",
            beams=1,
            max_new_tokens=search.max_new_tokens,
            require_word=True,
            avoid_subject=False,
        )
        blocks = workplace.in_blocks(
            "Harvesting query",
            queries,
            QUERIES_PER_BLOCK,
            lambda block: _sampled(untuned, description, cases, decoding, block),
        )
    else:
        harvester = Harvester(untuned, description.settings, description.templates, cases)
        blocks = propose_diverse(harvester, queries, search, workplace)
    write_parquet(pa.concat_tables([CANDIDATE_SCHEMA.empty_table(), *blocks]), candidates)
    write_summary(summary, {"queries": queries, "precision": untuned.precision}, device)


def _sampled(
    model: LanguageModel,
    description: HarvesterDescription,
    cases: CasesByQuery,
    decoding: DecodingSettings,
    queries: Sequence[Query],
) -> pa.Table:
    """Each query's distinct samples, scored as if one order of a search had found them."""
    templates = description.templates
    generator = Generator(model, PromptTemplate(_LINES, phrases_for(templates, {}), templates))
    drawn = propose(generator, queries, StoredCases(cases), decoding, description.settings.seed)
    found = list(
        map(Generation, *(drawn[key].to_pylist() for key in ("object", "score", "cut_off")))
    )
    objects = {
        query: over_orders([[found[row] for row in rows]])
        for query, rows in rows_by_query(drawn).items()
    }
    shown = {query: generator.cases_that_fit(query, cases[query]) for query in objects}
    return candidate_table(objects, shown)
