"""Keep each query's most confident triples, the most confident first."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.config.schema import HarvestVerified
from ckbc.files import read_json, write_json
from ckbc.kb.triples import write_parquet
from ckbc.pipeline.select import most_confident


def main(
    confidences: Path,
    verification: Path,
    filtering: Path,
    triples: Path,
    summary: Path,
    settings: HarvestVerified,
) -> None:
    candidates = pq.read_table(confidences)
    facts, verified = read_json(filtering), read_json(verification)
    kept = most_confident(candidates, settings.most, settings.min_confidence)
    write_parquet(kept.sort_by([("confidence", "descending")]), triples)
    if dropped := len(candidates) - len(kept):
        facts["left_out"]["with a lower confidence"] = dropped
    del verified["queries"]
    write_json(summary, facts | {"verifier": verified})
