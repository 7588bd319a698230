"""Plant errors in a dataset, and audit all of its triples."""

from pathlib import Path

from ckbc.config.schema import FillerJob, Split, TaskSettings
from ckbc.evaluation.task_files import auditing_task
from ckbc.kb.triples import write_parquet
from ckbc.provenance import write_summary
from ckbc.steps.shared.filler import pinned_filler


def main(
    pretrained: Path,
    retriever: Path,
    candidates: Path,
    summary: Path,
    paths: dict[Split, Path],
    task: TaskSettings,
    errors: int,
    filler: FillerJob,
    device: str,
) -> None:
    kb = auditing_task(paths, task, errors).kb
    opened, facts = pinned_filler(kb, filler, pretrained, retriever, device)
    write_parquet(opened.audit(), candidates)
    write_summary(summary, facts, device)
