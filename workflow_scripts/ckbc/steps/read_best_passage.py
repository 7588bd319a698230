"""Answer a dataset's queries with the baseline for reading: the best passage's greedy answer."""

from pathlib import Path

from ckbc.config.schema import FillerJob, Split, TaskSettings
from ckbc.evaluation.task_files import documents_of
from ckbc.kb.triples import to_table, write_parquet
from ckbc.provenance import write_summary
from ckbc.steps.shared.filler import kb_and_queries, pinned_filler


def main(
    pretrained: Path,
    retriever: Path,
    candidates: Path,
    summary: Path,
    paths: dict[Split, Path],
    task: TaskSettings,
    filler: FillerJob,
    device: str,
) -> None:
    kb, queries = kb_and_queries(paths, task)
    opened, facts = pinned_filler(
        kb, filler, pretrained, retriever, device, documents_of(paths, task)
    )
    assert opened.reader
    write_parquet(to_table(opened.reader.plainly(queries)), candidates)
    write_summary(summary, facts, device)
