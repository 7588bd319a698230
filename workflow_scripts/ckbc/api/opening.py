"""Opening what answers queries: a model folder, or an untrained model over a knowledge base."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from ckbc.api.arguments import Name, Wording
from ckbc.api.model import Model, Setup
from ckbc.api.recipes import CompleteRecipe, Overlay, config_with, model_entry
from ckbc.devices import choose_device, resolved
from ckbc.errors import CkbcError
from ckbc.experiments.cost import model_size
from ckbc.experiments.schema import ModelEntry
from ckbc.kb.triples import Triple, to_triples
from ckbc.models.folder import Description, ModelFolder
from ckbc.pipeline.retain import read_retained, retained_file
from ckbc.pretrained import announce_downloads, fetch, fetch_retriever
from ckbc.progress import counted
from ckbc.settings import Device

log = logging.getLogger(__name__)

_GB_BESIDE_WEIGHTS = 1.3


class ModelOptions(NamedTuple):
    """`ckbc.load`'s arguments of these names."""

    device: Device = "auto"
    model: Name | None = None
    server: str | None = None
    retriever: Name | None = None
    config: Overlay = None
    wording: Wording = Wording.given()


def open_model(
    path: Path | None,
    kb: Sequence[Triple] | None,
    case_base: Sequence[Triple] | None,
    options: ModelOptions,
) -> Model:
    """`path` is a model folder, or with `kb` any file that those triples are from."""
    if kb is None:
        assert path
        return Model(path, case_base, options.device, _trained(path, options))
    if case_base is None:
        retained = to_triples(read_retained(path)) if path else []
        if path and retained:
            log.info(
                f"With {counted(len(retained), 'retained triple')} from {retained_file(path)}."
            )
        case_base = [*kb, *retained]
    setup = _untrained(path or Path(), [*kb, *case_base], options)
    return Model(setup.folder.path, case_base, options.device, setup)


def _trained(path: Path, options: ModelOptions) -> Setup:
    folder, config = ModelFolder.open(path), config_with(None, {})
    pretrained = folder.description.pretrained
    own = ["model", "retriever", "config", *([] if pretrained.is_served else ["server"])]
    if given := [name for name in own if getattr(options, name) is not None]:
        raise CkbcError(
            f"{path} is a model folder, with a model and settings of its own. Leave out "
            f"`{given[0]}`, or give a knowledge base in the folder's place."
        )
    entry = model_entry(config, pretrained.name, "", options.server)
    server = config.server_of(entry, folder.description.settings.prompt) if options.server else None
    return Setup(folder, config, options.wording, server)


def _untrained(path: Path, triples: Sequence[Triple], options: ModelOptions) -> Setup:
    recipe = CompleteRecipe.of(
        options.config, options.model, options.retriever, options.server, options.device
    )
    settings, wording = recipe.settings, options.wording.of(one.relation for one in triples)
    _announce(recipe)
    description = Description(
        settings=settings.for_training(),
        decoding=settings.decoding,
        seed=0,
        phrases=wording.phrases,
        templates=wording.templates,
        pretrained=fetch(recipe.model.source),
        retriever=fetch_retriever(**dict(recipe.retriever)).absolute(),
        weights="pretrained",
    )
    server = recipe.config.server_of(recipe.model, settings.prompt)
    return Setup(ModelFolder(path, description), recipe.config, Wording.given(), server)


def _announce(recipe: CompleteRecipe) -> None:
    """Say what will be downloaded and how much memory is needed, before either is taken."""
    config, model = recipe.config, recipe.model
    device = choose_device(config.device, insist=True)
    announce_downloads(model.source, recipe.retriever.name)
    if model.server:
        return
    precision = resolved(recipe.settings.decoding.precision, device)

    def memory(entry: ModelEntry) -> float:
        size = model_size(entry)
        each = 4 if precision == "float32" else 2.7 if precision == "int8" else 2
        return size.parameters * each / 1e3 + _GB_BESIDE_WEIGHTS if size else 0

    needed, free = memory(model), psutil.virtual_memory().available / 1e9
    amount = f"about {needed:.1f} GB" if needed else "somewhat more than the size of its weights"
    log.info(f"Answering with {model.name}, untrained, in {precision}. Its memory is {amount}.")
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
