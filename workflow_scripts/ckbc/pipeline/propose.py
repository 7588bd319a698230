"""Proposing: from queries and their cases to a table of candidates."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import pyarrow as pa

from ckbc.kb.reading import normalise_space
from ckbc.kb.triples import Query
from ckbc.models.interface import Generation, Prompt
from ckbc.pipeline.candidates import candidate_table
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.prompts import Generator
from ckbc.progress import Progress
from ckbc.resuming import Workplace
from ckbc.retrieval.sources import CaseSource, query_seed
from ckbc.settings import DecodingSettings, SearchSettings

QUERIES_PER_BLOCK = 32


def propose(
    generator: Generator,
    queries: Sequence[Query],
    source: CaseSource,
    settings: DecodingSettings,
    seed: int,
    references: Mapping[Query, Sequence[str]] | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """Each distinct query's samples or beams. With `references`, also the loss of those objects."""
    shown = {query: generator.cases_that_fit(query, source.cases(query)) for query in queries}
    answers = generator.model.generate(
        [generator.template.fill(query, cases) for query, cases in shown.items()],
        settings,
        [query_seed(query, seed, "decoding") for query in shown],
        [references[query] for query in shown] if references else None,
        progress,
    )
    generations = [answer.generations for answer in answers]
    table = candidate_table(dict(zip(shown, generations, strict=True)), shown)
    counts = [count for own in generations for count in own.values()]
    table = table.append_column("samples", pa.array(counts, pa.int32()))
    if losses := [loss for own, loss in answers if loss for _ in own]:
        table = table.append_column("reference_nats", pa.array(loss.nats for loss in losses))
        table = table.append_column("reference_tokens", pa.array(loss.tokens for loss in losses))
    return table


def announce(
    generator: Generator,
    queries: Sequence[Query],
    find_cases: Callable[[Sequence[Query]], CaseSource],
    settings: DecodingSettings,
    seed: int,
) -> None:
    """Have a server's model say what `propose` will cost. For a local one no case is sought."""

    def asked() -> Iterator[tuple[Prompt, str]]:
        source = find_cases(queries)
        for query in queries:
            yield generator.prompt(query, source.cases(query)), query_seed(query, seed, "decoding")

    generator.model.announce(asked(), settings)


def propose_diverse(
    harvester: Harvester, queries: Sequence[Query], settings: SearchSettings, workplace: Workplace
) -> Iterator[pa.Table]:
    """Many different objects for each query, in blocks. A killed call goes on after its last."""

    def search(block: Sequence[Query]) -> pa.Table:
        shown, prompts = {}, {}
        for query in block:
            shown[query], prompts[query] = harvester.prompts(
                query, settings.orders, settings.max_new_tokens
            )
        found = iter(
            harvester.model.search([one for own in prompts.values() for one in own], settings)
        )
        objects = {query: over_orders([next(found) for _ in own]) for query, own in prompts.items()}
        return candidate_table(objects, shown)

    harvester.check_lengths(queries, settings.max_new_tokens)
    orders = (harvester.prompts(one, settings.orders, settings.max_new_tokens) for one in queries)
    harvester.model.announce(((prompt, "") for _, own in orders for prompt in own), settings)
    return workplace.in_blocks("Harvesting query", queries, QUERIES_PER_BLOCK, search, settings)


def shard_of(queries: list[Query], number: int, count: int) -> list[Query]:
    """The share of shard 1 to `count`. It is whole blocks, so batches are those of a single job."""
    blocks = math.ceil(len(queries) / QUERIES_PER_BLOCK)
    start, end = (QUERIES_PER_BLOCK * (blocks * edge // count) for edge in (number - 1, number))
    return queries[start:end]


def over_orders(orders: Sequence[Sequence[Generation]]) -> list[tuple[str, float | None, bool]]:
    """Each (object, score, cut off) that the searches with a context's orders found, best first.

    The score is the mean over the orders of exp(its best score there), or of 0. Where a server
    gave no scores there is none, and those that more orders found come first.
    """
    scores: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(orders))
    whole = set()
    for order, found in enumerate(orders):
        for text, score, cut_off in found:
            object_ = normalise_space(text)
            # The token limit can fall inside a character, which then reads as U+FFFD.
            if any(map(str.isalnum, object_)) and object_.isprintable() and "\ufffd" not in object_:
                scores[object_][order] = max(scores[object_][order], math.exp(score or 0))
                if not cut_off:
                    whole.add(object_)
    ranked = sorted(scores.items(), key=lambda item: -sum(item[1]))
    scored = all(one.score is not None for found in orders for one in found if one.text)
    return [
        (text, sum(own) / len(own) if scored else None, text not in whole) for text, own in ranked
    ]
