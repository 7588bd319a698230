"""How long `fit` and `harvest` should take on this machine."""

import logging
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from ckbc.config.recipes import HarvestRecipe, Recipe
from ckbc.config.settings import ModelSettings, TrainingSettings
from ckbc.devices import cpu_product_rate, has_bfloat16
from ckbc.experiments import cost
from ckbc.kb.triples import Triple, distinct_queries
from ckbc.models.interface import Prompt
from ckbc.progress import duration

if TYPE_CHECKING:
    from ckbc.models.local.model import LocalModel

log = logging.getLogger(__name__)

_Clock = Callable[[cost.Cost], float]

_LOADING_SECONDS = 8
_SHARE_OF_PRODUCT_RATE = 0.7
_MIXED_PRECISION_SPEED_UP = 1.6


class FitEstimate:
    """The seconds that each part of a fit should take, on this machine as it is now."""

    def __init__(
        self,
        model: "LocalModel",
        recipe: Recipe,
        settings: ModelSettings,
        train: Sequence[Triple],
    ) -> None:
        self._recipe, self._train = recipe, len(train)
        self._seconds, self._retriever_seconds = _clocks(model)
        self._tokens = _tokens_per_triple(model, train)
        self._workload = cost.Workload(settings, model.size, self._tokens)
        self._speed_up = _training_speed_up(model, settings.training)

    def preparing(self, triples: Sequence[Triple]) -> float:
        cases, queries = len(triples), len(distinct_queries(triples))
        embedding = cost.embedding(
            cases + queries, self._tokens, cost.SENTENCE_ENCODER_MILLIONS_PER_TOKEN
        )
        search = cost.search(cases, queries)
        return _LOADING_SECONDS + sum(map(self._retriever_seconds, (embedding, search)))

    def training(self, dev: int) -> float:
        return self._seconds(self._workload.training(self._train, dev)) / self._speed_up

    def evaluating(self, dev: int) -> float:
        return self._seconds(self._workload.prediction(dev, 1))

    def scoring(self, queries: int) -> float:
        return self._seconds(
            self._workload.prediction(queries, self._recipe.settings.decoding.samples)
        )


def announce_harvest(
    model: "LocalModel", recipe: HarvestRecipe, triples: Sequence[Triple], queries: int, tuned: bool
) -> None:
    """Say how long a harvest will take, without its verifying."""
    tokens = _tokens_per_triple(model, triples)
    workload = cost.HarvestWorkload(recipe.settings, model.size, tokens, recipe.variant.sampling)
    seconds, retriever_seconds = _clocks(model)
    expected = _LOADING_SECONDS + seconds(workload.generation(queries))
    if not tuned:
        size = cost.SENTENCE_ENCODER_MILLIONS_PER_TOKEN
        expected += retriever_seconds(cost.embedding(len(triples), tokens / 3, size))
        tuning = seconds(workload.tuning(len(triples), len(triples) // 20))
        expected += tuning / _training_speed_up(model, recipe.settings.training)
    start = "Going on with an interrupted harvest of" if tuned else "Harvesting"
    qualifier = "up to" if tuned else "about"
    then = ", and then the verifier's" if recipe.variant.verified else ""
    log.info(f"{start} {queries:,} queries. Expected time: {qualifier} {duration(expected)}{then}.")


def _tokens_per_triple(model: "LocalModel", triples: Sequence[Triple]) -> float:
    sample = triples[:: 1 + len(triples) // 200]
    return fmean(model.count_tokens(Prompt("", " ".join(triple))) for triple in sample)


def _clocks(model: "LocalModel") -> tuple[_Clock, _Clock]:
    """Return cost-to-seconds functions for the model, at its precision, and a float32 retriever."""
    in_float32 = _clock(model.device, "float32")
    model_clock = _clock(model.device, "bfloat16") if model.precision == "bfloat16" else in_float32
    return model_clock, in_float32


def _clock(device: str, precision: str) -> _Clock:
    on_cpu = device == "cpu"
    rate = _SHARE_OF_PRODUCT_RATE * cpu_product_rate(precision) if on_cpu else cost.GPU_FLOPS
    return lambda job: job.operations / rate


def _training_speed_up(model: "LocalModel", settings: TrainingSettings) -> float:
    mixed = model.precision == "float32" and settings.precision != "float32"
    gains = mixed and model.device == "cpu" and has_bfloat16("cpu")
    return _MIXED_PRECISION_SPEED_UP if gains else 1.0
