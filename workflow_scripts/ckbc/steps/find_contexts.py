"""For each of a dataset's queries, find the training triples with the nearest subjects."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.kb.triples import distinct_queries, read_parquet_triples, write_parquet
from ckbc.retrieval.cases import cases_table
from ckbc.retrieval.index import nearest_subjects


def main(train: Path, dev: Path, test: Path, subjects: Path, contexts: Path, count: int) -> None:
    splits = [read_parquet_triples(path) for path in (train, dev, test)]
    queries = distinct_queries(triple for split in splits for triple in split)
    found = nearest_subjects(splits[0], queries, pq.read_table(subjects), count)
    write_parquet(cases_table(found), contexts)
