"""Draw a seeded sample from a split; without a count, take all of it."""

from pathlib import Path

from ckbc.config.schema import Sampling
from ckbc.kb.sampling import sample_per_relation, sample_queries, sample_uniformly
from ckbc.kb.triples import read_parquet_triples, to_table, write_parquet

SAMPLERS = {"relation": sample_per_relation, "dataset": sample_uniformly, "query": sample_queries}


def main(split: Path, sample: Path, sampling: Sampling) -> None:
    triples, (unit, count, seed) = read_parquet_triples(split), sampling
    write_parquet(to_table(SAMPLERS[unit](triples, count, seed) if count else triples), sample)
