"""Proposing for a harvest: many different objects for each query, by sampling or by a search.

An object's `score` is its probability per token. The work goes in blocks of queries, and a killed
call goes on after its last.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from ckbc.config.schema import HarvestSampling
from ckbc.config.settings import DecodingSettings, PromptSettings, SearchSettings
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import Query
from ckbc.models.harvester import HarvesterDescription
from ckbc.models.interface import Generation, LanguageModel
from ckbc.pipeline.candidates import candidate_table
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.prompts import Generator, PromptTemplate
from ckbc.resuming import WorkDir
from ckbc.retrieval.cases import CasesByQuery
from ckbc.retrieval.sources import query_seed

QUERIES_PER_BLOCK = 32
_LINES = PromptSettings(
    opening="", closing="", case="{sentence}", query="{sentence}", nearest_last=True, lines=True
)


def prompt_for(sampling: HarvestSampling | None) -> PromptSettings | None:
    """Return the prompt settings to open the model with. A sample's context has a line a triple."""
    return _LINES if sampling else None


def propose_many(
    model: LanguageModel,
    description: HarvesterDescription,
    contexts: CasesByQuery,
    queries: Sequence[Query],
    search: SearchSettings,
    sampling: HarvestSampling | None,
    workdir: WorkDir,
) -> Iterator[pa.Table]:
    """Yield the candidates of each block of queries, by sampling if given and else by search."""
    if sampling:
        generator = Generator(model, PromptTemplate(_LINES, description.wording))
        decoding = DecodingSettings(
            method="generate",
            samples=sampling.samples,
            top_k=sampling.top_k,
            beams=1,
            max_new_tokens=search.max_new_tokens,
            require_word=True,
            avoid_subject=False,
        )
        seeds = {
            query: query_seed(query, description.settings.seed, "decoding") for query in queries
        }
        shown = {query: generator.cases_that_fit(query, contexts[query]) for query in queries}
        model.announce(
            ((generator.prompt(query, shown[query]), seeds[query]) for query in shown), decoding
        )
        propose = partial(_sample, generator, shown, seeds, decoding)
    else:
        harvester = Harvester(model, description.settings, description.wording, contexts)
        harvester.check_lengths(queries, search.max_new_tokens)
        orders = (
            harvester.prompts(query, search.orders, search.max_new_tokens) for query in queries
        )
        model.announce(((prompt, "") for _, prompts in orders for prompt in prompts), search)
        propose = partial(_search, harvester, search)
    return workdir.in_blocks(
        "Harvesting query", queries, QUERIES_PER_BLOCK, propose, search, sampling
    )


def shard_of(queries: list[Query], number: int, count: int) -> list[Query]:
    """Return shard `number` of `count`. It is whole blocks, so batches are those of one job."""
    blocks = math.ceil(len(queries) / QUERIES_PER_BLOCK)
    start, end = (QUERIES_PER_BLOCK * (blocks * edge // count) for edge in (number - 1, number))
    return queries[start:end]


def _sample(
    generator: Generator,
    shown: CasesByQuery,
    seeds: dict[Query, str],
    decoding: DecodingSettings,
    queries: Sequence[Query],
) -> pa.Table:
    prompts = [generator.template.fill(query, shown[query]) for query in queries]
    answers = generator.model.generate(prompts, decoding, [seeds[query] for query in queries])
    objects = (rank_objects([answer.generations]) for answer in answers)
    return candidate_table(dict(zip(queries, objects, strict=True)), shown)


def _search(harvester: Harvester, search: SearchSettings, queries: Sequence[Query]) -> pa.Table:
    shown, orders = {}, {}
    for query in queries:
        shown[query], orders[query] = harvester.prompts(query, search.orders, search.max_new_tokens)
    all_prompts = [prompt for prompts in orders.values() for prompt in prompts]
    found = iter(harvester.model.search(all_prompts, search))
    objects = {query: rank_objects([next(found) for _ in orders[query]]) for query in queries}
    return candidate_table(objects, shown)


def rank_objects(by_prompt: Sequence[Iterable[Generation]]) -> list[tuple[str, float | None, bool]]:
    """Return each (object, score, cut off) that one query's prompts gave, best first.

    The score is the mean over the prompts of exp(its best score there), or of 0. Where a server
    gave no scores there is none, and those that more prompts gave come first.
    """
    scores: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(by_prompt))
    whole, scored = set(), True
    for prompt, generations in enumerate(by_prompt):
        for text, score, cut_off in generations:
            object_, scored = normalise_space(text), scored and (score is not None or not text)
            # The token limit can fall inside a character, which then reads as U+FFFD.
            if any(map(str.isalnum, object_)) and object_.isprintable() and "\ufffd" not in object_:
                scores[object_][prompt] = max(scores[object_][prompt], math.exp(score or 0))
                if not cut_off:
                    whole.add(object_)
    means = {text: sum(values) / len(values) for text, values in scores.items()}
    ranked = sorted(scores, key=lambda text: -sum(scores[text]))
    return [(text, means[text] if scored else None, text not in whole) for text in ranked]
