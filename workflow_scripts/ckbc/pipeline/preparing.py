"""Getting a caller's models ready: saying what they will take, and choosing where they run."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ckbc import models
from ckbc.cache import user_cache
from ckbc.config.recipes import complete_retriever
from ckbc.config.schema import Config, ModelEntry, RetrieverEntry
from ckbc.config.settings import Precision, PromptSettings
from ckbc.errors import LOADING, CkbcError
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.models.interface import LanguageModel
from ckbc.models.memory import peak_gigabytes, weights_gigabytes
from ckbc.pipeline.retrieve import CachingSearcher
from ckbc.pretrained import Pretrained, announce_downloads, fetch, fetch_retriever

if TYPE_CHECKING:
    from ckbc.pipeline.verify import Verifier

log = logging.getLogger(__name__)


def runtime_for(
    config: Config, model: ModelEntry | None = None, prompt: PromptSettings | None = None
) -> models.Runtime:
    """Return where a model runs: on the config's device, or on its server."""
    with LOADING:
        from ckbc.devices import choose_device

    server = config.server_of(model, prompt) if model else None
    device = choose_device(config.device, insist=True)
    return models.Runtime(device, config.inference_batch_size, server, user_cache("int8"))


def announce_memory(task: str, config: Config, model: ModelEntry, setting: Precision) -> None:
    """Say how much memory a local model will take, and refuse one that its GPU cannot hold."""
    if model.server:
        return
    device = runtime_for(config).device
    from ckbc.devices import free_bytes, resolved

    precision = resolved(setting, device)

    def gigabytes(entry: ModelEntry) -> float:
        return peak_gigabytes(entry, precision, device, config.inference_batch_size)

    needed, free = gigabytes(model), free_bytes(device) / 1e9
    amount = f"about {needed:.1f} GB" if needed else "somewhat more than the size of its weights"
    log.info(f"{task} with {model.name}, in {precision}. Its memory is {amount}.")
    smaller = ", or ".join(
        f"--model {name} ({size:.1f} GB)"
        for name in config.complete.smaller
        if 0 < (size := gigabytes(config.models[name])) < needed
    )
    advice = f" Smaller, and less often right: {smaller}." if smaller else ""
    if device != "cpu" and needed > free:
        shortage = f"Only {free:.1f} GB of the GPU's memory is free"
        if weights_gigabytes(model, precision) > free:
            raise CkbcError(f"{shortage}, too little for {model.name}. Use --device cpu.{advice}")
        log.warning(f"{shortage}. If that runs out, use --device cpu.{advice}")
    elif needed > free:
        log.warning(f"Only {free:.1f} GB of memory is free.{advice}")
    elif device == "cpu" and precision == "float32" and advice:
        log.info(f"Without bfloat16, a CPU takes about three times as long.{advice}")


class LazyModel(NamedTuple):
    """A language model that is loaded when it is first needed, if ever."""

    pretrained: Pretrained
    server_url: str | None
    precision: Precision
    prompt: PromptSettings | None
    load: Callable[[], LanguageModel]


def lazy_model(
    config: Config, model: ModelEntry, precision: Precision, prompt: PromptSettings | None = None
) -> LazyModel:
    """Download a model if need be, and load it only later."""
    announce_downloads(model.source)
    pretrained = fetch(model.source)

    @cache
    def load() -> LanguageModel:
        if model.server:  # It needs no device, and so no PyTorch.
            return models.load(pretrained, models.Runtime("", 0, config.server_of(model, prompt)))
        announce_memory("Working", config, model, precision)
        return models.load(pretrained, runtime_for(config), precision, prompt)

    return LazyModel(pretrained, model.server, precision, prompt, load)


def name_vectors(
    config: Config, retriever: RetrieverEntry | None
) -> Callable[[Sequence[str]], np.ndarray]:
    """Return a function that embeds names, by default with the retriever of `complete`."""

    @cache
    def searcher() -> CachingSearcher:
        entry = retriever or complete_retriever(config)
        return CachingSearcher(fetch_retriever(**dict(entry)), {"": ""}, runtime_for(config).device)

    return lambda names: searcher().names(names)


def open_verifier(
    config: Config, model: LazyModel, wording: Wording, kb: Iterable[Triple], about: str = ""
) -> "Verifier":
    """Return a verifier that loads its model only for what the user's cache lacks."""
    from ckbc.pipeline.learning import CACHE_FILE  # SciPy and NLTK take a second to load.
    from ckbc.pipeline.verify import Verifier

    settings = config.verify.model_copy(update={"precision": model.precision}).settings()
    cache_file = user_cache(CACHE_FILE)
    return Verifier(model.load, model.pretrained, wording, settings, cache_file, kb, about)
