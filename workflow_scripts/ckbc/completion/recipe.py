"""What `fit` will do, from the config's `fit` section and the caller's arguments."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ckbc.completion.inputs import check_relation
from ckbc.errors import CkbcError
from ckbc.experiments.config import check_config, default_config, merged, overlaid, read_overlay
from ckbc.experiments.schema import Config, Model, RetrieverEntry
from ckbc.kb.phrases import phrases_for
from ckbc.kb.triples import Triple
from ckbc.settings import RunSettings

Name = str | PathLike[str]


@dataclass(frozen=True)
class Recipe:
    config: Config
    model: Model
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
    ) -> "Recipe":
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

    @staticmethod
    def phrases(triples: Sequence[Triple], given: Mapping[str, str]) -> dict[str, str]:
        relations = {triple.relation for triple in triples}
        for relation in given:
            check_relation(relation, relations)
        return phrases_for(relations, given)


def config_with(overlay: Mapping[str, Any] | Name | None, given: Mapping[str, Any]) -> Config:
    """config.yaml, under the caller's config, under the caller's arguments."""
    if isinstance(overlay, str | PathLike):
        overlay = read_overlay(Path(overlay))
    return check_config(merged(merged(default_config(), overlay or {}), given))


def model_entry(config: Config, name: str) -> Model:
    return config.models.get(name) or Model(name=name)


def retriever_entry(config: Config, name: str) -> RetrieverEntry:
    return config.retrievers.get(name) or RetrieverEntry(kind="sentence_transformer", name=name)
