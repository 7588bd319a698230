"""A cell as a question to the model: a heading, examples, the most similar rows, and its own row.

Musical instruments.
Values: brass; percussion; string; woodwind
The family of tuba (played by: blowing) is brass
The family of oboe (played by: blowing; has part: reed, keys) is woodwind
The family of shawm (played by: blowing; has part: reed) is
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ckbc.config.settings import FillSettings
from ckbc.kb.schema import RelationKind
from ckbc.kb.triples import Query
from ckbc.kb.wording import Wording, words_of
from ckbc.models.interface import LIST_MARK, Prompt, Question
from ckbc.pipeline.filling.relevance import Bearing
from ckbc.pipeline.filling.rows import Row, Rows
from ckbc.pipeline.filling.values import NO_OBJECT, Values
from ckbc.retrieval.cases import Case

_EXAMPLES, _LEAST_EXAMPLES, _MOST_LISTED = 8, 3, 10
_CELLS_OF_A_CASE, _CELLS_THAT_IDENTIFY = 2, 2
_LONGEST_CELL, _LONGEST_OWN_CELL = 60, 200
_LEAST_BEARING, _ENOUGH_TO_TELL = 0.1, 30
_listed = f"{LIST_MARK} ".join


@dataclass(frozen=True)
class Style:
    """What all of a knowledge base's questions have in common."""

    wording: Wording
    about: str
    settings: FillSettings


@dataclass(frozen=True)
class Questions:
    """Words one relation's questions, from the cells in `values` and no others of it."""

    rows: Rows
    relation: str
    kind: RelationKind
    values: Values
    bearings: Mapping[str, Bearing]
    style: Style

    def ask(
        self, subject: str, row: Row, similar: Sequence[tuple[str, float]], given: Sequence[str]
    ) -> tuple[Question, list[Case]]:
        """Return the question and the cases in it. The model is to score the `given` objects."""
        settings = self.style.settings
        relevant = [column for column in self._relevant if column in row]
        shown = [*relevant, *(column for column in self._plain if len(row.get(column, ())) == 1)]
        shown = shown[: min(settings.own_facts, max(len(relevant), _CELLS_THAT_IDENTIFY))]
        nearest = similar[: settings.similar_rows] if self._similar_rows_help else []
        near = [
            self._case(other, relevant[: min(settings.own_facts, _CELLS_OF_A_CASE)])
            for other, _ in reversed(nearest)
            if other not in self._example_subjects
        ]
        asked = self._opening(subject, row, shown, _LONGEST_OWN_CELL)
        examples = self._examples[bool(shown)]
        turns = [*(text for case in [*examples, *near] for text in case), asked]
        prompt = Prompt(
            "\n".join([*self._heading, *map(" ".join, examples)]),
            "\n".join([*map(" ".join, near), asked]),
            ("\n".join([*self._heading, turns[0]]), *turns[1:]),
        )
        scored = dict.fromkeys([*self._vocabulary, *given, self.values.word_for_none])
        cases = [
            Case(other, self.relation, value, similarity)
            for other, similarity in nearest
            for value in self.values.cells[other][:_MOST_LISTED]
            if value != NO_OBJECT
        ]
        cases += [Case(subject, column, text, None) for column in shown for text in row[column][:3]]
        # To judge given objects, their strongest rival is enough.
        width = self._usual_size + (
            min(settings.spare_objects, 1) if given else settings.spare_objects
        )
        return Question(prompt, width, tuple(scored), self.kind.many), cases

    @cached_property
    def _relevant(self) -> list[str]:
        """Return the columns that bear on the question by more than chance, the most first."""
        weights = {
            name: max(bearing.across_rows, bearing.words)
            for name, bearing in self.bearings.items()
            if name and self.rows.column(name).kind != "link"
        }
        ranked = sorted(weights, key=lambda name: (-weights[name], self._size(name), name))
        return [name for name in ranked if weights[name] >= _LEAST_BEARING]

    @cached_property
    def _plain(self) -> list[str]:
        """Return the other columns of words, shortest first. They tell which thing is meant."""
        others = self.rows.by_relation.keys() - {self.relation, *self._relevant}
        plain = (name for name in others if self.rows.column(name).kind == "words")
        return sorted(plain, key=lambda name: (self._size(name), name))

    def _size(self, column: str) -> int:
        """Return the order of magnitude of a column's heading and cell, in bytes."""
        cells = [column + "".join(cell) for cell in islice(self.rows.cells(column).values(), 20)]
        return (len("".join(cells).encode()) // len(cells)).bit_length()

    @cached_property
    def _vocabulary(self) -> list[str]:
        return sorted(filter(None, self.values.counts)) if self.kind.closed else []

    @cached_property
    def _heading(self) -> list[str]:
        values = self._vocabulary and f"Values: {_listed(self._vocabulary)}"
        return [line for line in (self.style.about, values) if line]

    @cached_property
    def _usual_size(self) -> int:
        if not self.kind.many:
            return 1
        sizes = sorted(map(len, self.values.cells.values())) or [1]
        return max(
            min(sizes[int(0.9 * len(sizes))], _MOST_LISTED), self.style.settings.objects or 0
        )

    @cached_property
    def _similar_rows_help(self) -> bool:
        """Return False for words that each row has its own of. Reading those only takes time."""
        counts = self.values.counts
        all_differ = counts.total() >= _ENOUGH_TO_TELL and len(counts) > 0.9 * counts.total()
        return not all_differ or self.values.kind in ("number", "date")

    @cached_property
    def _example_subjects(self) -> list[str]:
        # The backtest hides the first subjects, so all of its questions can share these.
        return list(islice(reversed(self.values.cells), _EXAMPLES))

    @cached_property
    def _examples(self) -> dict[bool, list[tuple[str, str]]]:
        """Return the examples' openings and answers, by whether the question shows other cells."""
        lacking = max(0, _LEAST_EXAMPLES - len(self._example_subjects))
        # Other relations' cells show at least that an answer is short.
        borrowed = [
            (self.style.wording.opening(Query(subject, name)).rstrip(), cell[0][:_LONGEST_CELL])
            for name in self._plain[:lacking]
            for subject, cell in islice(reversed(self.rows.cells(name).items()), 2)
            if cell
        ]
        shown = {True: self._relevant[:_CELLS_OF_A_CASE] or self._plain[:1], False: []}
        return {
            has_row: borrowed + [self._case(subject, columns) for subject in self._example_subjects]
            for has_row, columns in shown.items()
        }

    def _case(self, subject: str, columns: Sequence[str]) -> tuple[str, str]:
        objects = self.values.cells[subject][: _MOST_LISTED if self.kind.many else 1]
        row = self.rows.others(subject, self.relation)
        opening = self._opening(subject, row, columns, _LONGEST_CELL)
        return opening, _listed(objects)[:_LONGEST_OWN_CELL] or self.values.word_for_none

    def _opening(self, subject: str, row: Row, columns: Sequence[str], longest: int) -> str:
        cells = [
            f"{' '.join(words_of(column))}: {', '.join(row[column])[:longest]}"
            for column in columns
            if column in row
        ]
        described = f"{subject} ({_listed(cells)})" if cells else subject
        return self.style.wording.opening(Query(described, self.relation)).rstrip()
