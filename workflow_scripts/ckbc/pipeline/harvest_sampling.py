"""Harvesting by sampling: an untuned model continues a list of similar facts, many times over."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from ckbc.kb.templates import phrases_for
from ckbc.kb.triples import Query
from ckbc.models.harvester import HarvesterDescription
from ckbc.models.interface import Generation, LanguageModel
from ckbc.pipeline.candidates import candidate_table, rows_by_query
from ckbc.pipeline.prompts import Generator, PromptTemplate
from ckbc.pipeline.propose import QUERIES_PER_BLOCK, over_orders, propose
from ckbc.resuming import Workplace
from ckbc.retrieval.cases import CasesByQuery
from ckbc.retrieval.sources import StoredCases
from ckbc.settings import DecodingSettings, PromptSettings

LINES = PromptSettings(
    opening="", closing="", case="{sentence}", query="{sentence}", nearest_last=True, lines=True
)
"""The prompt that the model must have been opened with."""


def propose_sampled(
    model: LanguageModel,
    description: HarvesterDescription,
    cases: CasesByQuery,
    queries: Sequence[Query],
    workplace: Workplace,
    *,
    samples: int,
    top_k: int,
    max_new_tokens: int,
) -> Iterator[pa.Table]:
    """Each query's distinct samples, in blocks, scored as if one order of a search found them."""
    templates = description.templates
    generator = Generator(model, PromptTemplate(LINES, phrases_for(templates, {}), templates))
    decoding = DecodingSettings(
        method="generate",
        samples=samples,
        top_k=top_k,
        beams=1,
        max_new_tokens=max_new_tokens,
        require_word=True,
        avoid_subject=False,
    )

    def sample(block: Sequence[Query]) -> pa.Table:
        drawn = propose(generator, block, StoredCases(cases), decoding, description.settings.seed)
        found = list(
            map(Generation, *(drawn[key].to_pylist() for key in ("object", "score", "cut_off")))
        )
        objects = {
            query: over_orders([[found[row] for row in rows]])
            for query, rows in rows_by_query(drawn).items()
        }
        shown = {query: generator.cases_that_fit(query, cases[query]) for query in objects}
        return candidate_table(objects, shown)

    return workplace.in_blocks("Harvesting query", queries, QUERIES_PER_BLOCK, sample)
