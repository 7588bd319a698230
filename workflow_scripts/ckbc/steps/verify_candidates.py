"""Give a harvest's filtered triples their confidence, learning from the training triples."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from ckbc.devices import resolved
from ckbc.files import read_json
from ckbc.kb.templates import Sentences
from ckbc.kb.triples import Triple, read_parquet_triples, write_parquet
from ckbc.models.interface import LanguageModel
from ckbc.models.local.model import LocalModel
from ckbc.models.server import served
from ckbc.pipeline.candidates import rows_by_query, take
from ckbc.pipeline.propose import shard_of
from ckbc.pipeline.verify import Verifier, with_confidence
from ckbc.pretrained import Pretrained
from ckbc.provenance import write_summary
from ckbc.settings import Hardware, Server, VerifySettings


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
    sentences = Sentences.guessed(read_json(dataset)["relations"], templates, phrases)
    verifier, facts = open_verifier(
        pretrained, sentences, known, settings, server, cache, hardware, device
    )
    own = take(candidates, [row for query in queries for row in rows[query]])
    write_parquet(with_confidence(own, verifier.confidences), confidences)
    write_summary(summary, facts | {"queries": queries}, device)


def open_verifier(
    pin: Path,
    sentences: Sentences,
    kb: Iterable[Triple],
    settings: VerifySettings,
    server: Server | None,
    cache: Path,
    hardware: Hardware,
    device: str,
) -> tuple[Verifier, dict[str, Any]]:
    """With what a record says of its model."""
    pretrained = Pretrained(**read_json(pin))

    def open_model() -> LanguageModel:
        if pretrained.is_served:
            return served(pretrained, server)
        batch_size = hardware.inference_batch_size
        return LocalModel(pretrained.folder(), device, batch_size, precision=settings.precision)

    url = server.url if server else None
    precision = None if pretrained.is_served else resolved(settings.precision, device)
    facts = {"pretrained": pretrained.model_dump(), "precision": precision}
    return Verifier(open_model, pretrained, sentences, settings, cache, kb, url), facts
