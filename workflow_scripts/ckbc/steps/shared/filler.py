"""Opening `fill` on a dataset, with the model revisions that the workflow has fetched."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ckbc.cache import FOLDER_VARIABLE
from ckbc.config.options import Answering
from ckbc.config.overlays import merged
from ckbc.config.recipes import fill_options
from ckbc.config.schema import FillerJob, Split, TaskSettings
from ckbc.devices import resolved
from ckbc.evaluation.task_files import filling_task, whole_kb
from ckbc.files import read_json
from ckbc.formats.documents import Document
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import Query
from ckbc.pipeline.filling.filler import Filler
from ckbc.pipeline.filling.opening import open_filler
from ckbc.pipeline.gaps import kinds_of, plan_fill
from ckbc.pretrained import Pretrained, Retriever


def kb_and_queries(
    paths: dict[Split, Path], task: TaskSettings
) -> tuple[KnowledgeBase, list[Query]]:
    """Return what there is to fill: a task's queries, or else the dataset's real gaps."""
    if task.score_on:
        made = filling_task(paths, task)
        return made.kb, list(made.answers)
    kb = whole_kb(paths, task)
    return kb, plan_fill(kb, kinds_of(kb)).queries


def pinned_filler(
    kb: KnowledgeBase,
    job: FillerJob,
    model_pin: Path,
    retriever_pin: Path,
    device: str,
    documents: Sequence[Document] | None = None,
) -> tuple[Filler, dict[str, Any]]:
    """Open `fill` on the revisions that were fetched, and return what a record says of them."""
    os.environ[FOLDER_VARIABLE] = job.cache
    model, encoders = Pretrained(**read_json(model_pin)), Retriever(**read_json(retriever_pin))

    def source(pin: Pretrained) -> str:
        return pin.name if pin.is_folder or pin.is_served else f"{pin.name}@{pin.revision}"

    names = {"name": source(encoders.query_encoder)}
    if encoders.kind == "dpr":
        names["case_encoder"] = source(encoders.case_encoder)
    pins = {"models": {job.model: {"name": source(model)}}, "retrievers": {job.retriever: names}}
    # The job's own GPU is the current one by now.
    options: Answering = {
        "device": "cpu" if device == "cpu" else "cuda",
        "config": merged(job.config, pins),
        "model": job.model,
    }
    filler = open_filler(
        kb, fill_options(options, None, None), about=job.about, documents=documents
    )
    models = {"pretrained": model.model_dump(), "retriever": encoders.model_dump()}
    precision = None if model.is_served else resolved(filler.precision, device)
    return filler, {"models": models, "precision": precision}
