"""Keep the candidates that pass the filter, best first."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.config.settings import FilterSettings
from ckbc.files import write_json
from ckbc.formats.writing import write_own_file
from ckbc.kb.triples import read_parquet_triples
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA
from ckbc.pipeline.select import filter_harvest


def main(
    candidates: Path, train: Path, triples: Path, summary: Path, settings: FilterSettings
) -> None:
    file = pq.ParquetFile(candidates, buffer_size=1 << 20, pre_buffer=False)
    # Not `pa.table(batch)`, where any column that is kept would keep all the others alive.
    blocks = (pa.Table.from_batches([batch]) for batch in file.iter_batches(16_384))
    kept = filter_harvest(blocks, settings, read_parquet_triples(train))
    write_own_file(CANDIDATE_SCHEMA, kept.batches(), triples)
    write_json(
        summary, {"format_version": 1, "min_score": kept.min_score, "left_out": kept.left_out}
    )
