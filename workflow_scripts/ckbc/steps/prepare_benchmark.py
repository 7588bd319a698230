"""Collect a dataset's dev and test triples with their labels, for `verification`."""

import logging
from collections import Counter
from pathlib import Path

from ckbc.config.read_options import ReadOptions
from ckbc.config.schema import Split, SplitColumn
from ckbc.evaluation.benchmark import SPLITS, benchmark_table, rows_in_file, rows_of_splits
from ckbc.evaluation.record import raw_file_facts
from ckbc.files import write_json
from ckbc.kb.splits import read_labels
from ckbc.kb.triples import read_parquet_triples, write_parquet

log = logging.getLogger(__name__)


def main(
    manifest: Path,
    train: Path | None,
    dev: Path | None,
    test: Path | None,
    labels: Path | None,
    table: Path,
    summary: Path,
    paths: dict[Split, Path],
    options: ReadOptions,
    strip_stops: bool,
    split_column: SplitColumn | None,
) -> None:
    if split_column:
        names = {split_column.dev: "dev", split_column.test: "test"}
        rows, left_out = rows_in_file(
            paths["train"], options, strip_stops, split_column.name, names
        )
        corrupted = []
    else:
        assert train and dev and test and labels
        files = {"train": train, "dev": dev, "test": test}
        splits = {name: read_parquet_triples(path) for name, path in files.items()}
        labelled = read_labels(labels)
        rows, left_out = rows_of_splits(splits, labelled), {}
        corrupted = [split for split in SPLITS if split not in labelled]
    for reason, count in left_out.items():
        log.warning(f"Left out {count:,} rows {reason}.")
    write_parquet(benchmark_table(rows, str(paths.get("test", paths["train"]))), table)
    content = {
        "format_version": 1,
        "files": raw_file_facts(manifest),
        "splits": Counter(split for *_, split in rows),
        "left_out": left_out,
        "corrupted": corrupted,
    }
    write_json(summary, content)
