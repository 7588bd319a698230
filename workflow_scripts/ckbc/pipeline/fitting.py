"""Fitting: fine-tuning a generator, and a retriever that learns, on given train and dev sets."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import pyarrow as pa

from ckbc.kb.triples import Triple, distinct_queries
from ckbc.models import Runtime, load
from ckbc.models.folder import Description
from ckbc.models.local.model import LocalModel, trainable
from ckbc.pipeline.prompts import Generator
from ckbc.resuming import WorkDir
from ckbc.retrieval.cases import CasesByQuery
from ckbc.retrieval.learned import LearnedCases
from ckbc.retrieval.sources import StoredCases, case_source
from ckbc.training.generator import CompletionObjective, MarginalObjective
from ckbc.training.loop import Trainer, epoch_order


class Fitted(NamedTuple):
    """What goes into the model folder beside the weights, and how the training went."""

    description: Description
    case_base: pa.Table
    summary: dict[str, Any]
    seen: list[Triple]
    """The training triples that the weights were updated on. A short training leaves some out."""


def load_pretrained(description: Description, runtime: Runtime) -> LocalModel:
    """Open the model ready to be trained. Weights that train are in float32."""
    prompt, training = description.settings.prompt, description.settings.training
    precision = training.precision if training.lora_rank else "float32"
    model = trainable(load(description.pretrained, runtime, precision, prompt))
    if training.lora_rank:
        model.add_low_rank(training.lora_rank, description.seed)
    return model


def fit_generator(
    model: LocalModel,
    description: Description,
    train: Sequence[Triple],
    dev: Sequence[Triple],
    retrieved: CasesByQuery,
    case_base: pa.Table,
    workdir: WorkDir,
    time_limit: float = math.inf,
) -> Fitted:
    """Train `model` in place. `retrieved` has the cases of both sets' queries, all from `train`."""
    cases, seed = description.settings.cases, description.seed
    generator = Generator.described(model, description)
    changes: dict[str, Any] = {"weights": "adapters"} if model.low_rank else {}
    data = (model, generator.prompt, train, dev)
    trainer_arguments = (description.settings.training, seed, workdir, time_limit)
    source = case_source(cases, train, retrieved, seed)
    if description.retriever and cases.learning:
        learned = LearnedCases(
            description.retriever, train, description.phrases, cases, model.device
        )
        objective = MarginalObjective(*data, learned, cases.mask_probability, seed)
        summary = Trainer(objective, *trainer_arguments, learned.before_step).run()
        source = StoredCases(learned.nearest(distinct_queries(train), cases.count))
        changes["retriever"] = learned.save(workdir.checkpoints / "retriever")
        case_base = learned.case_base()
    else:
        summary = Trainer(
            CompletionObjective(*data, source, cases.mask_probability, seed), *trainer_arguments
        ).run()
    without_cases = sum(not source.cases(triple.query) for triple in train)
    size = description.settings.training.batch_size
    seen = epoch_order(len(train), seed, 0)[: summary.best_step * size]
    return Fitted(
        description.model_copy(update=changes),
        case_base,
        asdict(summary) | {"examples_without_cases": without_cases},
        [train[row] for row in seen],
    )
