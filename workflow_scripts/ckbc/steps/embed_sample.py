"""Embed a sample's distinct triples as cases, or its distinct queries."""

from pathlib import Path

from ckbc.files import read_json
from ckbc.kb.triples import read_parquet_triples, write_parquet
from ckbc.kb.wording import Wording
from ckbc.pretrained import Retriever
from ckbc.retrieval.cases import case_base_of, queries_of
from ckbc.retrieval.encoders import Encoder, Role


def main(
    sample: Path, pin: Path, vectors: Path, role: Role, phrases: dict[str, str], device: str
) -> None:
    triples = read_parquet_triples(sample)
    table = case_base_of(triples) if role == "cases" else queries_of(triples)
    phrases = Wording.resolve((triple.relation for triple in triples), phrases).phrases
    encoder = Encoder(Retriever(**read_json(pin)), role, device)
    write_parquet(encoder.embed(table, phrases), vectors)
