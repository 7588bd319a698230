"""Have the verifier judge labelled triples, without seeing the label of any that it judges."""

from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from ckbc.config.settings import Hardware, Server, VerifySettings
from ckbc.evaluation.benchmark import (
    dev_cut,
    labels_for,
    rows_of,
    with_kb,
    wording_of,
)
from ckbc.files import read_json
from ckbc.kb.triples import read_parquet_triples, write_parquet
from ckbc.kb.wording import Wording
from ckbc.pipeline.verify import with_confidence
from ckbc.provenance import write_summary
from ckbc.steps.shared.verifier import pinned_verifier


def main(
    labelled: Path,
    kb: Path,
    kb_summary: Path,
    pretrained: Path,
    confidences: Path,
    summary: Path,
    split: str,
    count: int | None,
    seed: int,
    templates: dict[str, str],
    phrases: dict[str, str],
    settings: VerifySettings,
    kb_templates: dict[str, str],
    kb_phrases: dict[str, str],
    labels: bool,
    server: Server | None,
    cache: Path,
    hardware: Hardware,
    device: str,
) -> None:
    benchmark = pq.read_table(labelled)
    wording, known = with_kb(
        wording_of(benchmark, templates, phrases),
        read_parquet_triples(kb),
        Wording.resolve(read_json(kb_summary)["relations"], kb_phrases, kb_templates),
    )
    verifier, facts = pinned_verifier(
        pretrained, wording, known, settings, server, cache, hardware, device
    )
    rows = rows_of(benchmark, split, count, seed)
    given = labels_for(rows, benchmark, split) if labels else {}
    confidences_of = partial(verifier.confidences, labels=given)
    write_parquet(with_confidence(rows, confidences_of), confidences)
    cut = dev_cut(benchmark, count, seed, confidences_of)
    write_summary(summary, facts | {"labels": len(given), "cut": cut}, device)
