"""Harvesting: many new triples for a knowledge base's queries.

    contexts → tune, if the recipe does → `propose_many` → filter by score → verify → select

The workflow's steps run the same stages, with files between them.
"""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa

from ckbc.config.recipes import HarvestRecipe
from ckbc.devices import with_gradients
from ckbc.errors import CkbcError
from ckbc.files import remove
from ckbc.formats.notes import note_on, with_note, write_with_note
from ckbc.formats.writing import check_output_holds
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.sampling import hold_out_subjects
from ckbc.kb.triples import Query, Triple, distinct_queries
from ckbc.models.harvester import HarvesterDescription, load_harvester, save_harvester
from ckbc.models.local.model import LocalModel
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA, rows_by_query
from ckbc.pipeline.filling.opening import filler_over
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.jobs.estimates import announce_harvest
from ckbc.pipeline.preparing import announce_memory, lazy_model, runtime_for
from ckbc.pipeline.propose_many import prompt_for, propose_many
from ckbc.pipeline.retrieve import Searcher
from ckbc.pipeline.select import filter_harvest, most_confident
from ckbc.pipeline.tuning import tune_harvester, tuning_samples
from ckbc.pipeline.verify import with_confidence
from ckbc.pretrained import announce_downloads, fetch, fetch_retriever
from ckbc.progress import summarise
from ckbc.resuming import WorkDir, folder_beside
from ckbc.retrieval.cases import cases_in, cases_table

log = logging.getLogger(__name__)


def harvest(
    kb: KnowledgeBase, queries: Sequence[Query], recipe: HarvestRecipe, out: Path | None
) -> pa.Table:
    """Return the new triples, best first. Unfinished work is kept beside `out`."""
    settings, variant = recipe.settings, recipe.variant
    if out:
        # How many reach a least score or confidence is not known yet.
        is_limited = variant.verified or settings.filter.min_score is not None
        most = variant.sampling.samples if variant.sampling else settings.search.beams
        rows = 0 if is_limited else round(len(queries) * most * settings.filter.keep)
        check_output_holds(out, chain.from_iterable(queries), rows)
    verifiers = [recipe.verifier.source] if variant.verified else []
    announce_downloads(recipe.model.source, recipe.retriever.name, *verifiers)
    proposing = (settings.model_dump(exclude={"filter"}), variant.own_generation)
    job = (kb.triples, queries, kb.wording, recipe.model, recipe.retriever, proposing)
    with folder_beside(out, "harvest", *job) as folder:
        table = _propose(kb, queries, recipe, folder)
        if variant.verified:
            model = lazy_model(recipe.config, recipe.verifier, recipe.config.verify.precision)
            filler = filler_over(
                kb.triples, kb.wording, recipe.config, model, recipe.retriever, kb=kb
            )
            table = with_confidence(table, filler.confidences)
            least = variant.verified.min_confidence
            table = most_confident(table, variant.verified.most, least)
            table = table.sort_by([("confidence", "descending")])
            log.info(
                f"{len(table):,} of them reach a confidence of {least or 0:g}. "
                f"{len(queries) - len(rows_by_query(table)):,} of {len(queries):,} queries end "
                "with no answer."
            )
        table = with_note(table, note_on(kb, rows_by_query(table)))
        if out:
            write_with_note(table, out)
    return table


def hold_out(triples: Sequence[Triple], recipe: HarvestRecipe) -> tuple[list[Triple], list[Triple]]:
    """Return the train and dev sets. Without tuning there is no need for the second."""
    settings, share = recipe.settings, recipe.config.harvest.command.dev_share
    if settings.tuning.method == "none":
        return list(triples), []
    return hold_out_subjects(triples, share, settings.seed, settings.tuning.dev_texts)


@with_gradients()
def _propose(
    kb: KnowledgeBase, queries: Sequence[Query], recipe: HarvestRecipe, folder: Path
) -> pa.Table:
    """Return the candidates that pass the filter. The model is freed before a verifier loads."""
    config, settings, variant = recipe.config, recipe.settings, recipe.variant
    runtime = runtime_for(config, recipe.model)
    train, dev = hold_out(kb.triples, recipe)
    with_passages = list(chain(*tuning_samples(train, dev, settings)))
    if not with_passages:
        announce_memory("Harvesting", config, recipe.model, variant.precision)
    description = HarvesterDescription(
        settings=settings.for_tuning(),
        pretrained=fetch(recipe.model.source),
        templates=kb.wording.templates,
    )
    retriever = fetch_retriever(**dict(recipe.retriever))
    sources = (description, retriever, train, dev, recipe.model.server, variant.precision)
    workdir = WorkDir(folder, *sources)
    saved = workdir.path("model")
    tuned = saved if saved.exists() else None
    prompt = prompt_for(variant.sampling)
    try:
        model = load_harvester(description, runtime, tuned, prompt, variant.precision)
    except CkbcError:
        if not tuned:
            raise
        # If this fails too, the fault is not in the saved work, which then stays.
        model = load_harvester(description, runtime, None, prompt, variant.precision)
        log.warning(f"The harvester in {saved} is damaged, and is made again.")
        remove(saved)
        tuned = None
    if isinstance(model, LocalModel):
        announce_harvest(model, recipe, kb.triples, len(queries), bool(tuned))

    asked = list(dict.fromkeys([*distinct_queries(with_passages), *queries]))
    searcher, count = Searcher(retriever, {}, runtime.device), settings.contexts.most
    contexts = cases_in(
        workdir.table(lambda: cases_table(searcher.contexts(train, asked, count)), asked)
    )
    if isinstance(model, LocalModel) and not tuned:
        if with_passages:  # A subject that is too long is refused before the tuning.
            harvester = Harvester(model, settings, kb.wording, contexts)
            harvester.check_lengths(queries, settings.search.max_new_tokens)
        summary = tune_harvester(model, description, train, dev, contexts, workdir)
        if broken := summary.get("triples_with_breaks"):
            log.info(f"{broken:,} triples have a comma or a break, and were not tuned on.")
        save_harvester(saved, model, description)
    blocks = propose_many(
        model, description, contexts, queries, settings.search, variant.sampling, workdir
    )
    kept = filter_harvest(blocks, settings.filter, kb.triples)
    log.info(f"Harvested {summarise(len(kept.rows), 'triple', kept.left_out)}.")
    return pa.Table.from_batches(kept.batches(), CANDIDATE_SCHEMA).drop_columns("cut_off")
