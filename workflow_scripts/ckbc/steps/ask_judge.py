"""Have a language model rate a sample of a harvest's triples."""

from pathlib import Path

from ckbc.config.settings import JudgeSettings
from ckbc.files import digest, read_json, write_json
from ckbc.kb.triples import read_parquet_triples
from ckbc.kb.wording import Wording
from ckbc.models.judge import judge


def main(
    triples: Path,
    dataset: Path,
    summary: Path,
    judge_cache: Path,
    settings: JudgeSettings,
    templates: dict[str, str],
    phrases: dict[str, str],
) -> None:
    wording = Wording.resolve(read_json(dataset)["relations"], phrases, templates)
    # By checksum, so that rows with the same triples mostly ask about the same ones.
    sample = sorted(read_parquet_triples(triples), key=digest)[: settings.triples]
    outcome = judge(list(map(wording.sentence, sample)), settings, judge_cache)
    write_json(summary, {"format_version": 1, **outcome})
