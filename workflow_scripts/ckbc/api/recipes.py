"""What `fit` and `harvest` will do, from the config and the caller's arguments."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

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

Name = str | PathLike[str]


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
        overlay: Mapping[str, Any] | Name | None = None,
        model: Name | None = None,
        retriever: Name | None = None,
        seed: int | None = None,
        device: str = "auto",
        minutes: float | None = None,
    ) -> "FitRecipe":
        if minutes is not None and not minutes > 0:
            raise CkbcError(f"The time budget is {minutes:g} minutes. Give a number above 0.")
        config = config_with(
            overlay, {"device": device, "fit": {} if seed is None else {"seed": seed}}
        )
        generator = model_entry(config, os.fspath(model or config.fit.model))
        settings = overlaid(config, generator, config.variants[config.fit.variant], config.fit)
        if settings.decoding.method != "generate" or settings.cases.source == "learned":
            raise CkbcError(
                f"`fit` trains a generator and no retriever, so it cannot do the variant "
                f"{config.fit.variant!r}. Name another, or run this one in the workflow."
            )
        encoder = retriever_entry(config, os.fspath(retriever or settings.cases.retriever))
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
        overlay: Mapping[str, Any] | Name | None,
        model: Name | None,
        retriever: Name | None,
        keep: float | None,
        min_score: float | None,
        seed: int | None,
        device: str,
    ) -> "HarvestRecipe":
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
        return cls(
            config,
            model_entry(config, os.fspath(model or config.harvest.command.model)),
            retriever_entry(config, os.fspath(retriever or settings.contexts.retriever)),
            settings,
        )


def config_with(overlay: Mapping[str, Any] | Name | None, given: Mapping[str, Any]) -> Config:
    """config.yaml, under the caller's config, under the caller's arguments."""
    if isinstance(overlay, str | PathLike):
        overlay = read_overlay(Path(overlay))
    return check_config(merged(merged(default_config(), overlay or {}), given))


def model_entry(config: Config, name: str) -> ModelEntry:
    return config.models.get(name) or ModelEntry(name=name)


def retriever_entry(config: Config, name: str) -> RetrieverEntry:
    return config.retrievers.get(name) or RetrieverEntry(kind="sentence_transformer", name=name)
