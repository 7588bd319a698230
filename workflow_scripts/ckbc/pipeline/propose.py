"""Proposing: from queries and their cases to a table of their likeliest objects."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import pyarrow as pa

from ckbc.config.settings import DecodingSettings
from ckbc.kb.triples import Query
from ckbc.models.interface import Prompt
from ckbc.pipeline.candidates import candidate_table
from ckbc.pipeline.prompts import Generator
from ckbc.progress import Progress
from ckbc.retrieval.sources import CaseSource, query_seed


def propose(
    generator: Generator,
    queries: Sequence[Query],
    source: CaseSource,
    settings: DecodingSettings,
    seed: int,
    references: Mapping[Query, Sequence[str]] | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """Return each distinct query's samples or beams, and the loss of any `references`."""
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
    counts = [count for drawn in generations for count in drawn.values()]
    table = table.append_column("samples", pa.array(counts, pa.int32()))
    if losses := [loss for drawn, loss in answers if loss for _ in drawn]:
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
