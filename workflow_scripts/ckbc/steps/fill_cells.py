"""Find the candidates for one shard of a dataset's queries."""

from pathlib import Path

from ckbc.config.schema import FillerJob, Split, TaskSettings
from ckbc.evaluation.task_files import documents_of
from ckbc.kb.triples import write_parquet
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
    shard: tuple[int, int],
    device: str,
) -> None:
    kb, queries = kb_and_queries(paths, task)
    # A subject's cells are filled together, so that they agree with one another.
    subjects, (number, count) = list(dict.fromkeys(query.subject for query in queries)), shard
    in_shard = set(
        subjects[len(subjects) * (number - 1) // count : len(subjects) * number // count]
    )
    asked = [query for query in queries if query.subject in in_shard]
    documents = documents_of(paths, task) if filler.reads else None
    opened, facts = pinned_filler(kb, filler, pretrained, retriever, device, documents)
    write_parquet(opened.candidates(asked, opened.backtest(queries)), candidates)
    write_summary(summary, facts | {"queries": asked}, device)
