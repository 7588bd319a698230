"""The case source whose encoders learn. It searches with PyTorch, so training needs no FAISS."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import pyarrow as pa
import torch
from safetensors import SafetensorError
from torch import nn

from ckbc.config.settings import CaseSettings
from ckbc.files import atomic
from ckbc.kb.triples import Query, Triple, to_table, to_triples
from ckbc.pretrained import Retriever, fetch_retriever
from ckbc.retrieval.cases import (
    Case,
    CasesByQuery,
    case_base_of,
    pool_of,
    queries_of,
    vectors_of,
    with_vectors,
)
from ckbc.retrieval.encoders import Encoder

# The paper's authors divide DPR's scores by 10. Cosines differ a hundred times less.
_TEMPERATURES = {"dpr": 10.0, "sentence_transformer": 0.1}


class LearnedCases(nn.Module):
    def __init__(
        self,
        retriever: Retriever,
        case_base: Iterable[Triple],
        phrases: Mapping[str, str],
        settings: CaseSettings,
        device: str,
    ) -> None:
        super().__init__()
        assert settings.learning
        self.settings, self.learning = settings, settings.learning
        self.temperature = settings.learning.temperature or _TEMPERATURES[retriever.kind]
        self.query_encoder = Encoder(retriever, "queries", device)
        self.case_encoder = Encoder(retriever, "cases", device)
        self._kind, self._phrases = retriever.kind, phrases
        self._inputs = {
            key: getattr(retriever, key) for key in ("query_prompt", "case_prompt", "encoding")
        }
        self._table = case_base_of(case_base)
        self._triples = to_triples(self._table)
        self._pools: dict[str, list[int]] = defaultdict(list)
        self._rows_by_subject: dict[str, list[int]] = defaultdict(list)
        for row, triple in enumerate(self._triples):
            self._pools[pool_of(triple.relation, self.settings.scope)].append(row)
            self._rows_by_subject[triple.subject].append(row)
        # It gets no gradient. As a parameter it is in every checkpoint, so a resumed training
        # searches the same stale vectors as an unbroken one.
        self.index = nn.Parameter(self._vectors(self.case_encoder, self._table).to(device))

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode, since dropout would make a case's score differ from its rank."""
        return super().train(False)

    def refresh(self) -> None:
        self.index.data.copy_(self._vectors(self.case_encoder, self._table))

    def before_step(self, step: int) -> None:
        if step and step % self.learning.refresh_every == 0:
            self.refresh()

    def cases(self, query: Query, draw: str = "") -> Sequence[Case]:
        return self.nearest([query], self.settings.count)[query]

    @torch.no_grad()
    def nearest(self, queries: Sequence[Query], count: int) -> dict[Query, list[Case]]:
        """Return each query's cases by the current index: nearest first, none of its subject."""
        found = {}
        with torch.autocast(self.index.device.type, enabled=False):
            vectors = self._vectors(self.query_encoder, queries_of(queries)).to(self.index.device)
            for query, vector in zip(dict.fromkeys(queries), vectors, strict=True):
                rows = self._pools[pool_of(query.relation, self.settings.scope)]
                first = rows[0] if rows else 0
                scores = self.index[first : first + len(rows)] @ vector
                same_subject = [
                    row - first
                    for row in self._rows_by_subject[query.subject]
                    if 0 <= row - first < len(rows)
                ]
                scores[same_subject] = -torch.inf
                best, places = scores.topk(min(count, len(rows) - len(same_subject)))
                ranking = zip(places.tolist(), best.tolist(), strict=True)
                found[query] = [
                    Case._make((*self._triples[first + place], score)) for place, score in ranking
                ]
        return found

    def scores(self, found: CasesByQuery) -> dict[Query, torch.Tensor]:
        """Return the cases' scores by the encoders as they are now, with gradients into both."""
        cases = [Triple(*case[:3]) for query_cases in found.values() for case in query_cases]
        if not cases:
            return {query: self.index.new_zeros(0) for query in found}
        asked = self.query_encoder(queries_of(found), self._phrases)
        vectors = self.case_encoder(to_table(cases), self._phrases).split(
            list(map(len, found.values()))
        )
        return {
            query: (case_vectors * query_vector).sum(1) / self.temperature
            for query, query_vector, case_vectors in zip(found, asked, vectors, strict=True)
        }

    def case_base(self) -> pa.Table:
        return with_vectors(self._table, self.index.detach().cpu().numpy())

    def save(self, folder: Path) -> Retriever:
        with atomic(folder, SafetensorError) as partial:
            self.query_encoder.network.save(partial / "queries")
            self.case_encoder.network.save(partial / "cases")
        queries, cases = str(folder / "queries"), str(folder / "cases")
        return fetch_retriever(self._kind, queries, cases, **self._inputs)

    def _vectors(self, encoder: Encoder, table: pa.Table) -> torch.Tensor:
        return torch.tensor(vectors_of(encoder.embed(table, self._phrases)))
