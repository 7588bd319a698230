"""A caller's models and settings, laid over config.yaml and checked before any long work."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, SupportsFloat

from pydantic import ValidationError

from ckbc.api.arguments import Name, checked, checked_path
from ckbc.errors import CkbcError
from ckbc.experiments.config import (
    check_config,
    default_config,
    harvest_overlaid,
    merged,
    overlaid,
    read_overlay,
)
from ckbc.experiments.schema import Config, ModelEntry, RetrieverEntry
from ckbc.settings import HarvestSettings, RunSettings

Overlay = Mapping[str, Any] | Name | None


@dataclass(frozen=True)
class CompleteRecipe:
    """For a model that is used as it comes."""

    config: Config
    model: ModelEntry
    retriever: RetrieverEntry
    settings: RunSettings

    @classmethod
    def of(
        cls,
        overlay: Overlay = None,
        model: Name | None = None,
        retriever: Name | None = None,
        server: str | None = None,
        device: str = "auto",
    ) -> "CompleteRecipe":
        config = config_with(overlay, {"device": device})
        own = config.complete
        generator = model_entry(config, model, own.model, server)
        settings = overlaid(config, generator, config.variants[own.variant], own)
        _require_generator(settings, "complete", own.variant)
        encoder = retriever_entry(config, retriever or settings.cases.retriever)
        return cls(config, generator, encoder, settings.effective())


@dataclass(frozen=True)
class VerifyRecipe:
    config: Config
    model: ModelEntry
    whole_process: bool = False
    """ckbc has the process to itself, and sets it up if it comes to load the model."""

    @classmethod
    def of(
        cls,
        overlay: Overlay = None,
        model: Name | None = None,
        server: str | None = None,
        device: str = "auto",
        seed: int | None = None,
        whole_process: bool = False,
    ) -> "VerifyRecipe":
        given = {"device": device, "verify": {} if seed is None else {"seed": seed}}
        config = config_with(overlay, given)
        return cls(config, model_entry(config, model, config.verify.model, server), whole_process)


def fill_overlay(overlay: Overlay, n: int | None, min_confidence: float | None) -> dict[str, Any]:
    """The caller's config, with their arguments laid over it."""
    check_min_confidence(min_confidence)
    given = {"objects": n, "min_confidence": min_confidence}
    own = {"fill": {name: value for name, value in given.items() if value is not None}}
    precision = {"complete": {"decoding": {"precision": config_with(overlay, own).fill.precision}}}
    return merged(merged(precision, _as_mapping(overlay)), own)


def check_min_confidence(value: float | None) -> None:
    checked(value, SupportsFloat | None, "min_confidence", "a number")
    if value is not None and not 0 <= value <= 1:
        raise CkbcError(f"A confidence lies between 0 and 1, and {value:g} does not. Try 0.8.")


@dataclass(frozen=True)
class FitRecipe:
    config: Config
    model: ModelEntry
    retriever: RetrieverEntry
    settings: RunSettings
    seconds: float
    """The time budget; infinite if there is none."""

    @classmethod
    def of(
        cls,
        overlay: Overlay = None,
        model: Name | None = None,
        retriever: Name | None = None,
        seed: int | None = None,
        device: str = "auto",
        minutes: float | None = None,
        lora: bool = False,
    ) -> "FitRecipe":
        checked(minutes, SupportsFloat | None, "minutes", "a number")
        checked(lora, bool, "lora", "True or False; the rank is `fit.lora.training.lora_rank`")
        if minutes is not None and not minutes > 0:
            raise CkbcError(f"The time budget is {minutes:g} minutes. Give a number above 0.")
        config = config_with(
            overlay, {"device": device, "fit": {} if seed is None else {"seed": seed}}
        )
        own = config.fit
        generator = model_entry(config, model, config.complete.model if lora else own.model)
        if generator.server:
            raise CkbcError(
                f"{generator.name} is a server's model, and cannot be trained. Use it as it comes, "
                "with `ckbc complete KB`."
            )
        overlays = [generator, config.variants[own.variant], own, *([own.lora] if lora else [])]
        settings = overlaid(config, *overlays)
        _require_generator(settings, "fit", own.variant)
        encoder = retriever_entry(config, retriever or settings.cases.retriever)
        seconds = math.inf if minutes is None else 60 * minutes
        return cls(config, generator, encoder, settings.effective(), seconds)


@dataclass(frozen=True)
class HarvestRecipe:
    config: Config
    model: ModelEntry
    retriever: RetrieverEntry
    settings: HarvestSettings

    @classmethod
    def of(
        cls,
        overlay: Overlay,
        model: Name | None,
        retriever: Name | None,
        keep: float | None,
        min_score: float | None,
        seed: int | None,
        device: str,
        server: str | None = None,
    ) -> "HarvestRecipe":
        checked(keep, SupportsFloat | None, "keep", "a number")
        checked(min_score, SupportsFloat | None, "min_score", "a number")
        if keep is not None and min_score is not None:
            raise CkbcError("Both the share to keep and the least score are given. Give one.")
        if keep is not None and not 0 < keep <= 1:
            raise CkbcError(
                f"Cannot keep a share of {keep:g}. Give one above 0, up to 1, such as 0.5."
            )
        if min_score is not None and not 0 <= min_score <= 1:
            raise CkbcError(
                f"A harvest's scores lie between 0 and 1, and {min_score:g} does not. Try 0.05."
            )
        limit = {"min_score": min_score} if keep is None else {"keep": keep, "min_score": None}
        given: dict[str, Any] = {} if seed is None else {"seed": seed}
        if (keep, min_score) != (None, None):
            given["command"] = {"filter": limit}
        config = config_with(overlay, {"device": device, "harvest": given})
        settings = harvest_overlaid(config, config.harvest.command)
        generator = model_entry(config, model, config.harvest.command.model, server)
        if generator.server:
            tuning = settings.tuning.model_copy(update={"method": "none"})
            settings = settings.model_copy(update={"tuning": tuning})
        encoder = retriever_entry(config, retriever or settings.contexts.retriever)
        return cls(config, generator, encoder, settings)


def _require_generator(settings: RunSettings, command: str, variant: str) -> None:
    if settings.decoding.method != "generate" or settings.cases.source == "learned":
        raise CkbcError(
            f"`{command}` runs a generator and trains no retriever, so it cannot do the variant "
            f"{variant!r}. Name another, or run this one in the workflow."
        )


def config_with(overlay: Overlay, given: Mapping[str, Any]) -> Config:
    """config.yaml, under the caller's config, under the caller's arguments."""
    return check_config(merged(merged(default_config(), _as_mapping(overlay)), given))


def _as_mapping(overlay: Overlay) -> Mapping[str, Any]:
    if isinstance(overlay, str | PathLike):
        return read_overlay(checked_path(overlay, "config"))
    wanted = "a dict of settings, or a YAML file's path"
    return checked(overlay, Mapping | None, "config", wanted) or {}


def model_entry(
    config: Config, given: Name | None, default: str, server: str | None = None
) -> ModelEntry:
    name = os.fspath(checked(given or default, str | PathLike, "model", "a model's name or folder"))
    if server is None:
        return config.models.get(name) or ModelEntry(name=name)
    if not given:
        raise CkbcError("A server needs the name that it has for the model. Give it with --model.")
    try:
        return ModelEntry(name=name, server=server)
    except ValidationError:
        # The address is not repeated, since what is wrong with it may be a password in it.
        raise CkbcError(
            "The server's address should look like http://localhost:8000/v1, without a user, a "
            "password or a query. A key goes in $CKBC_API_KEY."
        ) from None


def retriever_entry(config: Config, given: Name) -> RetrieverEntry:
    name = os.fspath(checked(given, str | PathLike, "retriever", "an encoder's name or folder"))
    return config.retrievers.get(name) or RetrieverEntry(kind="sentence_transformer", name=name)
