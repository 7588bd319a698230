"""A query's nearest cases in a knowledge base, with no trained model."""

from collections.abc import Sequence

from ckbc.api.inputs import checked_phrases
from ckbc.api.recipes import FitRecipe
from ckbc.devices import choose_device
from ckbc.kb.triples import Query, Triple
from ckbc.pipeline.retrieve import Searcher
from ckbc.pretrained import fetch_retriever
from ckbc.retrieval.cases import Case
from ckbc.retrieval.index import CaseIndex


def nearest_cases(
    triples: Sequence[Triple], query: Query, count: int, recipe: FitRecipe
) -> list[Case]:
    entry = recipe.retriever
    retriever = fetch_retriever(entry.kind, entry.name, entry.case_encoder)
    device = choose_device(recipe.config.device, insist=True)
    searcher = Searcher(retriever, checked_phrases(triples, {}), device)
    # Only the query's relation is searched, so only it is embedded.
    case_base = searcher.case_base(
        triple for triple in triples if triple.relation == query.relation
    )
    return searcher.nearest(CaseIndex.in_memory(case_base, "relation"), [query], count)[query]
