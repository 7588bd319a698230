"""Retrieving: from queries to their nearest cases, all in memory.

The workflow calls the same encoders and index in separate jobs, to keep and share their files.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import pyarrow as pa

from ckbc.kb.triples import Query, Triple, to_queries
from ckbc.pretrained import Retriever
from ckbc.retrieval.cases import Case, case_base_of, queries_of, vectors_of
from ckbc.retrieval.encoders import Encoder
from ckbc.retrieval.index import CaseIndex, nearest_subjects


class Searcher:
    """Loads each of the retriever's encoders when it is first needed."""

    def __init__(self, retriever: Retriever, phrases: Mapping[str, str], device: str) -> None:
        self._retriever, self._phrases, self._device = retriever, phrases, device

    def case_base(self, triples: Iterable[Triple]) -> pa.Table:
        """Each distinct triple with its vector."""
        encoder = Encoder(self._retriever, "cases", self._device)
        return encoder.embed(case_base_of(triples), self._phrases)

    def nearest(
        self, index: CaseIndex, queries: Sequence[Query | Triple], count: int
    ) -> dict[Query, list[Case]]:
        embedded = self._query_encoder.embed(queries_of(queries), self._phrases)
        asked = to_queries(embedded)
        return dict(zip(asked, index.search(asked, vectors_of(embedded), count), strict=True))

    def contexts(
        self, train: Sequence[Triple], queries: Sequence[Query], count: int
    ) -> dict[Query, list[Case]]:
        """A harvest's cases, which are found by their subjects alone."""
        subjects = {triple.subject for triple in train} | {query.subject for query in queries}
        return nearest_subjects(train, queries, self._query_encoder.embed_subjects(subjects), count)

    @cached_property
    def _query_encoder(self) -> Encoder:
        return Encoder(self._retriever, "queries", self._device)
