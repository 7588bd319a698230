"""Give a harvest's filtered triples their confidence, learning from the training triples."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.config.settings import Hardware, Server, VerifySettings
from ckbc.files import read_json
from ckbc.kb.triples import read_parquet_triples, write_parquet
from ckbc.kb.wording import Wording
from ckbc.pipeline.candidates import rows_by_query, take
from ckbc.pipeline.propose_many import shard_of
from ckbc.pipeline.verify import with_confidence
from ckbc.provenance import write_summary
from ckbc.steps.shared.verifier import pinned_verifier


def main(
    unverified: Path,
    train: Path,
    dataset: Path,
    pretrained: Path,
    confidences: Path,
    summary: Path,
    settings: VerifySettings,
    templates: dict[str, str],
    phrases: dict[str, str],
    shard: tuple[int, int],
    server: Server | None,
    cache: Path,
    hardware: Hardware,
    device: str,
) -> None:
    candidates, known = pq.read_table(unverified), read_parquet_triples(train)
    rows = rows_by_query(candidates)
    queries = shard_of(list(rows), *shard)
    wording = Wording.resolve(read_json(dataset)["relations"], phrases, templates)
    verifier, facts = pinned_verifier(
        pretrained, wording, known, settings, server, cache, hardware, device
    )
    shard_candidates = take(candidates, [row for query in queries for row in rows[query]])
    write_parquet(with_confidence(shard_candidates, verifier.confidences), confidences)
    write_summary(summary, facts | {"queries": queries}, device)
