"""`ckbc.harvest`: holding subjects out of a knowledge base, tuning, proposing and filtering."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ckbc.api.arguments import Wording
from ckbc.api.estimates import announce_harvest
from ckbc.api.recipes import HarvestRecipe, VerifyRecipe
from ckbc.devices import choose_device, with_gradients
from ckbc.kb.reading.results import summarise
from ckbc.kb.sampling import hold_out_subjects
from ckbc.kb.templates import Sentences
from ckbc.kb.triples import Query, Triple, distinct_queries
from ckbc.models.harvester import HarvesterDescription, open_harvester, save_harvester
from ckbc.models.local.model import LocalModel
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA, rows_by_query
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.propose import propose_diverse
from ckbc.pipeline.retrieve import Searcher
from ckbc.pipeline.select import filter_harvest, most_confident
from ckbc.pipeline.tuning import METHOD_VERSION, tune_harvester, tuning_samples
from ckbc.pretrained import announce_downloads, fetch, fetch_retriever
from ckbc.resuming import Workplace
from ckbc.retrieval.cases import cases_in, cases_table

log = logging.getLogger(__name__)

_LEAST_CONFIDENCE = 0.5


def hold_out(triples: Sequence[Triple], recipe: HarvestRecipe) -> tuple[list[Triple], list[Triple]]:
    """The train and dev sets. Without tuning there is no need for the second."""
    settings, share = recipe.settings, recipe.config.harvest.command.dev_share
    if settings.tuning.method == "none":
        return list(triples), []
    return hold_out_subjects(triples, share, settings.seed, settings.tuning.dev_texts)


@with_gradients()
def harvest_triples(
    triples: Sequence[Triple],
    queries: Sequence[Query],
    sentences: Sentences,
    recipe: HarvestRecipe,
    folder: Path,
) -> pa.Table:
    """Each finished stage is saved in `folder`, and a second call goes on from there."""
    config, settings, entry = recipe.config, recipe.settings, recipe.retriever
    device = choose_device(config.device, insist=True)
    train, dev = hold_out(triples, recipe)
    with_passages = [triple for own in tuning_samples(train, dev, settings) for triple in own]
    announce_downloads(recipe.model.source, entry.name)
    description = HarvesterDescription(
        settings=settings.for_tuning(),
        pretrained=fetch(recipe.model.source),
        templates=sentences.templates,
    )
    retriever = fetch_retriever(**dict(entry))
    workplace = Workplace(
        folder,
        METHOD_VERSION,
        description,
        retriever,
        train,
        dev,
        *filter(None, [recipe.model.server]),
    )
    saved = workplace.path("model")
    tuned = saved.exists()
    model = open_harvester(
        description,
        device,
        config.inference_batch_size,
        saved if tuned else None,
        config.server_of(recipe.model),
    )
    if isinstance(model, LocalModel):
        announce_harvest(model, recipe, triples, len(queries), tuned)

    asked = list(dict.fromkeys([*distinct_queries(with_passages), *queries]))
    searcher, count = Searcher(retriever, {}, device), settings.contexts.most
    contexts = cases_in(
        workplace.table(lambda: cases_table(searcher.contexts(train, asked, count)), asked)
    )
    harvester = Harvester(model, settings, description.templates, contexts)
    harvester.check_lengths(queries, settings.search.max_new_tokens)
    if isinstance(model, LocalModel) and not tuned:
        summary = tune_harvester(model, description, train, dev, contexts, workplace)
        if broken := summary.get("triples_with_breaks"):
            log.info(f"{broken:,} triples have a comma or a break, and were not tuned on.")
        save_harvester(saved, model, description)
    candidates = propose_diverse(harvester, queries, settings.search, workplace)
    kept = filter_harvest(candidates, settings.filter, triples)
    log.info(f"Harvested {summarise(len(kept.rows), 'triple', kept.left_out)}.")
    return pa.Table.from_batches(kept.batches(), CANDIDATE_SCHEMA).drop_columns("cut_off")


def verified_harvest(
    harvested: pa.Table,
    triples: Sequence[Triple],
    queries: Sequence[Query],
    wording: Wording,
    recipe: VerifyRecipe,
    min_confidence: float | None,
) -> pa.Table:
    """Those that are likely enough, the likeliest first."""
    from ckbc.api.verifying import SCALE_IS_A_GUESS, open_verifier
    from ckbc.pipeline.verify import with_confidence

    least = _LEAST_CONFIDENCE if min_confidence is None else min_confidence
    verifier = open_verifier(recipe, wording.guessed(), triples)
    kept = most_confident(with_confidence(harvested, verifier.confidences), None, least)
    empty = len(queries) - len(rows_by_query(kept))
    log.info(
        f"{len(kept):,} of them reach a confidence of {least:g}. {empty:,} of {len(queries):,} "
        f"queries end with no answer.\n{SCALE_IS_A_GUESS}"
    )
    return kept.sort_by([("confidence", "descending")])
