"""The model behind a review. Only this part of the page needs PyTorch."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock

from ckbc.api.opening import ModelOptions, open_model
from ckbc.devices import choose_device
from ckbc.kb.triples import Triple, to_triples
from ckbc.models.folder import ModelFolder
from ckbc.pipeline.retain import read_retained, retain, retained_by, retained_file
from ckbc.stores.candidates import CUT_OFF, Candidate
from ckbc.stores.filters import by_plain_form, plain

_OBJECTS_PER_RELATION = 3


class OpenModel:
    def __init__(
        self, path: Path, options: ModelOptions, kb: Sequence[Triple] | None = None
    ) -> None:
        """`path` is a model folder, or the file that `kb` was read from."""
        self._path, self._kb, self._device = path, kb, options.device
        self._one_at_a_time = Lock()
        # These are cached by the time of the retained triples, so a change to those renews them.
        self._model = lru_cache(1)(lambda _: open_model(path, kb, None, options))
        self._completions = lru_cache(32)(self._complete)
        self._subjects = lru_cache(1)(self._read_subjects)
        self.name = path.resolve().name
        self.wording = self._model(self._retained_at())._wording

    @property
    def relations(self) -> list[str]:
        return self._model(self._retained_at()).relations

    def case_base(self, review: str) -> list[Triple]:
        """Without this review's triples, which the page takes from its store."""
        retained = set(to_triples(read_retained(self._path))) - self.retained(review)
        own = self._kb or to_triples(ModelFolder.open(self._path).case_base(vectors=False))
        return [*own, *retained]

    def complete(self, subject: str, relation: str | None) -> list[Candidate]:
        with self._one_at_a_time:
            return self._completions(subject, relation, self._retained_at())

    def spellings(self, subject: str) -> list[str]:
        """How the cases write this subject, in any letter case."""
        return self._subjects(self._retained_at()).get(plain(subject), [])

    def retained(self, review: str) -> set[Triple]:
        return retained_by(self._path, review)

    def retain(self, review: str, triples: Collection[Triple]) -> None:
        with self._one_at_a_time:
            retain(self._path, review, triples, choose_device(self._device, insist=True))

    def _complete(self, subject: str, relation: str | None, retained_at: int) -> list[Candidate]:
        model = self._model(retained_at)
        queries = [(subject, name) for name in ([relation] if relation else model.relations)]
        return [
            Candidate(*found[:5], f"model {self.name}{CUT_OFF if found.cut_off else ''}")
            for completions in model.complete_many(queries, n=_OBJECTS_PER_RELATION)
            for found in completions
        ]

    def _read_subjects(self, retained_at: int) -> dict[str, list[str]]:
        return by_plain_form({triple.subject for triple in self.case_base(review="")})

    def _retained_at(self) -> int:
        path = retained_file(self._path)
        return path.stat().st_mtime_ns if path.exists() else 0
