"""Keep the candidates that pass the filter, best first."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.files import write_json
from ckbc.kb.triples import read_parquet_triples, write_parquet
from ckbc.pipeline.select import filter_harvest
from ckbc.settings import FilterSettings


def main(
    candidates: Path, train: Path, triples: Path, summary: Path, settings: FilterSettings
) -> None:
    kept, min_score, left_out = filter_harvest(
        pq.read_table(candidates), settings, read_parquet_triples(train)
    )
    write_parquet(kept, triples)
    write_json(summary, {"format_version": 1, "min_score": min_score, "left_out": left_out})
