"""The two folders that no public function opens. Adapt this file when their code moves."""

import torch

from ckbc.critic.classifier import Critic
from ckbc.harvest_settings import SearchSettings
from ckbc.harvesting.candidates import generate_candidates
from ckbc.harvesting.harvester import Harvester
from ckbc.kb.triples import Query, Triple

CPU = torch.device("cpu")


def harvester_candidates(folder, contexts, search, scratch):
    """Rows as in candidates.parquet. `contexts` has the cases of each (subject, relation)."""
    nearest = {Query(*query): cases for query, cases in contexts.items()}
    harvester, settings = Harvester.load(folder, CPU), SearchSettings(**search)
    table = generate_candidates(harvester, nearest, list(nearest), settings, 32, scratch, "")
    return table.to_pylist()


def critic_accepts(folder, triples):
    return Critic.load(folder, CPU).accepts([Triple(*triple) for triple in triples])
