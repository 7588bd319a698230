"""The audit: a backtest of every cell, which doubts what the cell has where all else points away.

A known value is taken to be right nine times in ten. Those odds are multiplied by how much likelier
the value is as the true one than as a slip, which is another row's value or a typing error.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from ckbc.kb.triples import Triple
from ckbc.pipeline.filling.backtest import Test
from ckbc.pipeline.filling.cells import Cell
from ckbc.pipeline.filling.ranking import Answers, chances
from ckbc.pipeline.filling.scale import Scale
from ckbc.pipeline.filling.solver import Solver

PRIOR_ODDS, _DOUBTED_BELOW = 9, 2
_ENOUGH_WITHOUT_MODEL, _SUGGESTED_FROM = 0.6, 0.5
_CELLS_AT_ONCE = 48


class Finding(NamedTuple):
    """What the audit makes of one triple."""

    chance: float
    """Of being right; for a partial relation, only of being what the cell would list."""
    suggestion: str | None
    reason: str | None


def audit_relation(
    test: Test, scale: Scale, advance: Callable[[int], None]
) -> Iterator[tuple[Triple, Finding]]:
    """Yield a finding for each of a tested relation's triples."""
    solver = test.solver
    subjects = [subject for subject, objects in solver.known.items() if objects]
    column = _Column(solver)
    for is_new in (False, True):
        group = [subject for subject in subjects if solver.is_new(subject) == is_new]
        cells = solver.cheaply(group, is_new) if group else []
        for start in range(0, len(cells), _CELLS_AT_ONCE):
            block = cells[start : start + _CELLS_AT_ONCE]
            if not test.skipped:
                doubted = [cell for cell in block if not _is_borne_out(solver, cell)]
                solver.ask_model(doubted, given=solver.known)
                advance(len(block))
            for cell in block:
                yield from column.findings(cell, chances(solver, cell, scale))


def _is_borne_out(solver: Solver, cell: Cell) -> bool:
    likely = {solver.key(text) for text, p in cell.cheap.items() if p >= _ENOUGH_WITHOUT_MODEL}
    return likely.issuperset(map(solver.key, solver.known[cell.subject]))


class _Column:
    """How often a relation has each value, and from that how much a cell's chances say."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        cells = [objects for objects in solver.known.values() if objects]
        self._counts = Counter(solver.key(text) for objects in cells for text in objects)
        self._total, self._size = self._counts.total(), fmean(map(len, cells or [[""]]))
        self._novelty = (sum(count == 1 for count in self._counts.values()) + 0.5) / (
            self._total + 1
        )

    def findings(self, cell: Cell, answers: Answers) -> Iterator[tuple[Triple, Finding]]:
        solver, held = self._solver, self._solver.known[cell.subject]
        keys = set(map(solver.key, held))
        by_key = {solver.key(text): chance for text, chance in answers.items()}
        unforeseen = max(0.01, 1 - sum(answers.values()) / self._size)
        rivals = [one for one in answers if one and solver.key(one) not in keys]
        for text in held:
            chance, others = by_key.get(solver.key(text), 0), self._counts[solver.key(text)] - 1
            triple = Triple(cell.subject, cell.relation, text)
            if solver.is_partial:
                yield triple, Finding(chance, None, None)
                continue
            # Any given value gets a small chance, which in a long column would outweigh a slip's.
            chance = 0 if text in cell.only_given else chance
            # Of two rows with one value, at most one has it by a slip.
            usual = max(2 * (1 - self._novelty if others else self._novelty), 1 / PRIOR_ODDS)
            as_a_slip = max(others, 1) / (2 * self._total)
            odds = PRIOR_ODDS * (chance / self._size / as_a_slip + unforeseen * usual)
            suggestion = next(
                (one for one in rivals if answers[one] > max(chance, _SUGGESTED_FROM)), None
            )
            reason = None
            if suggestion and odds < PRIOR_ODDS:
                reason = self._why(cell, suggestion)
            elif odds < _DOUBTED_BELOW:
                reason = (
                    "another row has this value too" if others else "no other row has this value"
                )
            yield triple, Finding(odds / (1 + odds), suggestion if reason else None, reason)

    def _why(self, cell: Cell, suggestion: str) -> str:
        solver, relation = self._solver, cell.relation
        row = solver.rows.others(cell.subject, relation)

        def having(subjects: Sequence[str]) -> list[str]:
            return [
                subject for subject in subjects if solver.are_right(subject, [suggestion]).any()
            ]

        if column := solver.fold_of(cell.subject).predictors(cell.is_new).lookup_column(row):
            cells = solver.rows.cells(column)
            peers = [
                one for one in solver.known if one != cell.subject and cells.get(one) == row[column]
            ]
            agreeing, value = len(having(peers)), "; ".join(row[column])
            if agreeing == len(peers) > 0:
                return (
                    f'every other row with the {column} "{value}" has the {relation} "{suggestion}"'
                )
            if 2 * agreeing > len(peers):
                return (
                    f'{agreeing} of {len(peers)} other rows with the {column} "{value}" have the '
                    f'{relation} "{suggestion}"'
                )
        if suggestion in cell.prediction.votes.get("copy", ()):
            return f'the {relation} mostly repeats another cell of its row, here "{suggestion}"'
        if cell.guesses and suggestion == max(cell.guesses, key=cell.guesses.__getitem__):
            return f'the model answers "{suggestion}"'
        if similar := having([subject for subject, _ in cell.prediction.similar[:3]]):
            return f'similar rows have "{suggestion}": {", ".join(similar)}'
        return f'the other cells point to "{suggestion}"'
