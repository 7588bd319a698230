"""Give the critic's verdict on each of a harvest's candidates."""

from pathlib import Path

import pyarrow.parquet as pq

from ckbc.kb.triples import Triple, write_parquet
from ckbc.models.critic import Critic
from ckbc.pipeline.verify import with_verdicts


def main(candidates: Path, critic: Path, verdicts: Path, device: str) -> None:
    triples = pq.read_table(candidates, columns=list(Triple._fields))
    write_parquet(with_verdicts(triples, Critic.load(critic, device).accepts), verdicts)
