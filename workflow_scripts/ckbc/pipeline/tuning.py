"""Tuning: training a harvester's prefix, or all of it, on given train and dev sets."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ckbc.config.settings import HarvesterSettings
from ckbc.errors import CkbcError
from ckbc.kb.breaks import unbroken
from ckbc.kb.sampling import sample_uniformly
from ckbc.kb.triples import Triple
from ckbc.models.harvester import HarvesterDescription
from ckbc.models.local.model import LocalModel
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.resuming import WorkDir
from ckbc.retrieval.cases import CasesByQuery
from ckbc.training.harvester import PassageObjective
from ckbc.training.loop import Trainer

METHOD_VERSION = 2
"""Raise it where a correction changes what the same settings give."""


def tuning_samples(
    train: Sequence[Triple], dev: Sequence[Triple], settings: HarvesterSettings
) -> tuple[list[Triple], list[Triple]]:
    """Return the train and dev triples that get a passage, and so need a context."""
    tuning = settings.tuning
    if tuning.method == "none":
        return [], []
    train, dev = unbroken(train), unbroken(dev)
    if not (train and dev):
        raise CkbcError(
            "Too few triples are left to tune on: the others have a comma or a mark that ends a "
            "sentence. Add triples that are single phrases."
        )
    return (
        sample_uniformly(train, tuning.texts or len(train), settings.seed),
        sample_uniformly(dev, tuning.dev_texts, settings.seed),
    )


def tune_harvester(
    model: LocalModel,
    description: HarvesterDescription,
    train: Sequence[Triple],
    dev: Sequence[Triple],
    contexts: CasesByQuery,
    workdir: WorkDir,
) -> dict[str, Any]:
    """Train `model` in place, and say how it went. All `contexts` must come from `train`."""
    settings = description.settings
    if settings.tuning.method == "none":
        return {}
    harvester = Harvester(model, settings, description.wording, contexts)
    objective = PassageObjective(model, harvester.passage, *tuning_samples(train, dev, settings))
    summary = Trainer(objective, settings.training, settings.seed, workdir).run()
    return asdict(summary) | {
        "method_version": METHOD_VERSION,
        "texts": objective.example_count,
        "triples_with_breaks": len(train) - len(unbroken(train)),
    }
