"""Run `fill`'s backtest on a dataset once, so that its shards find the model's answers cached."""

from pathlib import Path

from ckbc.config.schema import FillerJob, Split, TaskSettings
from ckbc.evaluation.task_files import documents_of
from ckbc.kb.triples import write_parquet
from ckbc.provenance import write_summary
from ckbc.steps.shared.filler import kb_and_queries, pinned_filler


def main(
    pretrained: Path,
    retriever: Path,
    outcomes: Path,
    summary: Path,
    paths: dict[Split, Path],
    task: TaskSettings,
    filler: FillerJob,
    device: str,
) -> None:
    kb, queries = kb_and_queries(paths, task)
    documents = documents_of(paths, task) if filler.reads else None
    opened, facts = pinned_filler(kb, filler, pretrained, retriever, device, documents)
    backtest = opened.backtest(queries)
    write_parquet(backtest.outcomes(), outcomes)
    results = {"relations": backtest.table().to_pylist(), "tested": backtest.tested}
    write_summary(summary, facts | results, device)
