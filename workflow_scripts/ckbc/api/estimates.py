"""Saying how long `fit` and `harvest` will take, before they start."""

import logging
from collections.abc import Sequence
from statistics import fmean

from ckbc.api.arguments import FitRecipe, HarvestRecipe
from ckbc.devices import threads
from ckbc.experiments import cost
from ckbc.kb.triples import Triple
from ckbc.models.interface import Prompt
from ckbc.models.local.model import LocalModel
from ckbc.progress import duration
from ckbc.settings import ModelSettings

log = logging.getLogger(__name__)


def announce_fit(
    model: LocalModel,
    recipe: FitRecipe,
    settings: ModelSettings,
    train: Sequence[Triple],
    dev: int,
    scored: int,
) -> float:
    """Return the seconds that are needed after the training."""
    tokens, total = _tokens_per_triple(model, train), len(train) + dev + scored
    workload = cost.Workload(settings, recipe.model.size or model.size, tokens)
    embedding = cost.embedding(2 * total, tokens, cost.SENTENCE_ENCODER_MILLIONS_PER_TOKEN)
    preparing = _seconds(model, embedding, cost.search(total, total))
    scoring = workload.prediction(scored, recipe.settings.decoding.samples)
    finishing = _seconds(model, workload.prediction(dev, 1), scoring)
    log.info(
        f"Training on {len(train):,} triples; {dev:,} pick the best checkpoint, and {scored:,} are "
        "kept for scoring."
    )
    expected = preparing + _seconds(model, workload.training(len(train), dev)) + finishing
    if expected <= recipe.seconds:
        log.info(f"Expected time: about {duration(expected)}.")
    else:
        log.warning(
            f"Expected time: about {duration(max(recipe.seconds, preparing + finishing))}. The "
            f"budget cuts the training short; in full it would take {duration(expected)}."
        )
    return finishing


def announce_harvest(
    model: LocalModel, recipe: HarvestRecipe, triples: Sequence[Triple], queries: int, tuned: bool
) -> None:
    tokens = _tokens_per_triple(model, triples)
    workload = cost.HarvestWorkload(recipe.settings, recipe.model.size or model.size, tokens)
    jobs = [workload.generation(queries)]
    if not tuned:
        jobs.append(
            cost.embedding(len(triples), tokens / 3, cost.SENTENCE_ENCODER_MILLIONS_PER_TOKEN)
        )
        jobs.append(workload.tuning(len(triples), len(triples) // 20))
    start = "Going on with an interrupted harvest of" if tuned else "Harvesting"
    log.info(
        f"{start} {queries:,} queries. Expected time: {'up to' if tuned else 'about'} "
        f"{duration(_seconds(model, *jobs))}."
    )


def _tokens_per_triple(model: LocalModel, triples: Sequence[Triple]) -> float:
    some = triples[:: 1 + len(triples) // 200]
    return fmean(model.count_tokens(Prompt("", " ".join(triple))) for triple in some)


def _seconds(model: LocalModel, *jobs: cost.Cost) -> float:
    return cost.seconds_for(jobs, model.device != "cpu", threads())
