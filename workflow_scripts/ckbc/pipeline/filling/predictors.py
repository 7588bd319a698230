"""Cheap predictors of a relation's cell from the rest of its row, and the most similar rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge

from ckbc.kb.text import caseless
from ckbc.pipeline.filling.relevance import Bearing
from ckbc.pipeline.filling.rows import NAME, Row, Rows
from ckbc.pipeline.filling.values import Values

PREDICTORS = ("commonest", "lookup", "neighbours", "regression", "forest", "copy", "mirror")
_MOST_COLUMNS, _NEIGHBOURS, _VOTES = 8, 8, 10
_MOST_ROWS, _MOST_VALUES, _MOST_FOREST_VALUES, _MOST_FOREST_FEATURES = 1000, 200, 40, 400
_ROWS_AT_ONCE = 256

Votes = dict[str, float]
"""A predictor's estimate, from 0 to 1, that the cell has each value."""


class Prediction(NamedTuple):
    """What a subject's name and row suggest."""

    similar: list[tuple[str, float]]
    """The subjects of the most similar rows, with their similarity, nearest first."""
    votes: dict[str, Votes]
    """By predictor."""


class Predictors:
    """Learns from the cells in `values`, and sees no other cell of the relation."""

    def __init__(
        self, rows: Rows, relation: str, values: Values, bearings: Mapping[str, Bearing]
    ) -> None:
        self._rows, self._values, self._bearings = rows, values, bearings
        self._subjects = list(values.cells)
        self._known = [rows.others(subject, relation) for subject in self._subjects]
        ranked = sorted(bearings, key=lambda name: (-bearings[name].across_rows, name))
        self._columns = [name for name in ranked[:_MOST_COLUMNS] if name != NAME]
        weights = {name: (bearings[name].across_rows + 0.02) ** 2 for name in self._columns}
        weights[NAME] = max(bearings[NAME].across_rows + 0.02, 0.1) ** 2
        self._weights = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        commonest = values.counts.most_common(_MOST_VALUES)
        self._recurring = [value for value, count in commonest if count > 1]

    def predict(self, subjects: Sequence[str], rows: Sequence[Row]) -> Iterator[Prediction]:
        """Yield what each subject's name and row suggest."""
        if not self._subjects:
            yield from (Prediction([], {}) for _ in subjects)
            return
        counts, total = self._values.counts, len(self._subjects) + 1
        commonest = {value: counts[value] / total for value in self._recurring[:_VOTES]}
        for start in range(0, len(subjects), _ROWS_AT_ONCE):
            names, block = (
                subjects[start : start + _ROWS_AT_ONCE],
                rows[start : start + _ROWS_AT_ONCE],
            )
            features = [self._rows.features(column, block) for column in self._columns]
            alike = self._similarities(names, features)
            learnt = self._learnt(alike, features)
            for at, (subject, row) in enumerate(zip(names, block, strict=True)):
                nearest = np.argsort(-alike[at], kind="stable")[:_NEIGHBOURS]
                similar = [(self._subjects[other], float(alike[at, other])) for other in nearest]
                votes = {
                    "commonest": commonest,
                    "lookup": self._looked_up(row),
                    "neighbours": self._of_neighbours(similar),
                    "copy": self._copied({**row, NAME: [subject]}),
                    "mirror": self._mirrored.get(caseless(subject), {}),
                }
                for name, estimates in learnt.items():
                    best = np.argsort(-estimates[at], kind="stable")[:_VOTES]
                    votes[name] = {self._recurring[value]: estimates[at, value] for value in best}
                yield Prediction(similar, votes)

    def lookup_column(self, row: Row) -> str | None:
        """Return the most relevant column in which known rows have this row's very cell."""
        return next(
            (name for name, table in self._tables.items() if _key(row, name) in table), None
        )

    @cached_property
    def _features(self) -> list[sparse.csr_matrix]:
        return [self._rows.features(column, self._known) for column in self._columns]

    @cached_property
    def _names(self) -> np.ndarray:
        return self._rows.names(self._subjects)

    def _similarities(
        self, subjects: Sequence[str], features: Sequence[sparse.csr_matrix]
    ) -> np.ndarray:
        """Return how alike each row is to each known one, from 0 to 1."""
        alike = self._weights[NAME] * np.exp(2 * (self._rows.names(subjects) @ self._names.T - 1))
        for column, asked, known in zip(self._columns, features, self._features, strict=True):
            alike += self._weights[column] * (asked @ known.T).toarray()
        return alike

    @cached_property
    def _targets(self) -> np.ndarray:
        cells = islice(self._values.cells.values(), _MOST_ROWS)
        return np.array([[value in cell for value in self._recurring] for cell in cells], float)

    @cached_property
    def _regression(self) -> KernelRidge:
        features = [matrix[:_MOST_ROWS] for matrix in self._features]
        alike = self._similarities(self._subjects[:_MOST_ROWS], features)[:, :_MOST_ROWS]
        centred = self._targets - self._targets.mean(0)
        return KernelRidge(alpha=0.3, kernel="precomputed").fit(alike, centred)

    @cached_property
    def _forest(self) -> tuple[ExtraTreesRegressor, np.ndarray] | None:
        """Return the forest, and the features that it reads: those that several rows have."""
        features = sparse.hstack(self._features, "csr")[:_MOST_ROWS]
        counts = features.getnnz(0)
        used = np.argsort(-counts, kind="stable")[: min(_MOST_FOREST_FEATURES, (counts > 1).sum())]
        if not len(used):
            return None
        forest = ExtraTreesRegressor(30, max_features=0.4, random_state=0)
        targets = self._targets[:, :_MOST_FOREST_VALUES].squeeze()
        return forest.fit(features[:, used].toarray(), targets), used

    def _learnt(
        self, alike: np.ndarray, features: Sequence[sparse.csr_matrix]
    ) -> dict[str, np.ndarray]:
        """Return the regression's and the forest's estimates, (rows, recurring values)."""
        if not self._recurring:
            return {}
        centred = self._regression.predict(alike[:, :_MOST_ROWS])
        found = {"regression": centred + self._targets.mean(0)}
        if self._columns and self._forest:
            forest, used = self._forest
            inputs = sparse.hstack(features, "csr")[:, used].toarray()
            found["forest"] = forest.predict(inputs).reshape(len(alike), -1)
        return found

    def _of_neighbours(self, similar: Sequence[tuple[str, float]]) -> Votes:
        weights = np.exp(10 * (np.array([alike for _, alike in similar]) - similar[0][1]))
        votes: Votes = defaultdict(float)
        for (subject, _), weight in zip(similar, weights / (weights.sum() + 0.3), strict=True):
            for value in self._values.cells[subject]:
                votes[value] += weight
        return votes

    @cached_property
    def _tables(self) -> dict[str, dict[tuple[str, ...], list[str]]]:
        """Return, for each relevant column, the known subjects by their cell in it."""
        tables: dict[str, dict[tuple[str, ...], list[str]]] = {}
        for column in (name for name in self._columns if self._bearings[name].across_rows):
            for subject, row in zip(self._subjects, self._known, strict=True):
                if column in row:
                    tables.setdefault(column, {}).setdefault(_key(row, column), []).append(subject)
        return tables

    def _looked_up(self, row: Row) -> Votes:
        if (column := self.lookup_column(row)) is None:
            return {}
        subjects = self._tables[column][_key(row, column)]
        counts = Counter(value for subject in subjects for value in self._values.cells[subject])
        total = len(subjects) + 1.05 - self._bearings[column].across_rows
        return {value: count / total for value, count in counts.most_common(_VOTES)}

    def _copied(self, row: Row) -> Votes:
        votes: Votes = {}
        for column, cell in row.items():
            if (share := self._bearings.get(column, Bearing()).copies) >= 0.2:
                for value in map(self._values.spelled, cell):
                    votes[value] = max(share, votes.get(value, 0))
        return votes

    @cached_property
    def _mirrored(self) -> dict[str, Votes]:
        """Return the subjects that have each value, if the relation goes both ways."""
        pairs = {
            (caseless(subject), caseless(value)): subject
            for subject, values in self._values.cells.items()
            for value in values
        }
        known = {subject for subject, _ in pairs}
        both = [(other, one) in pairs for one, other in pairs if other in known and other != one]
        votes: dict[str, Votes] = defaultdict(dict)
        if (share := sum(both) / (len(both) + 1)) > 0.5:
            for (_, value), subject in pairs.items():
                votes[value][self._values.spelled(subject)] = share
        return votes


def _key(row: Row, column: str) -> tuple[str, ...]:
    return tuple(sorted(map(caseless, row.get(column, ()))))
