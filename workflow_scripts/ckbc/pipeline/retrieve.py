"""Retrieving: from queries to their nearest cases, all in memory.

The workflow calls the same encoders and index in separate jobs, to keep and share their files.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa

from ckbc.cache import Cache, user_cache
from ckbc.config.settings import Scope
from ckbc.errors import LOADING
from ckbc.files import digest
from ckbc.kb.triples import Query, Triple, to_queries
from ckbc.pretrained import Retriever
from ckbc.progress import Progress
from ckbc.retrieval.cases import Case, case_base_of, queries_of, vectors_of, with_vectors
from ckbc.retrieval.index import CaseIndex, nearest_subjects

if TYPE_CHECKING:
    from ckbc.retrieval.encoders import Encoder, Role

Row = TypeVar("Row", Query, Triple)
_ROWS_BETWEEN_SAVES = 8192
# An encoder is known by its revision, wherever its folder lies.
_NAMES = {"query_encoder": {"name"}, "case_encoder": {"name"}}


class Searcher:
    """Loads each of the retriever's encoders when it is first needed."""

    def __init__(self, retriever: Retriever, phrases: Mapping[str, str], device: str) -> None:
        self._retriever, self._phrases, self._device = retriever, phrases, device
        self._encoders: dict[str, Encoder] = {}

    def case_base(self, triples: Iterable[Triple]) -> pa.Table:
        """Return a table of each distinct triple with its vector."""
        return self._embed("cases", case_base_of(triples))

    def nearest(
        self, index: CaseIndex, queries: Sequence[Query | Triple], count: int
    ) -> dict[Query, list[Case]]:
        embedded = self._embed("queries", queries_of(queries))
        asked = to_queries(embedded)
        return dict(zip(asked, index.search(asked, vectors_of(embedded), count), strict=True))

    def contexts(
        self, train: Sequence[Triple], queries: Sequence[Query], count: int
    ) -> dict[Query, list[Case]]:
        """Return each query's cases for a harvest, which are found by their subjects alone."""
        subjects = {triple.subject for triple in train} | {query.subject for query in queries}
        embedded = self._encoder("queries").embed_subjects(subjects)
        return nearest_subjects(train, queries, embedded, count)

    def names(self, names: Sequence[str]) -> np.ndarray:
        """Return a vector for each name. The phrases must have an empty one, for no relation."""
        table = pa.table({"subject": names, "relation": [""] * len(names)})
        return vectors_of(self._embed("queries", table))

    def _embed(self, role: "Role", table: pa.Table) -> pa.Table:
        return self._encoder(role).embed(table, self._phrases)

    def _encoder(self, role: "Role") -> "Encoder":
        if role not in self._encoders:
            with LOADING:
                from ckbc.retrieval.encoders import Encoder

            self._encoders[role] = Encoder(self._retriever, role, self._device)
        return self._encoders[role]


class CachingSearcher(Searcher):
    """Embeds only the texts that this retriever has never embedded for this user."""

    def _embed(self, role: "Role", table: pa.Table) -> pa.Table:
        retriever, cache = self._retriever, Cache(user_cache("vectors.sqlite"))
        made_by = digest(role, retriever.model_dump(exclude=_NAMES))
        columns = table.to_pydict()
        columns["relation"] = [self._phrases[relation] for relation in columns["relation"]]
        keys = ["\n".join([made_by, *row]) for row in zip(*columns.values(), strict=True)]
        vectors = cache.get(keys)
        missing = [row for row, key in enumerate(keys) if key not in vectors]
        progress = Progress(f"Embedding {role}", len(missing))
        for start in range(0, len(missing), _ROWS_BETWEEN_SAVES):
            rows = missing[start : start + _ROWS_BETWEEN_SAVES]
            embedded = self._encoder(role).embed(table.take(rows), self._phrases, progress)
            new = {
                keys[row]: vector.tobytes()
                for row, vector in zip(rows, vectors_of(embedded), strict=True)
            }
            cache.put(new)
            vectors |= new
        joined = np.frombuffer(b"".join(vectors[key] for key in keys), np.float32)
        return with_vectors(table, joined.reshape(len(keys), -1))


class CaseFinder:
    """Finds cases among triples that come without vectors, and embeds only the relations asked."""

    def __init__(self, searcher: Searcher, triples: Iterable[Triple], scope: Scope) -> None:
        self._searcher, self._scope = searcher, scope
        self._triples = self._by_group(triples)
        self._indexes: dict[str, CaseIndex] = {}

    def nearest(self, queries: Sequence[Query], count: int) -> dict[Query, list[Case]]:
        found: dict[Query, list[Case]] = {query: [] for query in queries}
        for group, group_queries in self._by_group(queries).items():
            if group in self._triples:
                if group not in self._indexes:
                    case_base = self._searcher.case_base(self._triples[group])
                    self._indexes[group] = CaseIndex.in_memory(case_base, self._scope)
                found |= self._searcher.nearest(self._indexes[group], group_queries, count)
        return found

    def _by_group(self, rows: Iterable[Row]) -> dict[str, list[Row]]:
        groups = defaultdict(list)
        for row in rows:
            groups[row.relation if self._scope == "relation" else ""].append(row)
        return dict(groups)
