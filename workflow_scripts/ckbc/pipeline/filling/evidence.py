"""What readings are worth: their backtest, and joining them to the answers from memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ckbc.kb.text import words_of_text
from ckbc.kb.triples import Query, Triple, objects_by_query
from ckbc.pipeline.filling.quotes import Quote, Reading
from ckbc.pipeline.filling.ranking import best_first
from ckbc.pipeline.filling.reading import Reader
from ckbc.pipeline.filling.scale import Example, Scale
from ckbc.pipeline.filling.solver import Solver
from ckbc.pipeline.filling.weights import MAY_BE_UNSTATED, OF_READINGS

UNTESTED = -0.5
"""Added to the log-odds where the documents hold none of the known cells."""
_SAYS_FROM = 0.5

Quoted = dict[str, tuple[float, Quote | None]]
"""A cell's objects, best first, each with its confidence and any sentence that says it."""


class Verdict(NamedTuple):
    """What the documents say of a triple: that they support it, contradict it, or are silent."""

    documents: str | None
    """None if a server gave no answer."""
    chance: float = 0
    """That they do say so."""
    quote: Quote | None = None
    instead: str | None = None

    def revised(self, confidence: float) -> float:
        """Return the triple's confidence, given what it was without the documents."""
        if self.documents == "support":
            return 1 - (1 - confidence) * (1 - self.chance)
        return confidence * (1 - self.chance)


class ReadingTest:
    """The backtest of reading: known cells that have passages, and the scale that they give."""

    def __init__(
        self,
        reader: Reader,
        solvers: Callable[[str], Solver],
        relations: Sequence[str],
        tested: int,
    ) -> None:
        self._solvers = solvers
        self.tested = [
            Query(subject, relation)
            for relation in dict.fromkeys(relations)
            for subject in islice(filter(reader.can_read, solvers(relation).known), tested)
        ]
        held = sum(map(reader.holds, self.tested)) / max(1, len(self.tested))
        self._reader, self._readings = reader, reader.read(self.tested) if held else {}
        # Cells that the documents all state cannot show how readily the model answers the rest.
        self._for_gaps = MAY_BE_UNSTATED * (max(0, 2 * held - 1) if held else 1)
        self._for_all = 0 if held else UNTESTED
        examples = [
            Example(
                relation, solver.kind.many, one.features, _are_right(solver, subject, [*one.quotes])
            )
            for (subject, relation), one in self._readings.items()
            # Where a cell lists only some true objects, another one is no error.
            if not (solver := solvers(relation)).is_partial
        ]
        self._scale = Scale(OF_READINGS, examples)

    def answers(self, queries: Sequence[Query]) -> dict[Query, Quoted]:
        """Read the cells that have passages, and leave out what they have or an answer repeats."""
        found: dict[Query, Quoted] = {}
        for query, reading in self._reader.read(queries).items():
            solver, kept = self._solvers(query.relation), found.setdefault(query, {})
            held = solver.known.get(query.subject, [])
            for text, chance in self._chances(query, reading, self._for_gaps).items():
                is_held = solver.key(text) in map(solver.key, held)
                if not is_held and not any(_overlap(text, other) for other in [*held, *kept]):
                    kept[text] = chance, reading.quotes[text]
        return found

    def verdicts(self, triples: Sequence[Triple]) -> Iterator[Verdict]:
        """Yield what the documents say of each triple. Only a lone object can be contradicted."""
        given = objects_by_query(triples)
        readings = self._reader.read(list(given), given)
        for triple in triples:
            solver, reading = self._solvers(triple.relation), readings.get(triple.query)
            chances = self._chances(triple.query, reading) if reading else {}
            same = [text for text in chances if _are_same(solver, text, triple.object)]
            chance = min(1, sum(chances[text] for text in same))
            rival = next((text for text in chances if text not in same), None)
            if reading and chance >= _SAYS_FROM:
                yield Verdict("support", chance, reading.quotes[same[0]])
            elif reading and rival and not solver.kind.many and chances[rival] >= _SAYS_FROM:
                yield Verdict("contradict", chances[rival], reading.quotes[rival], rival)
            else:
                unanswered = not reading and self._reader.can_read(triple.subject)
                yield Verdict(None if unanswered else "silent")

    def _chances(self, query: Query, reading: Reading, shift: float = 0) -> dict[str, float]:
        """Return the confidence of each answer, best first, with `shift` added to its log-odds."""
        many = self._solvers(query.relation).kind.many
        chances = self._scale.chances(query.relation, many, reading.features)
        chances = expit(logit(chances) + self._for_all + shift)
        return best_first(dict(zip(reading.quotes, chances, strict=True)))

    def columns(self, relation: str, gaps: Sequence[str], least: float) -> dict[str, int]:
        """Return what the documents add for a relation, for the backtest's table."""
        solver, right, kept = self._solvers(relation), 0, 0
        readings = {
            query: one for query, one in self._readings.items() if query.relation == relation
        }
        for query, reading in readings.items():
            answers = self._chances(query, reading, self._for_gaps)
            right += int(_are_right(solver, query.subject, list(answers)[:1]).any())
            kept += max(answers.values(), default=0) >= least
        readable = sum(map(self._reader.can_read, gaps))
        return {
            "read": len(readings),
            "read_right": right,
            "with_passages": readable,
            "expected": round(readable * kept / max(1, len(readings))),
        }


def joined(solver: Solver, read: Quoted, remembered: Mapping[str, float]) -> Quoted:
    """Join a cell's answers from passages and from memory. A lone object's rivals lose by it."""
    by_key = {solver.key(text): chance for text, chance in remembered.items()}
    found: Quoted = {
        text: (1 - (1 - chance) * (1 - by_key.get(solver.key(text), 0)), quote)
        for text, (chance, quote) in read.items()
    }
    left = 1 if solver.kind.many else max(0, 1 - sum(chance for chance, _ in read.values()))
    keys = set(map(solver.key, read))
    found |= {
        text: (left * p, None) for text, p in remembered.items() if solver.key(text) not in keys
    }
    return dict(sorted(found.items(), key=lambda item: -item[1][0]))


def _are_right(solver: Solver, subject: str, objects: Sequence[str]) -> np.ndarray:
    known = solver.known[subject]
    return np.array([any(_are_same(solver, text, one) for one in known) for text in objects], bool)


def _are_same(solver: Solver, read: str, known: str) -> bool:
    """Return whether a document's words are a cell's, which may be shorter or longer."""
    are_words = solver.column.kind == "words"
    return solver.key(read) == solver.key(known) or (are_words and _overlap(read, known))


def _overlap(first: str, second: str) -> bool:
    """Return whether one text's words are all in the other, as with Leeds and Leeds, England."""
    words, others = set(words_of_text(first)), set(words_of_text(second))
    return words <= others or others <= words
