"""Baselines for `fill`, which fill cells without a language model.

Each baseline gives a query the chance of each whole cell, which may be an empty one. The answer is
then the likeliest object, and any other that is more likely than not.
"""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer

from ckbc.evaluation.answer_sets import as_number
from ckbc.evaluation.tasks import drawn
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import caseless
from ckbc.kb.triples import Query, Triple, objects_by_query

Cell = tuple[str, ...]
Row = Mapping[str, Cell]
Chances = Mapping[Cell, float]

_TREES = 200
# These bound a forest's memory on a large knowledge base.
_MAX_ROWS, _MAX_FEATURES, _MAX_VALUES = 2000, 1000, 100


def baseline(method: str, kb: KnowledgeBase, queries: Sequence[Query], seed: int) -> list[Triple]:
    """Answer the queries from the knowledge base's cells alone, each with its best object first."""
    cells = {cell: list[str]() for cell in sorted(kb.inapplicable)} | objects_by_query(kb.triples)
    rows: dict[str, dict[str, Cell]] = defaultdict(dict)
    columns: dict[str, dict[str, Cell]] = defaultdict(dict)
    for (subject, relation), objects in cells.items():
        rows[subject][relation] = columns[relation][subject] = tuple(objects)
    asked = defaultdict(list)
    for subject, relation in queries:
        asked[relation].append(subject)
    answers: dict[Query, list[str]] = {}
    for relation, subjects in asked.items():
        if not (column := columns[relation]):
            continue
        others = {
            subject: {name: cell for name, cell in rows[subject].items() if name != relation}
            for subject in [*column, *subjects]
        }
        found: Mapping[str, Chances] = {}
        if method == "similar_row":
            found = _similar_row(column, others, subjects)
        elif method == "random_forest":
            found = _forest(column, others, subjects, seed)
        usual = {cell: count / len(column) for cell, count in Counter(column.values()).items()}
        answers |= {Query(name, relation): _answer(found.get(name, usual)) for name in subjects}
    return [Triple(*query, text) for query in queries for text in answers.get(query, ())]


def _answer(chances: Chances) -> list[str]:
    objects: dict[str, float] = defaultdict(float)
    for cell, chance in chances.items():
        for text in cell:
            objects[text] += chance
    ranked = sorted(objects, key=objects.__getitem__, reverse=True)
    if not ranked or chances.get((), 0) > objects[ranked[0]]:
        return []
    return [ranked[0], *(text for text in ranked[1:] if objects[text] > 0.5)]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", caseless(text))


def _similar_row(
    column: Mapping[str, Cell], rows: Mapping[str, Row], subjects: Sequence[str]
) -> dict[str, Chances]:
    """Copy from the nearest row by TF-IDF of its words and cells, if any shares one."""

    def terms(subject: str) -> Iterator[str]:
        yield from (subject, *_words(subject))
        for relation, cell in rows[subject].items():
            for text in cell:
                yield from (f"{relation}={text}", *_words(text))

    known = list(column)
    vectors = TfidfVectorizer(analyzer=terms).fit_transform([*known, *subjects])
    similarities = vectors[len(known) :] @ vectors[: len(known)].T
    return {
        subject: {column[known[row.argmax()]]: 1}
        for subject, row in zip(subjects, similarities, strict=True)
        if row.nnz
    }


def _forest(
    column: Mapping[str, Cell], rows: Mapping[str, Row], subjects: Sequence[str], seed: int
) -> dict[str, Chances]:
    """Classify rows by their other cells. Numbers are regressed, if that is more often right."""
    known = drawn(list(column), _MAX_ROWS, seed)
    if not (asked := [subject for subject in subjects if rows[subject]]) or len(known) < 3:
        return {}
    features = _features([rows[subject] for subject in [*known, *asked]], len(known))
    if not features.size:
        return {}
    train, test, cells = features[: len(known)], features[len(known) :], [column[s] for s in known]
    options = {"max_features": 0.3, "oob_score": True, "random_state": seed}

    values = [cell for cell, _ in Counter(cells).most_common(_MAX_VALUES)]
    labelled = [at for at, cell in enumerate(cells) if cell in values]
    labels = [values.index(cells[at]) for at in labelled]
    # Where no value occurs twice, a vote can only be lucky, and many trees are a waste.
    trees = _TREES if len(set(labels)) < len(labels) else _TREES // 5
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        classifier = RandomForestClassifier(trees, **options).fit(train[labelled], labels)
    chances = [dict(zip(values, row, strict=True)) for row in classifier.predict_proba(test)]

    numbers = [as_number(cell[0]) if len(cell) == 1 else None for cell in cells]
    rows_with = [at for at, number in enumerate(numbers) if number is not None]
    if 2 * len(rows_with) > len(cells):
        texts = [cells[at][0] for at in rows_with]
        places = Counter(len(text.partition(".")[2]) for text in texts).most_common(1)[0][0]
        targets = np.array([numbers[at] for at in rows_with], float)
        regressor = RandomForestRegressor(_TREES, **options).fit(train[rows_with], targets)
        right = np.isclose(regressor.oob_prediction_.round(places), targets, 1e-9, 0).sum()
        if right > classifier.oob_score_ * len(labelled):
            chances = [{(f"{value:.{places}f}",): 1} for value in regressor.predict(test)]
    return dict(zip(asked, chances, strict=True))


def _features(rows: Sequence[Row], known: int) -> np.ndarray:
    """Return each row's numbers, and a 0 or 1 for each value and word that known rows share."""
    numbers: list[dict[str, float]] = [{} for _ in rows]
    flags: list[dict[tuple[str, str], None]] = [{} for _ in rows]
    for row, row_numbers, row_flags in zip(rows, numbers, flags, strict=True):
        for relation, cell in row.items():
            if len(cell) == 1 and (number := as_number(cell[0])) is not None:
                row_numbers[relation] = float(number)
                continue
            terms = [*(cell or [""]), *(word for text in cell for word in _words(text))]
            row_flags |= dict.fromkeys((relation, caseless(term)) for term in terms)
    measured = dict.fromkeys(name for row_numbers in numbers[:known] for name in row_numbers)
    counts = Counter(flag for row_flags in flags[:known] for flag in row_flags)
    shared = [flag for flag, count in counts.most_common(_MAX_FEATURES) if count > 1]
    features = [
        [
            *(row_numbers.get(name, np.nan) for name in measured),
            *map(row_flags.__contains__, shared),
        ]
        for row_numbers, row_flags in zip(numbers, flags, strict=True)
    ]
    return np.array(features, float).clip(-1e30, 1e30)  # The trees compute in float32.
