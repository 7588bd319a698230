"""Reading a cell's answer from its subject's passages, with the sentence that says it.

The model reads the passages once for all of a subject's questions, and may answer that they do not
say. An answer that is not in them is dropped, so a document cannot put words into another's cells.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ckbc.kb.triples import Query, Triple
from ckbc.models.interface import LIST_MARK, Guesses, Question
from ckbc.models.statements import NO, YES
from ckbc.pipeline.filling.asking import Ask
from ckbc.pipeline.filling.passages import (
    Passage,
    Passages,
    position_in,
    sentences_of,
    words_of_text,
)
from ckbc.pipeline.filling.questions import Style
from ckbc.pipeline.filling.reading_prompts import NOT_STATED, asking, checking
from ckbc.pipeline.filling.solver import Solver
from ckbc.pipeline.filling.weights import READING_FEATURES
from ckbc.progress import Progress

_VALUES_SHOWN, _MOST_VALUES_SHOWN, _CASES_TRIED, _WORDS_OF_A_CASE = 2, 25, 20, 6
_LEAST, _WORTH_CHECKING, _QUERIES_AT_ONCE = 0.002, 0.1, 48


class Quote(NamedTuple):
    """The sentence that an answer is from."""

    evidence: str
    source: str


@dataclass
class Reading:
    """The answers that a cell's passages give."""

    quotes: dict[str, Quote]
    features: np.ndarray
    """(quotes, features)"""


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
        return any(_quote(text, passages, solver) for text in solver.known[query.subject])

    def read(
        self, queries: Sequence[Query], given: Mapping[Query, Collection[str]] | None = None
    ) -> dict[Query, Reading]:
        """Return a reading for each query that has passages. The `given` objects are scored too."""
        asked = sorted({query for query in queries if self.can_read(query.subject)})
        progress, found = Progress("Reading passages", len(asked)), {}
        for start in range(0, len(asked), _QUERIES_AT_ONCE):
            block = asked[start : start + _QUERIES_AT_ONCE]
            shown = [self._passages.for_question(one.subject, self._opening(one)) for one in block]
            questions = [
                self._question(query, passages, (given or {}).get(query, ()))
                for query, passages in zip(block, shown, strict=True)
            ]
            for query, passages, guesses in zip(block, shown, self._ask(questions), strict=True):
                found[query] = self._reading(query, passages, guesses)
            self._check({query: found[query] for query in block})
            progress.advance(len(block))
        return found

    def plainly(self, queries: Sequence[Query]) -> list[Triple]:
        """Return the greedy answers from each query's best passage alone, as a baseline."""
        asked = sorted({query for query in queries if self.can_read(query.subject)})
        shown = (self._passages.for_question(one.subject, self._opening(one), 0) for one in asked)
        answers = self._ask(list(map(self._question, asked, shown)))
        return [
            Triple(*query, text)
            for query, guesses in zip(asked, answers, strict=True)
            for text in filter(
                None,
                map(
                    self._solvers(query.relation).fold_of(query.subject).values.read, guesses.listed
                ),
            )
        ]

    def _check(self, readings: Mapping[Query, Reading]) -> None:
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
        margins = (
            np.log((guesses.first.get(YES, 0) + _LEAST) / (guesses.first.get(NO, 0) + _LEAST))
            for guesses in self._ask(questions)
        )
        for reading in readings.values():
            reading.features[:, READING_FEATURES.index("checked")] = list(
                islice(margins, len(reading.quotes))
            )

    def _opening(self, query: Query) -> str:
        return self._style.wording.opening(query).rstrip()

    def _question(
        self, query: Query, passages: Sequence[Passage], given: Collection[str] = ()
    ) -> Question:
        solver = self._solvers(query.relation)
        counts = solver.fold_of(query.subject).values.counts
        shown = _MOST_VALUES_SHOWN if solver.kind.closed else _VALUES_SHOWN
        values = list(islice(filter(None, (text[:60] for text, _ in counts.most_common())), shown))
        text = f"{query.subject}. {' '.join(passage.text for passage in passages)}"
        like = f"{LIST_MARK} ".join(values)
        prompt = asking(self._style.about, text, self._opening(query), like, self._case(query))
        return Question(prompt, 8 if solver.kind.many else 3, (NOT_STATED, *sorted(given)), True)

    def _case(self, query: Query) -> str:
        """Return how another subject's document puts its object, if a known cell shows that."""
        cells = self._solvers(query.relation).fold_of(query.subject).values.cells
        for subject in islice(reversed(cells), _CASES_TRIED):
            object_ = cells[subject][0]
            for passage in islice(self._passages.about(subject), 3) if object_ else ():
                before, found, _ = passage.text.partition(f" {object_}")
                if found:
                    return " ".join([*before.split()[-_WORDS_OF_A_CASE:], object_[:60]])
        return ""

    def _reading(self, query: Query, passages: Sequence[Passage], guesses: Guesses) -> Reading:
        solver = self._solvers(query.relation)
        values, written = solver.fold_of(query.subject).values, dict[str, str]()
        first, listed = defaultdict[str, float](float), defaultdict[str, float](float)
        quotes, unstated = dict[str, Quote](), 0.0
        for found, chances in ((first, guesses.first), (listed, guesses.listed)):
            for answer, chance in chances.items():
                value = values.read(answer)
                if value == "" and found is first:
                    unstated += chance
                if value and chance >= _LEAST and (quote := _quote(answer, passages, solver)):
                    value = written.setdefault(solver.key(value), value)
                    found[value] += chance
                    quotes.setdefault(value, quote)
        stated, subject = max(1 - unstated, _LEAST), set(words_of_text(query.subject))
        # Only those with a chance are worth checking.
        quotes = {
            text: quote
            for text, quote in quotes.items()
            if first[text] >= _WORTH_CHECKING or text in listed
        }
        rows = [
            {
                "constant": 1,
                "model": logit(np.clip(first[value] / stated, _LEAST, 0.999)),
                "stated": logit(min(stated, 0.999)),
                "checked": 0,
                "in_list": value in listed,
                "in_list_by": listed.get(value, 0),
                "known_value": value in values.counts,
                "is_subject": set(words_of_text(value)) == subject,
            }
            for value in quotes
        ]
        features = np.array([[row[name] for name in READING_FEATURES] for row in rows], float)
        return Reading(quotes, features.reshape(len(rows), len(READING_FEATURES)))


def _quote(answer: str, passages: Collection[Passage], solver: Solver) -> Quote | None:
    """Return the sentence that has the answer. A date or number may be written in another way."""
    words = words_of_text(answer)
    quotes = [Quote(text, one.source) for one in passages for text in sentences_of(one.text)]
    if found := next((one for one in quotes if position_in(one.evidence, words) >= 0), None):
        return found
    if solver.column.kind in ("number", "date") and words:
        digits = max(words, key=len)
        return next(
            (one for one in quotes if digits in words_of_text(one.evidence.replace(",", ""))), None
        )
    if solver.column.kind == "yes/no":
        asked = set(words_of_text(solver.relation)) - {"is", "has", "a"}
        return next((one for one in quotes if asked & set(words_of_text(one.evidence))), None)
    return None
