"""The examples and settings that every contender gets."""

import os
from dataclasses import dataclass
from pathlib import Path

from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged, read_overlay
from ckbc.config.read_options import ReadOptions
from ckbc.config.settings import RunSettings
from ckbc.experiments.cells import Cell
from ckbc.experiments.paths import raw_paths
from ckbc.experiments.plan import Plan
from ckbc.formats.datasets import read_split
from ckbc.kb.sampling import sample_per_relation, shuffled
from ckbc.kb.triples import Query, Triple
from ckbc.kb.wording import Wording
from ckbc.models.interface import Prompt
from ckbc.pipeline.prompts import PromptTemplate
from ckbc.retrieval.sources import CaseSource, RandomCases

SEED = 1
PLAN = Plan(merged(default_config(), read_overlay(WORKFLOW_DIR / "presets/cpu.yaml")))


def data_file(split: str) -> Path:
    """ConceptNet's if CKBC_RAW_DIR or `raw_dir` has it, and else the bundled example."""
    return _raw_file("conceptnet", split) or WORKFLOW_DIR / "presets/example_kb.tsv"


def sheet_file() -> Path:
    """Likewise the Star Wars characters, or else the bundled instruments."""
    return _raw_file("starwars", "train") or WORKFLOW_DIR / "presets/instruments_kb.tsv"


def _raw_file(dataset: str, split: str) -> Path | None:
    raw_dir = os.environ.get("CKBC_RAW_DIR", PLAN.config.raw_dir)
    path = raw_paths(PLAN.config.datasets[dataset], raw_dir)[split]
    return path if path.exists() else None


def triples(split: str) -> list[Triple]:
    return read_split(data_file(split), ReadOptions(), strip_stops=True)[0]


@dataclass(frozen=True)
class Workload:
    """ConceptNet at 40-shot. Cases are drawn at random, since only their length matters here."""

    settings: RunSettings
    template: PromptTemplate
    source: CaseSource
    train: list[Triple]
    queries: list[Query]

    @classmethod
    def of(cls, model: str, variant: str, query_count: int = 0) -> "Workload":
        settings = PLAN.settings(Cell("conceptnet", model, variant, 40))
        train = sample_per_relation(triples("train"), 40, SEED)
        queries = list(dict.fromkeys(triple.query for triple in triples("dev")))
        queries = [queries[row] for row in shuffled(len(queries), SEED)[:query_count]]
        template = PromptTemplate(
            settings.prompt, Wording.resolve(triple.relation for triple in train)
        )
        return cls(settings, template, RandomCases(train, settings.cases, SEED), train, queries)

    def text(self, query: Query, draw: str = "") -> Prompt:
        return self.template.fill(query, self.source.cases(query, draw))

    def batch(self, step: int) -> list[tuple[Prompt, str]]:
        """The inputs and objects that our trainer takes at this step of its first epoch."""
        size = self.settings.training.batch_size
        rows = shuffled(len(self.train), f"{SEED} epoch 0")[step * size : (step + 1) * size]
        return [
            (self.text(self.train[row].query, f"0 {row}"), self.train[row].object) for row in rows
        ]
