"""Fine-tuning a generator on a sample, with its retriever where that learns too."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from ckbc.engine.training import Trainer
from ckbc.generator.description import Description
from ckbc.generator.end_to_end import MarginalObjective
from ckbc.generator.folder import save_model
from ckbc.generator.objective import CompletionObjective
from ckbc.generator.prompts import Generator
from ckbc.kb.triples import Query, Triple, distinct_queries
from ckbc.retrieval.cases import Case
from ckbc.retrieval.learned import LearnedCases
from ckbc.retrieval.sources import StoredCases, case_source


def fine_tune(
    description: Description,
    train: Sequence[Triple],
    dev: Sequence[Triple],
    retrieved: Mapping[Query, Sequence[Case]],
    case_base: pa.Table,
    device: torch.device,
    dev_batch_size: int,
    checkpoints: Path,
    stamp: str,
    out: Path,
) -> dict[str, Any]:
    """Write the model folder `out`, and say how the training went."""
    settings, seed = description.settings, description.seed
    generator = Generator.load(description.pretrained.folder(), description, device)
    data = (generator, train, dev)
    options = (settings.cases.mask_probability, seed, dev_batch_size)
    course = (settings.training, seed, checkpoints, stamp)
    source = case_source(settings.cases, train, retrieved, seed)
    if description.retriever and settings.cases.learning:
        learned = LearnedCases(
            description.retriever, train, description.phrases, settings.cases, device
        )
        objective = MarginalObjective(*data, learned, *options)
        outcome = Trainer(objective, *course, before_step=learned.before_step).run()
        source = StoredCases(learned.nearest(distinct_queries(train), settings.cases.count))
        trained = learned.save(checkpoints / "retriever")
        description = description.model_copy(update={"retriever": trained})
        case_base = learned.case_base()
    else:
        outcome = Trainer(CompletionObjective(*data, source, *options), *course).run()
    save_model(out, generator, description, case_base)
    without_cases = sum(not source.cases(triple.query) for triple in train)
    return asdict(outcome) | {"examples_without_cases": without_cases}
