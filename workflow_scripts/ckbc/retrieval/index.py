"""Exact search of a case base by inner product."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa

from ckbc.config.settings import Scope
from ckbc.files import atomic
from ckbc.kb.breaks import unbroken
from ckbc.kb.triples import Query, Triple, to_triples
from ckbc.retrieval.cases import Case, case_base_of, pool_of, vectors_of, with_vectors

_RESULTS_PER_BLOCK = 1 << 18


def build_index(batches: Iterable[pa.RecordBatch], dimension: int) -> faiss.Index:
    index = faiss.IndexFlatIP(dimension)
    for batch in batches:
        index.add(vectors_of(batch))
    return index


def write_index(index: faiss.Index, path: Path) -> None:
    with atomic(path) as partial, partial.open("wb") as stream:
        faiss.write_index(index, faiss.PyCallbackIOWriter(stream.write))


def read_index(path: Path) -> faiss.Index:
    return faiss.read_index(str(path))


class CaseIndex:
    """A case base, sorted as by `case_base_of`, and the index of its vectors."""

    def __init__(self, case_base: pa.Table, index: faiss.Index, scope: Scope) -> None:
        self._triples = to_triples(case_base)
        self._index = index
        self._scope = scope
        self._cases_per_subject = Counter(
            (triple.subject, pool_of(triple.relation, self._scope)) for triple in self._triples
        )
        self._rows: dict[str, range] = {}
        start = 0
        for pool, size in Counter(
            pool_of(case.relation, self._scope) for case in self._triples
        ).items():
            self._rows[pool] = range(start, start + size)
            start += size

    @classmethod
    def in_memory(cls, case_base: pa.Table, scope: Scope) -> "CaseIndex":
        index = build_index(case_base.to_batches(), case_base["vector"].type.list_size)
        return cls(case_base, index, scope)

    def search(self, queries: Sequence[Query], vectors: np.ndarray, count: int) -> list[list[Case]]:
        """Return each query's nearest cases, nearest first, and none with its own subject."""
        # A query must look past all of its subject's cases, and some subjects have hundreds.
        # Queries that need about the same depth are searched together.
        batches: dict[tuple[str, int], list[int]] = defaultdict(list)
        for position, query in enumerate(queries):
            pool = pool_of(query.relation, self._scope)
            if pool in self._rows:
                needed = count + self._cases_per_subject[query.subject, pool]
                depth = min(max(8, 1 << (needed - 1).bit_length()), len(self._rows[pool]))
                batches[pool, depth].append(position)

        found: list[list[Case]] = [[] for _ in queries]
        for (pool, depth), positions in batches.items():
            within = faiss.IDSelectorRange(self._rows[pool].start, self._rows[pool].stop)
            block_size = max(1, _RESULTS_PER_BLOCK // depth)
            for start in range(0, len(positions), block_size):
                block = positions[start : start + block_size]
                scores, rows = self._index.search(
                    vectors[block], depth, params=faiss.SearchParameters(sel=within)
                )
                for position, *ranking in zip(block, rows.tolist(), scores.tolist(), strict=True):
                    found[position] = self._other_cases(queries[position].subject, count, *ranking)
        return found

    def _other_cases(
        self, subject: str, count: int, rows: list[int], scores: list[float]
    ) -> list[Case]:
        cases: list[Case] = []
        for row, score in zip(rows, scores, strict=True):
            if len(cases) == count:
                break
            if self._triples[row].subject != subject:
                cases.append(Case(*self._triples[row], score))
        return cases


def nearest_subjects(
    train: Sequence[Triple], queries: Sequence[Query], subjects: pa.Table, count: int
) -> dict[Query, list[Case]]:
    """Return a harvest's contexts: up to `count` triples of distinct subjects, ranked by cosine.

    A subject stands with its first object that has no break: ConceptNet lists its best attested
    first. `subjects` has a vector for each subject of the triples and the queries.
    """
    vectors = vectors_of(subjects)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    row_of = {subject: row for row, subject in enumerate(subjects["subject"].to_pylist())}
    first = {triple.query: triple for triple in reversed(unbroken(train))}
    base = case_base_of(first.values())
    base = with_vectors(base, vectors[[row_of[subject] for subject in base["subject"].to_pylist()]])
    asked = vectors[[row_of[query.subject] for query in queries]]
    found = CaseIndex.in_memory(base, "relation").search(queries, asked, count)
    return dict(zip(queries, found, strict=True))
