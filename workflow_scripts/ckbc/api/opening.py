"""Opening what answers queries: a model folder, or an untrained model over a knowledge base."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ckbc.api.arguments import Name, Wording
from ckbc.api.estimates import announce_model
from ckbc.api.model import Model, Setup
from ckbc.api.recipes import CompleteRecipe, Overlay, VerifyRecipe, config_with, model_entry
from ckbc.errors import CkbcError
from ckbc.kb.triples import Triple, to_triples
from ckbc.models.folder import Description, ModelFolder
from ckbc.pipeline.retain import read_retained, retained_file
from ckbc.pretrained import announce_downloads, fetch, fetch_retriever
from ckbc.progress import counted
from ckbc.settings import Device

log = logging.getLogger(__name__)


class ModelOptions(NamedTuple):
    """`ckbc.load`'s arguments of these names."""

    device: Device = "auto"
    model: Name | None = None
    server: str | None = None
    retriever: Name | None = None
    config: Overlay = None
    wording: Wording = Wording.given()
    verifier: Name | None = None
    relations: Sequence[str] = ()
    """For an untrained model: any that may be asked, though no triple has them."""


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
    on_server = (pretrained.name, options.server) if options.server else (None, None)
    return Setup(folder, config, options.wording, server, _verifier(options, *on_server))


def _untrained(path: Path, triples: Sequence[Triple], options: ModelOptions) -> Setup:
    recipe = CompleteRecipe.of(
        options.config, options.model, options.retriever, options.server, options.device
    )
    relations = {*options.relations, *(one.relation for one in triples)}
    settings, wording = recipe.settings, options.wording.of(relations)
    wording = Wording(wording.phrases, wording.guessed().templates)
    verifier = _verifier(options, options.model, options.server)
    announce_downloads(recipe.model.source, recipe.retriever.name)
    if not recipe.model.server:
        announce_model("Answering", recipe.config, recipe.model, settings.decoding.precision)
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
    folder, same = ModelFolder(path, description), verifier.model == recipe.model
    return Setup(folder, recipe.config, Wording.given(), server, verifier, same)


def _verifier(options: ModelOptions, model: Name | None, server: str | None) -> VerifyRecipe:
    """A model that was named to answer untrained verifies too, unless another is named for it."""
    if options.verifier:
        model, server = options.verifier, None
    return VerifyRecipe.of(options.config, model, server, options.device)
