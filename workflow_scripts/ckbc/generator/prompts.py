"""Queries, cases and objects as tokens that fit the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from ckbc.engine.batches import Tokens
from ckbc.errors import CkbcError
from ckbc.generator.description import Description
from ckbc.generator.families import LanguageModel, load_language_model
from ckbc.generator.layout import Layout
from ckbc.kb.triples import Query
from ckbc.retrieval.cases import Case


class Prompt(NamedTuple):
    query: Query
    cases: Sequence[Case]
    """The cases that it shows, nearest first."""
    tokens: Tokens


@dataclass(frozen=True)
class Generator:
    """A language model and the layout that it is trained and asked in."""

    language_model: LanguageModel
    layout: Layout

    @classmethod
    def load(cls, weights: Path, description: Description, device: torch.device) -> "Generator":
        prompt = description.settings.prompt
        layout = Layout(prompt, description.phrases, description.templates)
        return cls(load_language_model(weights, device, prompt.lines), layout)

    def prompt(self, query: Query, cases: Sequence[Case]) -> Prompt:
        """Where the input is too long, the least similar cases give way."""
        limit = self.language_model.prompt_limit
        for count in range(len(cases), -1, -1):
            tokens = self.language_model.prompt_tokens(self.layout.text(query, cases[:count]))
            if len(tokens) <= limit:
                return Prompt(query, cases[:count], tokens)
        raise CkbcError(
            f"The query about {_excerpt(query.subject)} takes {len(tokens):,} tokens without any "
            f"case, and the model reads at most {limit:,}. Shorten the subject."
        )

    def target(self, prompt: Prompt, object_: str) -> Tokens:
        tokens = self.language_model.target_tokens(object_)
        limit = self.language_model.target_limit(len(prompt.tokens))
        if len(tokens) > limit:
            raise CkbcError(
                f"The object {_excerpt(object_)} of {_excerpt(prompt.query.subject)} takes "
                f"{len(tokens):,} tokens, and the model has room for {limit:,}. Shorten it."
            )
        return tokens


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}…")
