"""The backtest: fill known cells as if they were gaps, and learn what a confidence means.

Each relation is tested as it will be asked: with a subject's other cells, or from its name alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import Any

import pyarrow as pa

from ckbc.kb.triples import TRIPLE_SCHEMA, Query
from ckbc.pipeline.filling.cells import Cell
from ckbc.pipeline.filling.evidence import ReadingTest
from ckbc.pipeline.filling.ranking import Answers, Ranker, chances
from ckbc.pipeline.filling.scale import Example, Scale
from ckbc.pipeline.filling.solver import Solver
from ckbc.pipeline.filling.values import NO_OBJECT
from ckbc.pipeline.filling.weights import OF_CANDIDATES
from ckbc.progress import Progress

_FIRST_CELLS, _LEAST_RIGHT, _PARTS = 10, 0.1, 4
_SHOWN_TO_THE_REST = 0.7
TABLE_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("relation", "subjects")),
        *((name, pa.int64()) for name in ("tested", "right", "commonest", "similar_row")),
        *((name, pa.int64()) for name in ("gaps", "expected")),
        ("note", pa.string()),
    ]
)
Filled = dict[str, dict[str, list[str]]]
"""What has been put into new subjects' rows so far."""


@dataclass
class Test:
    """One relation's hidden cells."""

    solver: Solver
    is_new: bool
    gaps: Sequence[str]
    """The subjects whose cells are to be filled in this way."""
    cells: list[Cell] = field(default_factory=list)
    skipped: str = ""
    """Why the relation is not to be filled, if it is not."""

    def examples(self, cells: Iterable[Cell]) -> list[Example]:
        """Return what a scale can learn from these of its cells."""
        solver = self.solver
        return [
            Example(
                solver.relation,
                solver.kind.many,
                cell.features,
                solver.are_right(cell.subject, cell.objects),
            )
            for cell in cells
            if cell.features is not None
        ]

    def run(self, filled: Filled, may_skip: bool) -> None:
        """Ask the cells, and stop after the first few if none of those comes out right."""
        solver, cells = self.solver, self.cells
        with_objects = [at for at, cell in enumerate(cells) if solver.known[cell.subject]]
        may_skip = may_skip and not solver.is_partial and len(with_objects) >= _FIRST_CELLS
        first = with_objects[_FIRST_CELLS - 1] + 1 if may_skip else len(cells)
        for start, end in ((0, first), (first, len(cells))):
            solver.ask_model(cells[start:end], filled=filled)
            scale = Scale(OF_CANDIDATES, self.examples(cells[:end]))
            right = [self._finds_an_object(cells[at], scale) for at in with_objects if at < end]
            if may_skip and fmean(right) < _LEAST_RIGHT:
                self.cells, self.skipped = cells[:end], "skipped: too few came out right"
                return
        for cell in cells:
            show_to_the_rest(filled, solver, cell, chances(solver, cell, scale))

    def _finds_an_object(self, cell: Cell, scale: Scale) -> bool:
        best = list(filter(None, chances(self.solver, cell, scale)))[:1]
        return bool(self.solver.are_right(cell.subject, best).any())


def show_to_the_rest(filled: Filled, solver: Solver, cell: Cell, answers: Answers) -> None:
    """Put a new subject's likely answers into its row, so that its later cells agree with them."""
    likely = [text for text, chance in answers.items() if text and chance >= _SHOWN_TO_THE_REST]
    if cell.is_new and likely:
        filled.setdefault(cell.subject, {})[solver.relation] = likely


class Backtest:
    """The outcome of testing some relations, and the scale that it gives."""

    def __init__(
        self,
        ranker: Ranker,
        gaps: Mapping[tuple[str, bool], Sequence[str]],
        tested: int,
        least: float,
    ) -> None:
        """Test each relation for the subjects in `gaps`, whose keys say whether those are new.

        `tested` is the most cells for each, and `least` the confidence that `fill` keeps.
        """
        self._ranker, self._least = ranker, least
        self.tests = [Test(ranker.solvers(name), new, gaps[name, new]) for name, new in gaps]
        for test in self.tests:
            solver = test.solver
            subjects = (one for one in solver.known if test.is_new or not solver.is_new(one))
            # Matches are only a lower bound for a partial relation, so fewer are worth the time.
            count = (tested + 1) // 2 if solver.is_partial else tested
            test.cells = solver.cheaply(list(islice(subjects, count)), test.is_new)
        progress = Progress("Testing on known cells", sum(len(test.cells) for test in self.tests))
        self.surest_first = sorted(self.tests, key=_doubt)
        filled: Filled = {}
        for test in self.surest_first:
            planned = len(test.cells)
            test.run(filled, may_skip=least > 0)
            progress.advance(planned)
        self.scale = self._scale_without(None)
        self.reading: ReadingTest | None = None
        """The test of the documents, if there are any."""

    @property
    def tested(self) -> list[Query]:
        """Return the cells that were hidden."""
        cells = (cell for test in self.tests for cell in test.cells)
        return list(dict.fromkeys(Query(cell.subject, cell.relation) for cell in cells))

    def outcomes(self) -> pa.Table:
        """Return the candidates for the hidden cells, each by a scale that has not seen it."""
        found = {
            (cell.subject, cell.relation): {} if test.skipped else answers
            for test, held_out in zip(self.tests, self._held_out, strict=True)
            for cell, _, answers in held_out
        }
        rows = [(*query, *answer) for query, answers in found.items() for answer in answers.items()]
        schema = TRIPLE_SCHEMA.append(pa.field("confidence", pa.float64()))
        return pa.Table.from_pylist(
            [dict(zip(schema.names, row, strict=True)) for row in rows], schema
        )

    def table(self) -> pa.Table:
        """Return a row for each test: how it went, and how many gaps it promises to fill."""
        rows: list[dict[str, Any]] = []
        for test, held_out in zip(self.tests, self._held_out, strict=True):
            solver, right = test.solver, defaultdict[str, int](int)
            for cell, best, _ in held_out:
                values = solver.fold_of(cell.subject).values
                answers = {
                    "right": best,
                    "commonest": [value for value, _ in values.counts.most_common(1)],
                    "similar_row": [values.cells[one][0] for one, _ in cell.prediction.similar[:1]],
                }
                for name, objects in answers.items():
                    right[name] += int(solver.are_right(cell.subject, objects).any())
            kept = [max(answers.values(), default=0) >= self._least for *_, answers in held_out]
            absence = self._ranker.absence(solver.relation) if test.gaps else {}
            answerable = sum(absence.get(subject, 1) >= self._least for subject in test.gaps)
            rows.append(
                {
                    "relation": solver.relation,
                    "subjects": "new" if test.is_new else "known",
                    "tested": len(test.cells),
                    **{name: right[name] for name in ("right", "commonest", "similar_row")},
                    "gaps": len(test.gaps),
                    "expected": 0 if test.skipped or not kept else round(answerable * fmean(kept)),
                    "note": _note(test, len(test.gaps) - answerable),
                }
            )
        if not self.reading:
            return pa.Table.from_pylist(rows, TABLE_SCHEMA)
        for test, row in zip(self.tests, rows, strict=True):
            added = self.reading.columns(test.solver.relation, test.gaps, self._least)
            added["expected"] += round(
                row["expected"] * (1 - added["expected"] / (row["gaps"] or 1))
            )
            row |= added | {"note": row["note"].replace("skipped", "not from memory")}
        fields = list(TABLE_SCHEMA)
        fields[6:6] = [
            pa.field(name, pa.int64()) for name in ("read", "read_right", "with_passages")
        ]
        return pa.Table.from_pylist(rows, pa.schema(fields))

    def _scale_without(self, part: int | None) -> Scale:
        examples = [
            example
            for test in self.tests
            for example in test.examples(
                cell for at, cell in enumerate(test.cells) if at % _PARTS != part
            )
        ]
        return Scale(OF_CANDIDATES, examples)

    @cached_property
    def _held_out(self) -> list[list[tuple[Cell, list[str], Answers]]]:
        """Return each test's cells, with the best object if there is any, and with all answers."""
        found: list[list[tuple[Cell, list[str], Answers]]] = [[] for _ in self.tests]
        for part in range(_PARTS):
            scale = self._scale_without(part)
            for test, of_test in zip(self.tests, found, strict=True):
                cells = test.cells[part::_PARTS]
                for cell, answers in zip(
                    cells, self._ranker.answers(cells, scale, True), strict=True
                ):
                    best = list(chances(test.solver, cell, scale))[:1] or [NO_OBJECT]
                    of_test.append((cell, best, answers))
        return found


def _doubt(test: Test) -> tuple[float, str]:
    """Order tests by how sure the cheap predictors are, coarsely so that an edit seldom matters."""
    best = [max(cell.cheap.values(), default=0) for cell in test.cells]
    return -round(5 * fmean(best or [0])), test.solver.relation


def _note(test: Test, without_answer: int) -> str:
    notes = {
        "too few known cells, so it errs low": len(test.cells) < _FIRST_CELLS,
        "an estimate: cells may list only some true objects": test.solver.is_partial,
        "other cells decide it": test.cells and all(cell.features is None for cell in test.cells),
        f"{without_answer:,} in rows of a kind that lacks it": without_answer,
    }
    return test.skipped or "; ".join(note for note, holds in notes.items() if holds)
