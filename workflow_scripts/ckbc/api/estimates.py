"""What work will cost: a model's memory, and the time of `fit` and `harvest` on this CPU."""

import logging
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

import psutil

from ckbc.api.recipes import FitRecipe, HarvestRecipe
from ckbc.devices import choose_device, cpu_product_rate, has_bfloat16, resolved
from ckbc.experiments import cost
from ckbc.experiments.schema import Config, ModelEntry
from ckbc.kb.triples import Triple, distinct_queries
from ckbc.models.interface import Prompt
from ckbc.progress import duration
from ckbc.settings import ModelSettings, Precision, TrainingSettings

if TYPE_CHECKING:
    from ckbc.models.local.model import LocalModel

log = logging.getLogger(__name__)

_Clock = Callable[[cost.Cost], float]

_GB_BESIDE_WEIGHTS = 1.3
# In int8 the peak comes while it loads, with the checkpoint's weights beside the rounded ones.
_BYTES_PER_PARAMETER = {"float32": 4, "bfloat16": 2, "int8": 3.35}
_LOADING_SECONDS = 8
_SHARE_OF_PRODUCT_RATE = 0.7
_MIXED_PRECISION_SPEED_UP = 1.6


def announce_model(task: str, config: Config, model: ModelEntry, setting: Precision) -> str:
    """Say how much memory a model will take, before it does. Return its device."""
    device = choose_device(config.device, insist=True)
    precision = resolved(setting, device)

    def memory(entry: ModelEntry) -> float:
        size, each = cost.model_size(entry), _BYTES_PER_PARAMETER[precision]
        return size.parameters * each / 1e3 + _GB_BESIDE_WEIGHTS if size else 0

    needed, free = memory(model), psutil.virtual_memory().available / 1e9
    amount = f"about {needed:.1f} GB" if needed else "somewhat more than the size of its weights"
    log.info(f"{task} with {model.name}, in {precision}. Its memory is {amount}.")
    smaller = ", or ".join(
        f"--model {name} ({own:.1f} GB)"
        for name in config.complete.smaller
        if 0 < (own := memory(config.models[name])) < needed
    )
    advice = f" Smaller, and less often right: {smaller}." if smaller else ""
    if device == "cpu" and needed > free:
        log.warning(f"Only {free:.1f} GB of memory is free.{advice}")
    elif device == "cpu" and precision == "float32" and advice:
        log.info(f"Without bfloat16, a CPU takes about three times as long.{advice}")
    return device


class FitEstimate:
    """The seconds that each part of a fit should take, on this machine as it is now."""

    def __init__(
        self,
        model: "LocalModel",
        recipe: FitRecipe,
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
    tokens = _tokens_per_triple(model, triples)
    workload = cost.HarvestWorkload(recipe.settings, model.size, tokens)
    seconds, retriever_seconds = _clocks(model)
    expected = _LOADING_SECONDS + seconds(workload.generation(queries))
    if not tuned:
        size = cost.SENTENCE_ENCODER_MILLIONS_PER_TOKEN
        expected += retriever_seconds(cost.embedding(len(triples), tokens / 3, size))
        tuning = seconds(workload.tuning(len(triples), len(triples) // 20))
        expected += tuning / _training_speed_up(model, recipe.settings.training)
    start = "Going on with an interrupted harvest of" if tuned else "Harvesting"
    qualifier = "up to" if tuned else "about"
    log.info(f"{start} {queries:,} queries. Expected time: {qualifier} {duration(expected)}.")


def _tokens_per_triple(model: "LocalModel", triples: Sequence[Triple]) -> float:
    some = triples[:: 1 + len(triples) // 200]
    return fmean(model.count_tokens(Prompt("", " ".join(triple))) for triple in some)


def _clocks(model: "LocalModel") -> tuple[_Clock, _Clock]:
    """For the model's work, in the type of its weights, and for the retriever's, in float32."""
    plain = _clock(model.device, "float32")
    own = _clock(model.device, "bfloat16") if model.precision == "bfloat16" else plain
    return own, plain


def _clock(device: str, precision: str) -> _Clock:
    on_cpu = device == "cpu"
    rate = _SHARE_OF_PRODUCT_RATE * cpu_product_rate(precision) if on_cpu else cost.GPU_FLOPS
    return lambda job: job.operations / rate


def _training_speed_up(model: "LocalModel", settings: TrainingSettings) -> float:
    mixed = model.precision == "float32" and settings.precision != "float32"
    gains = mixed and model.device == "cpu" and has_bfloat16("cpu")
    return _MIXED_PRECISION_SPEED_UP if gains else 1.0
