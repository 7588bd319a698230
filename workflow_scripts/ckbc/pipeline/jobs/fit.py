"""Fitting: holding subjects out of a knowledge base, training, and scoring the model on them."""

import logging
import math
import shlex
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ckbc.config.recipes import Recipe
from ckbc.config.schema import Fit
from ckbc.config.settings import DecodingSettings, ModelSettings
from ckbc.devices import with_gradients
from ckbc.evaluation.bleu import bleu2
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.sampling import hold_out_subjects, sample_uniformly, shuffled
from ckbc.kb.triples import Query, Triple, distinct_queries, objects_by_query, to_table, to_triples
from ckbc.models.folder import Description, check_destination, save_model
from ckbc.models.local.model import LocalModel
from ckbc.pipeline.fitting import fit_generator, load_pretrained
from ckbc.pipeline.jobs.estimates import FitEstimate
from ckbc.pipeline.preparing import runtime_for
from ckbc.pipeline.prompts import Generator
from ckbc.pipeline.propose import propose
from ckbc.pipeline.retrieve import Searcher
from ckbc.pipeline.select import choose
from ckbc.pretrained import announce_downloads, fetch, fetch_retriever
from ckbc.progress import Progress, duration
from ckbc.resuming import WorkDir, folder_beside
from ckbc.retrieval.cases import CasesByQuery, cases_in, cases_table
from ckbc.retrieval.index import CaseIndex
from ckbc.retrieval.sources import CaseSource, case_source
from ckbc.schedule import Schedule

log = logging.getLogger(__name__)

# Of a time budget: for one evaluation on dev, and for scoring the finished model.
_DEV_SHARE, _SCORING_SHARE = 0.1, 0.2
_FEWEST_HELD_OUT = 8


class FitSplit(NamedTuple):
    """Three parts with no subject in common."""

    train: list[Triple]
    dev: list[Triple]
    scored: list[Triple]

    def whole(self) -> list[Triple]:
        return [*self.train, *self.dev, *self.scored]


def hold_out(triples: Sequence[Triple], settings: Fit) -> FitSplit:
    """Split the triples by subject, as the settings say."""
    seed, most = settings.seed, settings.most_held_out
    distinct = list(dict.fromkeys(triples))
    rest, scored = hold_out_subjects(distinct, settings.scored_share, seed, most)
    train, dev = hold_out_subjects(rest, settings.dev_share, seed, most)
    return FitSplit(train, dev, scored)


@with_gradients()
def fit(kb: KnowledgeBase, recipe: Recipe, out: Path, overwrite: bool, seconds: float) -> None:
    """Write a model folder, within about `seconds`. Unfinished work is kept beside it."""
    config, entry, runtime = recipe.config, recipe.retriever, runtime_for(recipe.config)
    trained = sorted({triple.relation for triple in kb.triples})
    phrases = {relation: kb.wording.phrases[relation] for relation in trained}
    split = hold_out(kb.triples, config.fit)
    settings = _settings_for(recipe, len(split.train))
    decoding = recipe.settings.decoding.for_completing()
    place = out.resolve()
    with folder_beside(place, "fit") as folder:
        announce_downloads(recipe.model.name, entry.name)
        pretrained = fetch(recipe.model.name)
        retriever = fetch_retriever(**dict(entry))
        started = time.monotonic()
        description = Description(
            settings=settings,
            seed=config.fit.seed,
            decoding=decoding,
            phrases=phrases,
            templates={relation: kb.wording.templates[relation] for relation in trained},
            pretrained=pretrained,
            retriever=retriever,
        )
        workdir = WorkDir(folder, description, split)
        model = load_pretrained(description, runtime)
        generator, queries = Generator.described(model, description), distinct_queries(split.scored)
        for query in queries:
            generator.cases_that_fit(query, ())  # One that is too long is refused before training.
        dev, scoring_seconds, finishing_seconds = _budget(model, recipe, settings, split, seconds)

        searcher = Searcher(retriever, phrases, runtime.device)
        case_base, nearest = _retrieve(searcher, split, settings, workdir)
        # A resumed training must compare its dev losses on the same triples.
        dev = to_triples(workdir.table(partial(to_table, dev), "dev"))
        seconds_left = seconds - (time.monotonic() - started)
        fitted = fit_generator(
            model,
            description,
            split.train,
            dev,
            nearest,
            case_base,
            workdir,
            seconds_left - finishing_seconds,
        )
        if (seen := len(fitted.seen)) < len(split.train):
            log.warning(
                f"The model has seen {seen:,} of the {len(split.train):,} training triples."
            )

        source = case_source(settings.cases, split.train, nearest, description.seed)
        scoring_seconds = max(scoring_seconds, seconds_left - fitted.summary["seconds"])
        generations = _answers(generator, queries, source, decoding, scoring_seconds)
        scores = scores_by_relation(split, fitted.seen, generations, nearest)
        check_destination(out, overwrite)
        description = fitted.description.model_copy(update={"held_out": scores})
        save_model(place, model, description, fitted.case_base)
    example = shlex.join([str(out), *kb.triples[0].query])
    log.info(f"Wrote {out}. Try it:\n  ckbc complete {example} -n 5")


def _budget(
    model: LocalModel, recipe: Recipe, settings: ModelSettings, split: FitSplit, seconds: float
) -> tuple[list[Triple], float, float]:
    """Say how long this will take, and cut the held-out work to its share of a time budget.

    Return the dev triples to use, the seconds for scoring, and the seconds after the last step.
    """
    estimate, dev = FitEstimate(model, recipe, settings, split.train), split.dev
    preparing = estimate.preparing(split.whole())
    scoring = estimate.scoring(len(distinct_queries(split.scored)))
    in_full = preparing + estimate.training(len(dev)) + scoring
    if in_full > seconds:
        scoring = min(scoring, _SCORING_SHARE * seconds)
        affordable = round(_DEV_SHARE * seconds / estimate.evaluating(1))
        dev = sample_uniformly(dev, max(_FEWEST_HELD_OUT, affordable), recipe.config.fit.seed)
    finishing = estimate.evaluating(len(dev)) + scoring
    log.info(
        f"There are {len(split.train):,} triples to train on; {len(dev):,} pick the best "
        f"checkpoint, and {len(split.scored):,} are kept for scoring."
    )
    if in_full <= seconds:
        log.info(f"Expected time: about {duration(in_full)}.")
    else:
        log.warning(
            f"Expected time: about {duration(max(seconds, preparing + finishing))}, of "
            f"which {duration(preparing)} to find the cases. The budget cuts the training short; "
            f"in full it would take {duration(in_full)}."
        )
    return dev, scoring, finishing


def _answers(
    generator: Generator,
    queries: Sequence[Query],
    source: CaseSource,
    decoding: DecodingSettings,
    seconds: float,
) -> dict[Query, str]:
    """Return an answer to every query, or to as large a random part as `seconds` allow."""
    deadline, progress = time.monotonic() + seconds, Progress("Scoring", len(queries))
    size = len(queries) if seconds == math.inf else _FEWEST_HELD_OUT
    mixed = [queries[row] for row in shuffled(len(queries), "scoring")]
    answers: dict[Query, str] = {}
    for start in range(0, len(mixed), size):
        candidates = propose(
            generator, mixed[start : start + size], source, decoding, 0, None, progress
        )
        answers |= {
            triple.query: triple.object for triple in to_triples(choose(candidates, decoding))
        }
        if time.monotonic() > deadline and len(answers) < len(queries):
            log.warning(f"The budget allowed scoring {len(answers):,} of {len(queries):,} queries.")
            break
    return answers


def scores_by_relation(
    split: FitSplit, seen: Sequence[Triple], generations: Mapping[Query, str], nearest: CasesByQuery
) -> list[dict[str, Any]]:
    """Return a row of scores for each relation, then one for all, whose `relation` is None.

    Beside the model's scores stand those of copying the nearest case's object.
    """
    scores = {}
    for query, references in objects_by_query(
        triple for triple in split.scored if triple.query in generations
    ).items():
        copied = nearest[query][0].object if nearest[query] else ""
        scores[query] = {
            "bleu2": bleu2(generations[query], references),
            "copy_bleu2": bleu2(copied, references),
            "exact": 100.0 if generations[query] in references else 0.0,
            "copy_exact": 100.0 if copied in references else 0.0,
        }
    trained = Counter(triple.relation for triple in seen)
    rows = []
    for relation in [*sorted({triple.relation for triple in split.train}), None]:
        matching = [score for query, score in scores.items() if relation in (None, query.relation)]
        means = {
            name: fmean(score[name] for score in matching) if matching else None
            for name in next(iter(scores.values()))
        }
        count = trained[relation] if relation else len(seen)
        rows.append({"relation": relation, "trained_on": count, "queries": len(matching), **means})
    return rows


def _settings_for(recipe: Recipe, train_triples: int) -> ModelSettings:
    settings = recipe.settings.for_training()
    interval = Schedule(settings.training, train_triples).evaluation_interval
    interval = min(interval, recipe.config.fit.most_steps_between_evaluations)
    training = settings.training.model_copy(update={"evaluate_every": interval})
    return settings.model_copy(update={"training": training})


def _retrieve(
    searcher: Searcher, split: FitSplit, settings: ModelSettings, workdir: WorkDir
) -> tuple[pa.Table, CasesByQuery]:
    """Return the case base of all triples, and each query's nearest training cases."""
    everything = split.whole()
    case_base = workdir.table(lambda: searcher.case_base(everything), "case base")

    def search() -> pa.Table:
        subjects = pa.array({triple.subject for triple in split.train})
        trained_on = case_base.filter(pc.is_in(case_base["subject"], subjects))
        index = CaseIndex.in_memory(trained_on, settings.cases.scope)
        # At least one, which the baseline copies.
        return cases_table(searcher.nearest(index, everything, max(1, settings.cases.count)))

    return case_base, cases_in(workdir.table(search, "cases"))
