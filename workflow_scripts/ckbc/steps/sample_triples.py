"""Draw a seeded sample from a split; without a count, take all of it."""

from pathlib import Path
from typing import Literal

from ckbc.kb.sampling import sample_per_relation, sample_queries, sample_uniformly
from ckbc.kb.triples import read_parquet_triples, to_table, write_parquet
from ckbc.steps.runner import run

SAMPLERS = {"relation": sample_per_relation, "dataset": sample_uniformly, "query": sample_queries}


def main(
    split: Path,
    sample: Path,
    unit: Literal["relation", "dataset", "query"],
    count: int | None,
    seed: int,
) -> None:
    triples = read_parquet_triples(split)
    write_parquet(to_table(SAMPLERS[unit](triples, count, seed) if count else triples), sample)


if __name__ == "__main__":
    run(main)
