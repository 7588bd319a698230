"""The two folders that no public function opens. Adapt this file when their code moves."""

import pyarrow as pa

from ckbc.kb.triples import Query, Triple
from ckbc.models.critic import Critic
from ckbc.models.harvester import load_harvester, read_harvester
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.propose import propose_diverse
from ckbc.resuming import Workplace
from ckbc.settings import SearchSettings


def harvester_candidates(folder, contexts, search, scratch):
    """Rows as in candidates.parquet. `contexts` has the cases of each (subject, relation)."""
    nearest = {Query(*query): cases for query, cases in contexts.items()}
    description = read_harvester(folder)
    model = load_harvester(description, "cpu", 32, folder)
    harvester = Harvester(model, description.settings, description.templates, nearest)
    blocks = propose_diverse(harvester, list(nearest), SearchSettings(**search), Workplace(scratch))
    return pa.concat_tables(blocks).to_pylist()


def critic_accepts(folder, triples):
    return Critic.load(folder, "cpu").accepts([Triple(*triple) for triple in triples])
