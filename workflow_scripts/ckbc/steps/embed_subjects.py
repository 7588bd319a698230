"""Embed each of a dataset's subjects, by itself."""

from pathlib import Path

from ckbc.files import read_json
from ckbc.kb.triples import read_parquet_triples, write_parquet
from ckbc.pretrained import Retriever
from ckbc.retrieval.encoders import Encoder


def main(train: Path, dev: Path, test: Path, pin: Path, vectors: Path, device: str) -> None:
    subjects = (row.subject for path in (train, dev, test) for row in read_parquet_triples(path))
    encoder = Encoder(Retriever(**read_json(pin)), "queries", device)
    write_parquet(encoder.embed_subjects(subjects), vectors)
