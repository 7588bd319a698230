"""Running a researcher's own case source, with the same scope and exclusions as any other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from ckbc.config.settings import CaseSettings
from ckbc.errors import CkbcError
from ckbc.kb.triples import Query, Triple
from ckbc.own_code import load_callable
from ckbc.progress import Progress
from ckbc.retrieval.cases import Case, pool_of


def own_cases(
    settings: CaseSettings, case_base: Iterable[Triple], queries: Iterable[Query], seed: int
) -> dict[Query, list[Case]]:
    """Return each query's first `count` cases, from its `scope` and with another subject."""
    pools, asked = defaultdict(list), defaultdict(list)
    for triple in sorted(set(case_base)):
        pools[pool_of(triple.relation, settings.scope)].append(triple)
    found: dict[Query, list[Case]] = {query: [] for query in queries}
    for query in found:
        if (name := pool_of(query.relation, settings.scope)) in pools:
            asked[name].append(query)
    progress = Progress("Choosing cases", sum(map(len, asked.values())))
    for name, pool_queries in asked.items():
        ranking = load_callable(
            settings.source, pools[name], parameters=settings.parameters, seed=seed
        )
        for query in pool_queries:
            cases = _as_cases(ranking(query), settings.source)
            # A case with the query's subject would show a training example its own answer.
            others = (case for case in cases if case.subject != query.subject)
            found[query] = list(islice(others, settings.count))
            progress.advance(1)
    return found


def _as_cases(ranked: Any, source: str) -> Iterator[Case]:
    for triple in ranked if isinstance(ranked, Iterable) else [ranked]:
        is_row = isinstance(triple, Sequence) and not isinstance(triple, str) and len(triple) == 3
        if not is_row or not all(isinstance(text, str) for text in triple):
            raise CkbcError(
                f"The case source {source} gave {triple!r:.80}. It should return triples of "
                "subject, relation and object, the best first."
            )
        yield Case._make((*triple, None))
