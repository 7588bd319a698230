"""Answer a dataset's queries with a baseline."""

from pathlib import Path

from ckbc.config.schema import Split, TaskSettings
from ckbc.evaluation.baselines import baseline
from ckbc.evaluation.task_files import filling_task
from ckbc.kb.triples import to_table, write_parquet
from ckbc.provenance import write_summary


def main(
    candidates: Path, summary: Path, paths: dict[Split, Path], task: TaskSettings, method: str
) -> None:
    made = filling_task(paths, task)
    write_parquet(to_table(baseline(method, made.kb, list(made.answers), task.seed)), candidates)
    write_summary(summary, {})
