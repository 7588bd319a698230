"""Concatenate the tables of a harvest's or a fill's shards, and merge their jobs' summaries."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.files import read_json, write_json
from ckbc.kb.triples import write_parquet


def main(shards: list[Path], summaries: list[Path], joined: Path, summary: Path | None) -> None:
    write_parquet(pa.concat_tables(map(pq.read_table, shards)), joined)
    if summary:
        jobs = list(map(read_json, summaries))
        totals = {
            "queries": [query for job in jobs for query in job["queries"]],
            "shards": len(jobs),
            "job_seconds": round(sum(job["job_seconds"] for job in jobs), 1),
            "peak_memory_mb": max(job["peak_memory_mb"] for job in jobs),
        }
        write_json(summary, jobs[0] | totals)
