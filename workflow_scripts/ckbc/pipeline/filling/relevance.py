"""Which columns bear on a relation: those in which rows that are alike have the same objects."""

from collections import Counter
from collections.abc import Container
from itertools import islice
from typing import NamedTuple

import numpy as np

from ckbc.pipeline.filling.rows import NAME, Rows, words_in

_MOST_ROWS, _MOST_COLUMNS = 200, 200


class Bearing(NamedTuple):
    """What one column tells of a relation's cell. Each figure is from 0 to 1."""

    across_rows: float = 0
    """How much likelier two rows are to agree in the relation if they agree in this column."""
    words: float = 0
    """The share of words that a row's two cells have in common."""
    copies: float = 0
    """The share of rows in which the two cells are the same."""


class Relevance:
    """Compares a sample of rows once, to weigh the columns on any part of it."""

    def __init__(self, rows: Rows, relation: str) -> None:
        self._subjects = subjects = list(islice(rows.cells(relation), _MOST_ROWS))
        whole = [{**rows.by_subject[subject], NAME: [subject]} for subject in subjects]
        filled = Counter(name for row in whole for name, objects in row.items() if objects)
        others = sorted(filled.keys() - {relation}, key=lambda name: (-filled[name], name))
        self._columns = others[:_MOST_COLUMNS] or [NAME]
        if not subjects:
            return

        def alike(column: str) -> np.ndarray:
            if column == NAME:
                cosines = rows.names(subjects) @ rows.names(subjects).T - 2 * np.eye(len(subjects))
                return np.exp(6 * (cosines - cosines.max(1, keepdims=True))).astype(np.float32)
            features = rows.features(column, whole)
            return (features @ features.T).toarray()

        empty = np.array([not row[relation] for row in whole])
        self._agreeing = alike(relation) + np.outer(empty, empty)
        self._alike = np.stack([alike(column) ** 2 for column in self._columns])
        self._shared = np.array(
            [
                [_in_common(row.get(name, []), row[relation]) for row in whole]
                for name in self._columns
            ]
        )

    def among(self, known: Container[str]) -> dict[str, Bearing]:
        """Return each column's bearing, as these subjects' rows show it."""
        used = np.array([subject in known for subject in self._subjects], bool)
        if used.sum() < 2:
            return dict.fromkeys(self._columns, Bearing())
        pairs = (np.outer(used, used) & ~np.eye(len(used), dtype=bool)).astype(np.float32)
        by_chance = (self._agreeing * pairs).sum(1, keepdims=True) / (int(used.sum()) - 1)
        gains = np.einsum("cij,ij->ci", self._alike, (self._agreeing - by_chance) * pairs)
        gains /= np.einsum("cij,ij->ci", self._alike, pairs) + 0.3
        room = max(1 - by_chance[used].mean(), 0.05)
        figures = np.column_stack([gains[:, used].mean(1) / room, self._shared[:, used].mean(1)])
        # Rounded, so that a small edit seldom changes a prompt, whose answer is cached.
        rounded = ((figures.clip(0, 1) * 20).round() / 20).tolist()
        return {name: Bearing(*row) for name, row in zip(self._columns, rounded, strict=True)}


def _in_common(first: list[str], second: list[str]) -> tuple[float, float]:
    """Return the share of words that two cells have in common, and whether they are the same."""
    words, others = words_in(first), words_in(second)
    return len(words & others) / max(1, len(words | others)), bool(words) and words == others
