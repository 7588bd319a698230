"""From cells' candidates to their answers: a confidence for each, and none that repeats another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import expit, logit

from ckbc.kb.english import drop_paraphrases, restates, stems
from ckbc.kb.triples import Triple
from ckbc.pipeline.filling.absence import chances_of_an_answer
from ckbc.pipeline.filling.asking import Ask
from ckbc.pipeline.filling.cells import Cell
from ckbc.pipeline.filling.scale import Scale
from ckbc.pipeline.filling.solver import Solver
from ckbc.pipeline.filling.synonyms import synonyms_among
from ckbc.pipeline.filling.values import NO_OBJECT
from ckbc.pipeline.learning import rounded

LEAST_CONFIDENCE = 0.02
UNTESTED = -1.0
"""Added to the log-odds of a relation with no known cell, and less so up to `_ENOUGH_CELLS`."""
_ENOUGH_CELLS, _MOST_IF_UNTESTED = 16, 0.75
_UNLISTED = -0.7
"""Added to the verifier's log-odds for an object that its cell would not list."""
_VERIFIED, _LEAST_TO_COMPARE, _LEAST_COSINE = 5, 0.3, 0.4

Answers = dict[str, float]
"""A cell's objects with their confidences, best first."""


def chances(solver: Solver, cell: Cell, scale: Scale) -> Answers:
    """Return the chance that the cell has each of its candidates, or `NO_OBJECT`."""
    found = np.array(list(cell.cheap.values()))
    if cell.features is not None:
        found = scale.chances(cell.relation, solver.kind.many, cell.features)
    if (known := len(solver.known)) < _ENOUGH_CELLS:
        # The model and the predictors lean on the same few rows, which cannot bear much.
        found = expit(logit(found) + UNTESTED * (1 - known / _ENOUGH_CELLS))
        found = found.clip(max=max((known + 1) / (known + 2), _MOST_IF_UNTESTED))
    return best_first(dict(zip(cell.objects, found, strict=True)))


def or_unlisted(listed: float, by_verifier: float) -> float:
    """Return the chance of being true, where a cell may list only some of the true objects."""
    return listed + (1 - listed) * float(expit(logit(by_verifier) + _UNLISTED))


@dataclass
class Ranker:
    """Gives each cell the answers that `fill` would consider."""

    solvers: Callable[[str], Solver]
    verify: Callable[[Sequence[Triple]], Sequence[float]]
    ask: Ask
    most: int | None
    """The most objects for a relation that has several."""

    def __post_init__(self) -> None:
        self.absence = cache(lambda name: chances_of_an_answer(self.solvers(name).rows, name))

    def answers(self, cells: Sequence[Cell], scale: Scale, hidden: bool = False) -> list[Answers]:
        """Return the answers for one relation's cells, less what they have unless `hidden`."""
        if not cells:
            return []
        solver = self.solvers(cells[0].relation)
        held = [[] if hidden else solver.known.get(cell.subject, []) for cell in cells]
        found = []
        for cell, objects in zip(cells, held, strict=True):
            taken = {NO_OBJECT, *map(solver.key, objects)}
            factor = self.absence(solver.relation).get(cell.subject, 1)
            ranked = chances(solver, cell, scale).items()
            found.append({text: factor * p for text, p in ranked if solver.key(text) not in taken})
        if solver.is_partial:
            found = self._verified(cells, found, held)
        if solver.kind.many and not solver.kind.closed and solver.column.kind == "words":
            found = self._without_synonyms(solver, cells, found, held)
        most = self.most if solver.kind.many else 1
        return [
            {
                text: float(rounded(chance))
                for text, chance in list(answers.items())[:most]
                if chance >= LEAST_CONFIDENCE
            }
            for answers in found
        ]

    def _verified(
        self, cells: Sequence[Cell], found: Sequence[Answers], held: Sequence[Sequence[str]]
    ) -> list[Answers]:
        """Add the verifier's opinion that an unlisted object is true, and drop rewordings."""
        asked = []
        for cell, answers in zip(cells, found, strict=True):
            triples = [Triple(cell.subject, cell.relation, text) for text in answers]
            count = max(_VERIFIED, (self.most or 0) + 2, sum(p >= 0.2 for p in answers.values()))
            asked.append([triple for triple in triples if not restates(triple)][:count])
        opinions = iter(self.verify([triple for triples in asked for triple in triples]))
        result = []
        for triples, answers, objects in zip(asked, found, held, strict=True):
            ranked = best_first(
                {text: or_unlisted(answers[text], next(opinions)) for *_, text in triples}
            )
            texts, kept, seen = list(ranked), {}, [set(stems(text)) for text in objects]
            for text in map(texts.__getitem__, drop_paraphrases(texts)):
                # "Japanese music" adds nothing to "traditional Japanese music", nor the reverse.
                words = set(stems(text))
                if not any(words <= other or other <= words for other in seen):
                    seen.append(words)
                    kept[text] = ranked[text]
            result.append(kept)
        return result

    def _without_synonyms(
        self,
        solver: Solver,
        cells: Sequence[Cell],
        found: Sequence[Answers],
        held: Sequence[Sequence[str]],
    ) -> list[Answers]:
        pairs = []
        for cell, answers, objects in zip(cells, found, held, strict=True):
            likely = [text for text, chance in answers.items() if chance >= _LEAST_TO_COMPARE]
            usual = solver.fold_of(cell.subject).values.counts
            # Two values that the knowledge base uses are two things to its owner.
            pairs.append(
                [
                    (first, second)
                    for first, second in combinations([*objects, *likely], 2)
                    if second in answers and not (first in usual and second in usual)
                ]
            )
        every = list(dict.fromkeys(pair for of_cell in pairs for pair in of_cell))
        if every:
            vectors = solver.rows.names([text for pair in every for text in pair])
            cosines = (vectors[::2] * vectors[1::2]).sum(1)
            every = [
                pair for pair, near in zip(every, cosines, strict=True) if near >= _LEAST_COSINE
            ]
        same = synonyms_among(every, self.ask)
        repeats = ({pair[1] for pair in of_cell if pair in same} for of_cell in pairs)
        return [
            {text: chance for text, chance in answers.items() if text not in repeated}
            for answers, repeated in zip(found, repeats, strict=True)
        ]


def best_first(answers: Mapping[str, float]) -> Answers:
    """Sort objects by their chances."""
    return {text: float(answers[text]) for text in sorted(answers, key=lambda one: -answers[one])}
