"""`ckbc.fit`: holding subjects out of a knowledge base, fitting, and scoring the model on them."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ckbc.api.arguments import Destination, FitRecipe
from ckbc.api.estimates import announce_fit
from ckbc.devices import choose_device
from ckbc.evaluation.bleu import bleu2
from ckbc.experiments.schema import Fit
from ckbc.kb.sampling import hold_out_subjects
from ckbc.kb.triples import Query, Triple, distinct_queries, objects_by_query, to_triples
from ckbc.models.folder import Description, save_model
from ckbc.pipeline.fitting import fit_generator, load_pretrained
from ckbc.pipeline.prompts import Generator
from ckbc.pipeline.propose import propose
from ckbc.pipeline.retrieve import Searcher
from ckbc.pipeline.select import choose
from ckbc.pretrained import fetch, fetch_retriever
from ckbc.progress import Progress
from ckbc.resuming import Workplace, folder_beside
from ckbc.retrieval.cases import CasesByQuery, cases_in, cases_table
from ckbc.retrieval.index import CaseIndex
from ckbc.retrieval.sources import case_source
from ckbc.schedule import Schedule
from ckbc.settings import ModelSettings


class FitSplit(NamedTuple):
    """Three parts with no subject in common."""

    train: list[Triple]
    dev: list[Triple]
    scored: list[Triple]


def hold_out(triples: Sequence[Triple], fit: Fit) -> FitSplit:
    distinct = list(dict.fromkeys(triples))
    rest, scored = hold_out_subjects(distinct, fit.scored_share, fit.seed, fit.most_held_out)
    train, dev = hold_out_subjects(rest, fit.dev_share, fit.seed, fit.most_held_out)
    return FitSplit(train, dev, scored)


def fit_model(
    triples: Sequence[Triple], phrases: dict[str, str], recipe: FitRecipe, destination: Destination
) -> None:
    config, entry = recipe.config, recipe.retriever
    device = choose_device(config.device, insist=True)
    split = hold_out(triples, config.fit)
    settings = _settings_for(recipe, len(split.train))
    decoding = recipe.settings.decoding.likeliest()
    with folder_beside(destination.path, "fit") as folder:
        pretrained = fetch(recipe.model.name)
        retriever = fetch_retriever(entry.kind, entry.name, entry.case_encoder)
        started = time.monotonic()
        description = Description(
            settings=settings,
            seed=config.fit.seed,
            decoding=decoding,
            phrases=phrases,
            pretrained=pretrained,
            retriever=retriever,
        )
        workplace = Workplace(folder, description, split)
        model = load_pretrained(description, device, config.inference_batch_size)
        seconds_to_finish = announce_fit(
            model, recipe, settings, split.train, len(split.dev), len(split.scored)
        )

        case_base, nearest = _retrieve(
            Searcher(retriever, phrases, device), split, settings, workplace
        )
        generator, queries = Generator.described(model, description), distinct_queries(split.scored)
        for query in queries:
            generator.cases_that_fit(query, ())  # One that is too long is refused before training.
        time_limit = recipe.seconds - (time.monotonic() - started) - seconds_to_finish
        fitted = fit_generator(
            model, description, split.train, split.dev, nearest, case_base, workplace, time_limit
        )

        source = case_source(settings.cases, split.train, nearest, description.seed)
        progress = Progress("Generating", len(queries))
        answers = choose(propose(generator, queries, source, decoding, 0, None, progress), decoding)
        generations = {triple.query: triple.object for triple in to_triples(answers)}
        scores = scores_by_relation(split, generations, nearest)
        destination.check()
        description = fitted.description.model_copy(update={"held_out": scores})
        save_model(destination.path, model, description, fitted.case_base)


def scores_by_relation(
    split: FitSplit, generations: Mapping[Query, str], nearest: CasesByQuery
) -> list[dict[str, Any]]:
    """A row for each relation, then one for all, whose `relation` is None.

    Beside the model's scores stand those of copying the nearest case's object.
    """
    scores = {}
    for query, references in objects_by_query(split.scored).items():
        copied = nearest[query][0].object if nearest[query] else ""
        scores[query] = {
            "bleu2": bleu2(generations[query], references),
            "copy_bleu2": bleu2(copied, references),
            "exact": 100.0 if generations[query] in references else 0.0,
            "copy_exact": 100.0 if copied in references else 0.0,
        }
    trained: Counter[str | None] = Counter(triple.relation for triple in split.train)
    rows = []
    for relation in [*sorted(filter(None, trained)), None]:
        own = [score for query, score in scores.items() if relation in (None, query.relation)]
        means = {
            name: fmean(score[name] for score in own) if own else None
            for name in next(iter(scores.values()))
        }
        count = trained[relation] or trained.total()
        rows.append({"relation": relation, "trained_on": count, "queries": len(own), **means})
    return rows


def _settings_for(recipe: FitRecipe, train_triples: int) -> ModelSettings:
    settings = recipe.settings.for_training()
    interval = Schedule(settings.training, train_triples).evaluation_interval
    interval = min(interval, recipe.config.fit.most_steps_between_evaluations)
    training = settings.training.model_copy(update={"evaluate_every": interval})
    return settings.model_copy(update={"training": training})


def _retrieve(
    searcher: Searcher, split: FitSplit, settings: ModelSettings, workplace: Workplace
) -> tuple[pa.Table, CasesByQuery]:
    """The case base of all triples, and each query's nearest cases among the training triples."""
    everything = [triple for part in split for triple in part]
    case_base = workplace.table(lambda: searcher.case_base(everything), "case base")

    def search() -> pa.Table:
        subjects = pa.array({triple.subject for triple in split.train})
        trained_on = case_base.filter(pc.is_in(case_base["subject"], subjects))
        index = CaseIndex.in_memory(trained_on, settings.cases.scope)
        # At least one, which the baseline copies.
        return cases_table(searcher.nearest(index, everything, max(1, settings.cases.count)))

    return case_base, cases_in(workplace.table(search, "cases"))
