"""A knowledge base as rows, and how alike two rows are in each column."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from hashlib import blake2b

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer

from ckbc.formats.tables.kinds import kind_of
from ckbc.kb.columns import Column
from ckbc.kb.text import caseless, words_of_text
from ckbc.kb.triples import Query, Triple
from ckbc.pipeline.filling.values import number_in

Row = Mapping[str, Sequence[str]]
"""A subject's objects, by relation."""
NAME = ""
"""The column of the subjects themselves."""


def position_of(subject: str) -> float:
    """Return a subject's place in a seeded order, from 0 to 1. Other subjects do not move it."""
    return int.from_bytes(blake2b(subject.encode(), digest_size=6).digest()) / 2**48


def words_in(texts: Iterable[str]) -> set[str]:
    """Return the words of some texts, without letter case."""
    return {word for text in texts for word in words_of_text(text)}


class Rows:
    """The known cells, by subject and by relation. A cell that is known to be empty is a []."""

    def __init__(
        self,
        triples: Iterable[Triple],
        inapplicable: Iterable[Query],
        columns: Mapping[str, Column],
        embed: Callable[[Sequence[str]], np.ndarray],
    ) -> None:
        """Index the triples. `embed` gives each name a vector."""
        self.by_subject: dict[str, dict[str, list[str]]] = {}
        self.by_relation: dict[str, dict[str, list[str]]] = {}
        for subject, relation, object_ in dict.fromkeys(triples):
            self.by_subject.setdefault(subject, {}).setdefault(relation, []).append(object_)
        for subject, relation in sorted(inapplicable):
            self.by_subject.setdefault(subject, {}).setdefault(relation, [])
        for subject in sorted(self.by_subject, key=position_of):
            for relation, objects in self.by_subject[subject].items():
                self.by_relation.setdefault(relation, {})[subject] = objects
        self._columns, self._embed, self._names = columns, embed, dict[str, np.ndarray]()
        self.column, self._encoder = cache(self._column), cache(self._new_encoder)

    def cells(self, relation: str) -> dict[str, list[str]]:
        """Return a relation's known cells by subject, in the order of `position_of`."""
        return self.by_relation.get(relation, {})

    def others(self, subject: str, relation: str) -> Row:
        """Return a subject's row without this relation's cell."""
        row = self.by_subject.get(subject, {})
        return {name: objects for name, objects in row.items() if name != relation and objects}

    def features(self, column: str, rows: Sequence[Row]) -> sparse.csr_matrix:
        """Return a vector for each row's cell. The product of two is 1 if they are equal."""
        return self._encoder(column).encode([row.get(column, ()) for row in rows])

    def names(self, subjects: Sequence[str]) -> np.ndarray:
        """Return a vector of length 1 for each subject's name."""
        if new := [subject for subject in dict.fromkeys(subjects) if subject not in self._names]:
            vectors = self._embed(new)
            vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            self._names.update(zip(new, vectors, strict=True))
        return np.stack([self._names[subject] for subject in subjects])

    def _column(self, relation: str) -> Column:
        if column := self._columns.get(relation):
            return column
        # Only a sheet's column is known to hold free text: ATOMIC's objects are sentences too.
        kind = kind_of("", [text for cell in self.cells(relation).values() for text in cell])
        return Column(kind if kind in ("number", "date", "yes/no") else "words")

    def _new_encoder(self, column: str) -> "_Encoder":
        return _Encoder(list(self.cells(column).values()), self.column(column).kind == "number")


class _Encoder:
    """Makes a cell's features: its values and their words, or for a number its rank's ranges."""

    def __init__(self, cells: Sequence[Sequence[str]], numeric: bool) -> None:
        numbers = (number_in(text) for cell in cells for text in cell) if numeric else ()
        self._numbers = sorted(number for number in numbers if number is not None)
        self._features = cache(self._features_of)
        self._vectoriser = DictVectorizer(dtype=np.float32)
        self._vectoriser.fit([{"": 1}, *(self._features(tuple(cell)) for cell in cells)])

    def encode(self, cells: Sequence[Sequence[str]]) -> sparse.csr_matrix:
        return self._vectoriser.transform([self._features(tuple(cell)) for cell in cells])

    def _features_of(self, cell: tuple[str, ...]) -> dict[str, float]:
        features: dict[str, float] = defaultdict(float)
        for text in cell:
            features[f"={caseless(text)}"] = 1
            if self._numbers and (number := number_in(text)) is not None:
                rank = bisect_left(self._numbers, number) / len(self._numbers)
                for ranges in (3, 8, 20):
                    lower, share = divmod(rank * ranges, 1)
                    features[f"{lower} of {ranges}"] += 1 - share
                    features[f"{lower + 1} of {ranges}"] += share
            else:
                features.update(dict.fromkeys(sorted(words_in([text])), 0.7))
        length = sum(value**2 for value in features.values()) ** 0.5
        return {name: value / length for name, value in features.items()}
