"""Reading a cell's answer from its subject's passages, with the sentence that says it.

The model reads the passages once for all of a subject's questions, and may answer that they do not
say. An answer that is not in them is dropped, so a document cannot put words into another's cells.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice

import numpy as np

from ckbc.kb.triples import Query, Triple
from ckbc.models.interface import Question
from ckbc.models.statements import NO, YES
from ckbc.pipeline.filling.asking import Ask
from ckbc.pipeline.filling.passages import Passage, Passages
from ckbc.pipeline.filling.questions import Style
from ckbc.pipeline.filling.quotes import Reading, quote_of, reading_of, value_in
from ckbc.pipeline.filling.reading_prompts import NOT_STATED, Hint, asking, checking
from ckbc.pipeline.filling.solver import Solver
from ckbc.pipeline.filling.weights import READING_FEATURES
from ckbc.progress import Progress

_MOST_VALUES_SHOWN, _CASES_TRIED, _WORDS_OF_A_CASE, _OBJECTS_OF_A_CASE = 25, 20, 6, 3
_LEAST, _QUERIES_AT_ONCE = 0.002, 48


class Reader:
    """Reads cells, each as if it were empty."""

    def __init__(
        self, passages: Passages, solvers: Callable[[str], Solver], style: Style, ask: Ask
    ) -> None:
        self._passages, self._solvers, self._style, self._ask = passages, solvers, style, ask

    def can_read(self, subject: str) -> bool:
        """Return whether any passage is about this subject."""
        return bool(self._passages.about(subject))

    def holds(self, query: Query) -> bool:
        """Return whether a known cell's passages have any of its objects in them."""
        solver, passages = self._solvers(query.relation), self._passages.about(query.subject)
        return any(quote_of(text, passages, solver) for text in solver.known[query.subject])

    def read(
        self, queries: Sequence[Query], given: Mapping[Query, Collection[str]] | None = None
    ) -> dict[Query, Reading]:
        """Return a reading for each query that has passages, unless a server gave no answer.

        The `given` objects are scored too.
        """
        asked = sorted({query for query in queries if self.can_read(query.subject)})
        progress, found = Progress("Reading passages", len(asked)), dict[Query, Reading]()
        for start in range(0, len(asked), _QUERIES_AT_ONCE):
            block = asked[start : start + _QUERIES_AT_ONCE]
            shown = [self._passages.for_question(one.subject, self._opening(one)) for one in block]
            questions = [
                self._question(query, passages, (given or {}).get(query, ()))
                for query, passages in zip(block, shown, strict=True)
            ]
            answers = zip(block, shown, self._ask(questions), strict=True)
            found |= self._checked(
                {
                    one: reading_of(guesses, one.subject, passages, self._solvers(one.relation))
                    for one, passages, guesses in answers
                    if any(guesses)
                }
            )
            progress.advance(len(block))
        return found

    def plainly(self, queries: Sequence[Query]) -> list[Triple]:
        """Return the greedy answers from each query's best passage alone, as a baseline."""
        asked = sorted({query for query in queries if self.can_read(query.subject)})
        shown = (self._passages.for_question(one.subject, self._opening(one), 0) for one in asked)
        answers = self._ask(list(map(self._question, asked, shown)))
        return [
            Triple(*query, value)
            for query, guesses in zip(asked, answers, strict=True)
            for text in guesses.listed
            if (
                value := value_in(text, self._solvers(query.relation).fold_of(query.subject).values)
            )
        ]

    def _checked(self, readings: Mapping[Query, Reading]) -> dict[Query, Reading]:
        """Ask whether each answer's sentence says so. A model answers too readily."""
        questions = [
            Question(
                checking(f"{query.subject}. {quote.evidence}", f"{self._opening(query)} {text}"),
                1,
                (YES, NO),
            )
            for query, reading in readings.items()
            for text, quote in reading.quotes.items()
        ]
        replies, checked = iter(self._ask(questions)), {}
        for query, reading in readings.items():
            chances = [guesses.first for guesses in islice(replies, len(reading.quotes))]
            if all(chances):
                checked[query] = reading
                reading.features[:, READING_FEATURES.index("checked")] = [
                    np.log((one.get(YES, 0) + _LEAST) / (one.get(NO, 0) + _LEAST))
                    for one in chances
                ]
        return checked

    def _opening(self, query: Query) -> str:
        return self._style.wording.opening(query).rstrip()

    def _question(
        self, query: Query, passages: Sequence[Passage], given: Collection[str] = ()
    ) -> Question:
        solver = self._solvers(query.relation)
        text = f"{query.subject}. {' '.join(passage.text for passage in passages)}"
        prompt = asking(self._style.about, text, self._opening(query), self._hint(query, solver))
        return Question(prompt, 8 if solver.kind.many else 3, (NOT_STATED, *sorted(given)), True)

    def _hint(self, query: Query, solver: Solver) -> Hint:
        """Return the commonest values, and a known cell with how its own document puts it."""
        values = solver.fold_of(query.subject).values
        commonest = filter(None, (text[:60] for text, _ in values.counts.most_common()))
        like = list(islice(commonest, _MOST_VALUES_SHOWN if solver.kind.closed else 1))
        for subject in islice(reversed(values.cells), _CASES_TRIED):
            cell = values.cells[subject]
            for passage in islice(self._passages.about(subject), 3) if cell[0] else ():
                before, found, _ = passage.text.partition(f" {cell[0]}")
                if found:
                    cell = [text[:60] for text in cell[:_OBJECTS_OF_A_CASE]]
                    words = [*before.split()[-_WORDS_OF_A_CASE:], cell[0]]
                    return Hint(like, " ".join(words), cell)
        return Hint(like)
