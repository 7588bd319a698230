"""The model behind a review. Only this part of the page needs PyTorch."""

from collections.abc import Collection
from functools import lru_cache
from threading import Lock

from ckbc.config.options import Answering
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import Spellings
from ckbc.kb.triples import Triple, to_triples
from ckbc.kb.wording import Wording
from ckbc.models.folder import ModelFolder
from ckbc.pipeline.engine import Engine, Limits, open_engine
from ckbc.pipeline.jobs.complete import complete_block
from ckbc.pipeline.retain import read_retained, retain, retained_by, retained_file
from ckbc.review.stores.candidates import CUT_OFF, Candidate

_OBJECTS_PER_RELATION = 3


class ReviewModel:
    """An engine that follows its retained triples, for the page to ask and to retain in."""

    def __init__(self, source: ModelFolder | KnowledgeBase, options: Answering) -> None:
        """Open a model folder, or an untrained model over a knowledge base's file."""
        assert source.path
        self._source, self._path = source, source.path
        self._one_at_a_time = Lock()
        # These are cached by the time of the retained triples, so a change to those renews them.
        self._engines = lru_cache(1)(lambda _: open_engine(source, options))
        self._completions = lru_cache(32)(self._complete)
        self._subjects = lru_cache(1)(self._read_subjects)
        self.name = self._path.resolve().name
        self.wording: Wording = self._engine.wording

    @property
    def relations(self) -> list[str]:
        """Return the relations that can be asked."""
        return list(self._engine.wording.phrases)

    def case_base(self, review: str) -> list[Triple]:
        """Return the cases, without this review's triples, which the page takes from its store."""
        retained = set(to_triples(read_retained(self._path))) - self.retained(review)
        if isinstance(self._source, KnowledgeBase):
            return [*self._source.triples, *retained]
        return [*to_triples(self._source.case_base(vectors=False)), *retained]

    def complete(self, subject: str, relation: str | None) -> list[Candidate]:
        """Return a few objects for the subject, under one relation or under each."""
        with self._one_at_a_time:
            return self._completions(subject, relation, self._retained_at())

    def spellings(self, subject: str) -> list[str]:
        """Return how the cases write this subject, in any letter case."""
        return self._subjects(self._retained_at()).of(subject)

    def retained(self, review: str) -> set[Triple]:
        """Return the triples that the model has from this review."""
        return retained_by(self._path, review)

    def retain(self, review: str, triples: Collection[Triple]) -> None:
        """Make these the triples that the model has from this review."""
        with self._one_at_a_time:
            retain(self._path, review, triples, self._engine.runtime.device)

    @property
    def _engine(self) -> Engine:
        return self._engines(self._retained_at())

    def _complete(self, subject: str, relation: str | None, retained_at: int) -> list[Candidate]:
        engine = self._engines(retained_at)
        relations = [relation] if relation else engine.wording.phrases
        queries = [engine.check(subject, name) for name in relations]
        return [
            Candidate(*found[:5], f"model {self.name}{CUT_OFF if found.cut_off else ''}")
            for completions in complete_block(engine, queries, Limits(_OBJECTS_PER_RELATION))
            for found in completions
        ]

    def _read_subjects(self, retained_at: int) -> Spellings:
        return Spellings(sorted({triple.subject for triple in self.case_base(review="")}))

    def _retained_at(self) -> int:
        path = retained_file(self._path)
        return path.stat().st_mtime_ns if path.exists() else 0
