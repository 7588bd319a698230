"""A caller's models and settings, laid over config.yaml and checked before any long work."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ckbc.config.options import Answering, Fitting, ModelName, Overlay, Running, path_of
from ckbc.config.overlays import (
    check_config,
    default_config,
    harvest_overlaid,
    merged,
    overlaid,
    read_overlay,
)
from ckbc.config.schema import (
    Complete,
    Config,
    Fit,
    HarvestVariant,
    HarvestVerified,
    ModelEntry,
    RetrieverEntry,
)
from ckbc.config.settings import HarvestSettings, RunSettings
from ckbc.errors import CkbcError

_MIN_CONFIDENCE = 0.5
"""For a harvest that is asked to verify, and whose settings do not."""


@dataclass(frozen=True)
class Recipe:
    """The models and settings of `complete`, `fill` or `fit`."""

    config: Config
    model: ModelEntry
    retriever: RetrieverEntry
    settings: RunSettings


@dataclass(frozen=True)
class HarvestRecipe:
    """The models and settings of `harvest`."""

    config: Config
    model: ModelEntry
    retriever: RetrieverEntry
    settings: HarvestSettings
    variant: HarvestVariant
    """It says whether to sample, and what to keep after verifying."""
    verifier: ModelEntry


def config_with(options: Running, changes: Mapping[str, Any] | None = None) -> Config:
    """Return config.yaml, under the caller's config, under the `changes` of their arguments."""
    content = merged(default_config(), _as_mapping(options.get("config")))
    return check_config(merged(content, {"device": options["device"], **(changes or {})}))


def given(**values: Any) -> dict[str, Any]:
    """Return the arguments that are not None."""
    return {name: value for name, value in values.items() if value is not None}


def complete_recipe(options: Answering) -> Recipe:
    """Return the recipe for a pretrained model that is used without training."""
    config = config_with(options)
    model = model_entry(config, options.get("model"), config.complete.model, options.get("server"))
    return _recipe(config, config.complete, model, options.get("retriever"))


def fill_options(
    options: Answering, n: int | None, min_confidence: float | None, reads: bool = False
) -> Answering:
    """Return the options with `fill`'s arguments, and its precision, laid into their config.

    If it `reads` documents, that has a default model of its own.
    """
    changes = {"fill": given(objects=n, min_confidence=min_confidence)}
    settings = config_with(options, changes).fill
    decoding = {"precision": settings.precision}
    overlay = merged({"complete": {"decoding": decoding}}, _as_mapping(options.get("config")))
    if reads:
        changes |= {name: {"model": settings.reader} for name in ("complete", "verify")}
    return {**options, "config": merged(overlay, changes)}


def fit_recipe(options: Fitting, seed: int | None = None, lora: bool = False) -> Recipe:
    """Return the recipe for training all of a model or, with `lora`, adapters for it."""
    config = config_with(options, {"fit": given(seed=seed)})
    default = config.complete.model if lora else config.fit.model
    model = model_entry(config, options.get("model"), default)
    if model.server:
        raise CkbcError(
            f"{model.name} is a server's model, and cannot be trained. Use it as it comes, with "
            "`ckbc complete KB`."
        )
    return _recipe(config, config.fit, model, options.get("retriever"), lora)


def harvest_recipe(
    options: Answering,
    tune: bool = False,
    seed: int | None = None,
    keep: float | None = None,
    min_score: float | None = None,
    verify: bool | None = None,
    min_confidence: float | None = None,
) -> HarvestRecipe:
    """Return the recipe that `harvest.recipe` names or, with `tune`, that of `harvest.command`."""
    config = config_with(options, {"harvest": given(seed=seed)})
    harvest = config.harvest
    variant = harvest.variants[harvest.recipe]
    if tune:
        variant = HarvestVariant(**harvest.command.model_dump(exclude={"dev_share"}))
    server = options.get("server")
    model = model_entry(config, options.get("model"), variant.model or harvest.model, server)

    asks_to_verify = min_confidence is not None or bool(options.get("verifier"))
    if verify is False and asks_to_verify:
        raise CkbcError("--no-verify cannot be used with --min-confidence or --verifier.")
    verified = None if verify is False else variant.verified
    if verify or asks_to_verify:
        verified = verified or HarvestVerified(most=None, min_confidence=_MIN_CONFIDENCE)
        verified = verified.model_copy(update=given(min_confidence=min_confidence))

    if keep is not None and min_score is not None:
        raise CkbcError("--keep and --min-score cannot be used together. Give one.")
    if tune and verified and min_score is None:
        keep = keep or 1  # The verifier chooses better than the score does.
    limit = given(min_score=min_score) if keep is None else {"keep": keep, "min_score": None}
    changes = {"verified": verified, "filter": variant.filter | limit}
    if model.server:
        changes["tuning"] = variant.tuning | {"method": "none"}
    variant = variant.model_copy(update=changes)
    settings = harvest_overlaid(config, variant)
    retriever = retriever_entry(config, options.get("retriever") or settings.contexts.retriever)
    verifier = verifier_entry(config, options, model if server else None)
    return HarvestRecipe(config, model, retriever, settings, variant, verifier)


def model_entry(
    config: Config, name: ModelName | None, default: str, server: str | None = None
) -> ModelEntry:
    """Return the config's entry of that name, or one for a hub name, a folder or a server's."""
    key = os.fspath(name or default)
    if server is None:
        return config.models.get(key) or ModelEntry(name=key)
    if not name:
        raise CkbcError("A server needs the name that it has for the model. Give it with --model.")
    try:
        return ModelEntry(name=key, server=server)
    except ValidationError:
        # The address is not repeated, since what is wrong with it may be a password in it.
        raise CkbcError(
            "The server's address should look like http://localhost:8000/v1, without a user, a "
            "password, or a query other than api-version. A key goes in $CKBC_API_KEY."
        ) from None


def verifier_entry(config: Config, options: Answering, proposer: ModelEntry | None) -> ModelEntry:
    """Return the verifier that the caller names, else the `proposer`, else the config's."""
    name = options.get("verifier")
    return proposer if proposer and not name else model_entry(config, name, config.verify.model)


def retriever_entry(config: Config, name: ModelName) -> RetrieverEntry:
    """Return the config's entry of that name, or one for a sentence-transformers model."""
    key = os.fspath(name)
    return config.retrievers.get(key) or RetrieverEntry(kind="sentence_transformer", name=key)


def complete_retriever(config: Config) -> RetrieverEntry:
    """Return the retriever that `complete` has by default."""
    settings = overlaid(config, config.variants[config.complete.variant], config.complete)
    return retriever_entry(config, settings.cases.retriever)


def _recipe(
    config: Config,
    section: Complete | Fit,
    model: ModelEntry,
    retriever: ModelName | None,
    lora: bool = False,
) -> Recipe:
    overlays = [model, config.variants[section.variant], section]
    settings = overlaid(config, *overlays, *([config.fit.lora] if lora else []))
    cases = settings.cases
    if settings.decoding.method != "generate" or cases.source not in ("retrieved", "random"):
        raise CkbcError(
            "This command runs a generator on retrieved or random cases, so it cannot do the "
            f"variant {section.variant!r}. Name another, or run this one in the workflow."
        )
    encoder = retriever_entry(config, retriever or settings.cases.retriever)
    return Recipe(config, model, encoder, settings.effective())


def _as_mapping(overlay: Overlay | None) -> Mapping[str, Any]:
    if path := path_of(overlay):
        return read_overlay(path)
    return overlay if isinstance(overlay, Mapping) else {}
