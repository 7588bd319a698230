"""Give a harvest's filtered triples their confidence, learning from the training triples."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from ckbc.config.settings import Hardware, Server, VerifySettings
from ckbc.devices import resolved
from ckbc.files import read_json
from ckbc.kb.triples import Triple, read_parquet_triples, write_parquet
from ckbc.kb.wording import Wording
from ckbc.models import Runtime, load
from ckbc.pipeline.candidates import rows_by_query, take
from ckbc.pipeline.propose_many import shard_of
from ckbc.pipeline.verify import Verifier, with_confidence
from ckbc.pretrained import Pretrained
from ckbc.provenance import write_summary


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
    verifier, facts = open_verifier(
        pretrained, wording, known, settings, server, cache, hardware, device
    )
    shard_candidates = take(candidates, [row for query in queries for row in rows[query]])
    write_parquet(with_confidence(shard_candidates, verifier.confidences), confidences)
    write_summary(summary, facts | {"queries": queries}, device)


def open_verifier(
    pin: Path,
    wording: Wording,
    kb: Iterable[Triple],
    settings: VerifySettings,
    server: Server | None,
    cache: Path,
    hardware: Hardware,
    device: str,
) -> tuple[Verifier, dict[str, Any]]:
    """Return a verifier for a pinned model, and what a record says of that model."""
    pretrained = Pretrained(**read_json(pin))
    runtime = Runtime(device, hardware.inference_batch_size, server)
    open_model = partial(load, pretrained, runtime, settings.precision)
    precision = None if pretrained.is_served else resolved(settings.precision, device)
    facts = {"pretrained": pretrained.model_dump(), "precision": precision}
    return Verifier(open_model, pretrained, wording, settings, cache, kb), facts
