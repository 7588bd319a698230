"""Finding the candidates for one relation's cells.

Subjects are dealt into folds, and a known cell is answered by all that was learnt without its fold.
So nothing that answers it has seen it: not the cases, the vocabulary, or the choice of columns.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from ckbc.kb.known_relations import TEMPLATES
from ckbc.kb.schema import RelationKind
from ckbc.pipeline.filling.asking import Ask
from ckbc.pipeline.filling.cells import LEAST_VOTE, Cell, vote_features
from ckbc.pipeline.filling.predictors import Prediction, Predictors
from ckbc.pipeline.filling.questions import Questions, Style
from ckbc.pipeline.filling.relevance import Relevance
from ckbc.pipeline.filling.rows import NAME, Row, Rows, position_of
from ckbc.pipeline.filling.scale import Example, Scale
from ckbc.pipeline.filling.values import NO_OBJECT, ValueKind, Values, are_names, value_key
from ckbc.pipeline.filling.weights import OF_VOTES

_FOLDS, _MOST_CHEAP_TESTS = 5, 300
_SURE = 0.97
"""From this chance by the cheap predictors, the model is not asked."""


class Fold(NamedTuple):
    """What was learnt from the cells outside one fold."""

    values: Values
    questions: Questions
    predictors: Callable[[bool], Predictors]
    """By whether the subject is new."""


class Solver:
    """Answers a relation's cells, each as if it were empty."""

    def __init__(
        self, rows: Rows, relation: str, kind: RelationKind, style: Style, ask: Ask
    ) -> None:
        self.rows, self.relation, self.kind, self._style, self._ask = (
            rows,
            relation,
            kind,
            style,
            ask,
        )
        self.known, self.column = rows.cells(relation), rows.column(relation)
        objects = [text for cell in islice(self.known.values(), 200) for text in cell]
        has_names = self.column.kind == "words" and are_names(objects)
        self._value_kind: ValueKind = "names" if has_names else self.column.kind
        self._fold, self._cheap_scale = cache(self._new_fold), cache(self._new_cheap_scale)

    @cached_property
    def is_everyday(self) -> bool:
        """Return whether it is between everyday words, of which another may always be true too."""
        are_words = self._value_kind == "words" and not are_names(islice(self.known, 200))
        return self.relation in TEMPLATES or (are_words and not self.kind.closed)

    @cached_property
    def is_partial(self) -> bool:
        """Return whether a cell may list only some true objects, as with what a lion eats."""
        return self.is_everyday and (self.kind.many or self.relation in TEMPLATES)

    @cached_property
    def has_rows(self) -> bool:
        """Return whether enough known subjects have other cells to test their use on."""
        sample = list(islice(self.known, 100))
        return 3 * sum(bool(self.rows.others(one, self.relation)) for one in sample) >= len(sample)

    def is_new(self, subject: str) -> bool:
        """Return whether there is only the subject's name to go by."""
        return not (self.has_rows and self.rows.others(subject, self.relation))

    def key(self, text: str) -> str:
        """Return a key that the ways to write one of this relation's values share."""
        return value_key(text, self._value_kind)

    def are_right(self, subject: str, objects: Sequence[str]) -> np.ndarray:
        """Return whether a known cell has each of these objects."""
        true = set(map(self.key, self.known[subject])) or {NO_OBJECT}
        return np.array([self.key(text) in true for text in objects], bool)

    def fold_of(self, subject: str) -> Fold:
        """Return what answers this subject's cell."""
        return self._fold(self._fold_number(subject))

    def cheaply(self, subjects: Sequence[str], is_new: bool) -> list[Cell]:
        """Return the cells with the cheap predictors' candidates."""
        scale, cells = self._cheap_scale(is_new), []
        for subject, prediction in self._predict(self._rows_of(subjects, is_new), is_new).items():
            objects, features = vote_features(prediction)
            chances = scale.chances(self.relation, self.kind.many, features).tolist()
            ranked = sorted(zip(objects, chances, strict=True), key=lambda pair: -pair[1])
            cheap = {text: chance for text, chance in ranked if chance >= LEAST_VOTE}
            cell = Cell(subject, self.relation, is_new, prediction, cheap, list(cheap))
            cells.append(cell)
        return cells

    def ask_model(
        self,
        cells: Sequence[Cell],
        given: Mapping[str, Collection[str]] | None = None,
        filled: Mapping[str, Row] | None = None,
    ) -> None:
        """Add the model's candidates to the cells that need them, and the cases to all.

        By subject, `given` has objects that must be among the candidates, and `filled` what has
        been put into a new subject's row so far.
        """
        given, filled = given or {}, filled if filled and self.has_rows else {}
        started = {
            cell.subject: filled[cell.subject]
            for cell in cells
            if cell.is_new and cell.subject in filled
        }
        by_filled, asked = self._predict(started, False), []
        for cell in cells:
            subject = cell.subject
            row = started.get(subject) or self._rows_of([subject], cell.is_new)[subject]
            similar = by_filled.get(subject, cell.prediction).similar
            question, cell.cases = self.fold_of(subject).questions.ask(
                subject, row, similar, sorted(given.get(subject, ()))
            )
            if self.kind.many or max(cell.cheap.values(), default=0) < _SURE:
                asked.append((cell, question))
        answers = self._ask([question for _, question in asked])
        for (cell, _), guesses in zip(asked, answers, strict=True):
            if not any(guesses):
                # The backtest has not tried the cheap predictors alone on such a cell.
                cell.unanswered, cell.cheap, cell.objects = True, {}, []
                continue
            votes = by_filled[cell.subject].votes if cell.subject in by_filled else {}
            values, objects = self.fold_of(cell.subject).values, given.get(cell.subject, ())
            cell.add_guesses(guesses, values, objects, votes.get("regression", {}))

    def cheap_examples(self, is_new: bool) -> list[Example]:
        """Return the cheap predictors' votes on known cells."""
        rows, examples = self._rows_of(list(islice(self.known, _MOST_CHEAP_TESTS)), is_new), []
        for subject, prediction in self._predict(rows, is_new).items():
            objects, features = vote_features(prediction)
            right = self.are_right(subject, objects)
            examples.append(Example(self.relation, self.kind.many, features, right))
        return examples

    def _new_cheap_scale(self, is_new: bool) -> Scale:
        return Scale(OF_VOTES, self.cheap_examples(is_new))

    def _rows_of(self, subjects: Sequence[str], is_new: bool) -> dict[str, Row]:
        return {one: {} if is_new else self.rows.others(one, self.relation) for one in subjects}

    @cached_property
    def _relevance(self) -> Relevance:
        return Relevance(self.rows, self.relation)

    def _fold_number(self, subject: str) -> int:
        """Return a known subject's fold. Any other is answered from all of them."""
        return int(position_of(subject) * _FOLDS) if subject in self.known else _FOLDS

    def _new_fold(self, number: int) -> Fold:
        cells = {one: cell for one, cell in self.known.items() if self._fold_number(one) != number}
        values, bearings = Values(cells, self._value_kind), self._relevance.among(cells)

        @cache
        def predictors(is_new: bool) -> Predictors:
            used = {NAME: bearings[NAME]} if is_new else bearings
            return Predictors(self.rows, self.relation, values, used)

        questions = Questions(self.rows, self.relation, self.kind, values, bearings, self._style)
        return Fold(values, questions, predictors)

    def _predict(self, rows: Mapping[str, Row], is_new: bool) -> dict[str, Prediction]:
        by_fold, found = defaultdict(list), dict[str, Prediction]()
        for subject in rows:
            by_fold[self._fold_number(subject)].append(subject)
        for number, subjects in by_fold.items():
            predictors = self._fold(number).predictors(is_new)
            predictions = predictors.predict(subjects, [rows[subject] for subject in subjects])
            found.update(zip(subjects, predictions, strict=True))
        return {subject: found[subject] for subject in rows}
