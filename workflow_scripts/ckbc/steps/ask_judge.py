"""Have a language model rate a sample of a harvest's triples."""

from pathlib import Path

from ckbc.files import digest, read_json, write_json
from ckbc.kb.templates import Sentences
from ckbc.kb.triples import read_parquet_triples
from ckbc.models.judge import judge
from ckbc.settings import JudgeSettings


def main(
    triples: Path,
    dataset: Path,
    summary: Path,
    judge_cache: Path,
    settings: JudgeSettings,
    templates: dict[str, str],
    phrases: dict[str, str],
) -> None:
    sentences = Sentences.for_relations(read_json(dataset)["relations"], templates, phrases)
    # By checksum, so that rows with the same triples mostly ask about the same ones.
    sample = sorted(read_parquet_triples(triples), key=digest)[: settings.triples]
    outcome = judge(list(map(sentences.of, sample)), settings, judge_cache)
    write_json(summary, {"format_version": 1, **outcome})
