"""The model behind a review. Only this part of the page needs PyTorch."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from threading import Lock

from ckbc.api import load
from ckbc.devices import choose_device
from ckbc.kb.triples import Triple, to_triples
from ckbc.models.folder import RETAINED_FILE, ModelFolder
from ckbc.pipeline.retain import read_retained, retain, retained_by
from ckbc.review.candidates import Candidate
from ckbc.settings import Device

_OBJECTS_PER_RELATION = 3


class OpenModel:
    def __init__(self, path: Path, device: Device) -> None:
        self._folder = ModelFolder.open(path)
        self._device = device
        self._one_at_a_time = Lock()
        # Both are cached by the time of the retained triples, so a change to those renews them.
        self._model = lru_cache(1)(lambda _: load(path, device=device))
        self._completions = lru_cache(32)(self._complete)
        self.name = path.resolve().name
        self.phrases = self._folder.description.phrases

    @property
    def relations(self) -> list[str]:
        return self._model(self._retained_at()).relations

    def case_base(self, review: str) -> list[Triple]:
        """Without this review's triples, which the page takes from its store."""
        retained = set(to_triples(read_retained(self._folder.path))) - self.retained(review)
        return [*to_triples(self._folder.case_base(vectors=False)), *retained]

    def complete(self, subject: str, relation: str | None) -> list[Candidate]:
        with self._one_at_a_time:
            return self._completions(subject, relation, self._retained_at())

    def retained(self, review: str) -> set[Triple]:
        return retained_by(self._folder.path, review)

    def retain(self, review: str, triples: Collection[Triple]) -> None:
        with self._one_at_a_time:
            retain(self._folder, review, triples, choose_device(self._device, insist=True))

    def _complete(self, subject: str, relation: str | None, retained_at: int) -> list[Candidate]:
        model = self._model(retained_at)
        queries = [(subject, name) for name in ([relation] if relation else model.relations)]
        return [
            Candidate(*found[:5], f"model {self.name}")
            for completions in model.complete_many(queries, n=_OBJECTS_PER_RELATION)
            for found in completions
        ]

    def _retained_at(self) -> int:
        path = self._folder.path / RETAINED_FILE
        return path.stat().st_mtime_ns if path.exists() else 0
