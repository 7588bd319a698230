"""The way into `filling`: test a knowledge base, fill its gaps, and judge given triples by it."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from ckbc.kb.schema import RelationKind
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, Triple
from ckbc.pipeline.filling.asking import cached_asking
from ckbc.pipeline.filling.audit import PRIOR_ODDS, Finding, audit_relation
from ckbc.pipeline.filling.backtest import Backtest, Filled, Test, show_to_the_rest
from ckbc.pipeline.filling.cells import Cell
from ckbc.pipeline.filling.evidence import ReadingTest, Verdict, joined
from ckbc.pipeline.filling.passages import Passages
from ckbc.pipeline.filling.questions import Style
from ckbc.pipeline.filling.quotes import Quote
from ckbc.pipeline.filling.ranking import (
    LEAST_CONFIDENCE,
    UNTESTED,
    Answers,
    Ranker,
    chances,
    or_unlisted,
)
from ckbc.pipeline.filling.reading import Reader
from ckbc.pipeline.filling.rows import Rows
from ckbc.pipeline.filling.solver import Solver
from ckbc.pipeline.learning import is_trivial, rounded
from ckbc.pipeline.preparing import LazyModel
from ckbc.pipeline.verify import Verifier
from ckbc.progress import Progress, counted
from ckbc.retrieval.cases import CASES_TYPE

log = logging.getLogger(__name__)

FILL_SCHEMA = pa.schema(
    [*TRIPLE_SCHEMA, ("confidence", pa.float64()), ("score", pa.float32()), ("cases", CASES_TYPE)]
)
_CELLS_AT_ONCE = 48
_LEAST_TO_TEST = 5
_UNCHECKED = Finding(PRIOR_ODDS / (1 + PRIOR_ODDS), None, "not checked")
_SETTLED_BY_READING = 0.8
"""From this confidence in a passage's answer, the model's memory is not asked."""


class Filler:
    """A knowledge base with a model and a verifier, each loaded only for what no cache has."""

    def __init__(
        self,
        rows: Rows,
        kinds: Mapping[str, RelationKind],
        style: Style,
        model: LazyModel,
        open_verifier: Callable[[], Verifier],
        passages: Passages | None = None,
    ) -> None:
        self.settings, self._rows, self._model = style.settings, rows, model
        self._verifier, ask = cache(open_verifier), cached_asking(model)
        self._solver = cache(lambda name: Solver(rows, name, kinds[name], style, ask))
        self._ranker = Ranker(
            self._solver,
            lambda triples: self._verifier().confidences(triples),
            ask,
            self.settings.objects,
        )
        self.reader = Reader(passages, self._solver, style, ask) if passages else None
        self._backtest_of = cache(lambda name, is_new: self._backtest({(name, is_new): []}))
        self.pretrained, self.precision = model.pretrained, model.precision

    def backtest(self, queries: Iterable[Query], relations: Iterable[str] = ()) -> Backtest:
        """Test the relations as these queries will need them, and any further `relations`."""
        gaps = defaultdict(list)
        for subject, relation in dict.fromkeys(queries):
            gaps[relation, self._solver(relation).is_new(subject)].append(subject)
        for relation in relations:
            gaps.setdefault((relation, not self._solver(relation).has_rows), [])
        if url := self._model.server_url:
            count = sum(min(len(self._rows.cells(name)), self.settings.tested) for name, _ in gaps)
            count += sum(map(len, gaps.values()))
            log.info(f"Sending about {counted(count, 'question')}, with rows as cases, to {url}.")
        backtest = self._backtest(gaps)
        backtest.reading = self._reading_test([relation for relation, _ in gaps])
        return backtest

    def candidates(self, queries: Sequence[Query], backtest: Backtest) -> pa.Table:
        """Return each query's answers, best first, down to a small confidence."""
        read = backtest.reading.answers(queries) if backtest.reading else {}
        settled = {
            query
            for query, answers in read.items()
            if any(chance >= _SETTLED_BY_READING for chance, _ in answers.values())
        }
        remembered, rows = self._from_memory(set(queries) - settled, backtest), []
        for query in dict.fromkeys(queries):
            solver, (cell, answers) = (
                self._solver(query.relation),
                remembered.get(query, (None, {})),
            )
            found = joined(solver, read.get(query, {}), answers)
            most = self.settings.objects if solver.kind.many else 1
            for text, (chance, quote) in list(found.items())[:most]:
                guess = cell and cell.guesses.get(text)
                asked = cell is not None and cell.features is not None
                row = {
                    **Triple(*query, text)._asdict(),
                    "confidence": float(rounded(chance)),
                    "score": math.log(guess) if guess else None,
                    "cases": cell.cases if cell else [],
                    "source": "from memory" if asked else "from other cells",
                }
                if chance >= LEAST_CONFIDENCE:
                    rows.append(row | (quote._asdict() if quote else {}))
        quoting = [(name, pa.string()) for name in Quote._fields] if backtest.reading else []
        return pa.Table.from_pylist(rows, pa.schema([*FILL_SCHEMA, *quoting]))

    def verdicts(self, triples: Sequence[Triple]) -> list[Verdict]:
        """Return what the documents say of each triple, if there are any."""
        test = self._reading_test([triple.relation for triple in triples])
        return list(test.verdicts(triples)) if test else []

    def confidences(self, triples: Sequence[Triple]) -> list[float]:
        """Return the confidence of triples that something else has proposed."""
        return self._verifier().confidences(triples, revise=self._tested_log_odds)

    def audit(self) -> pa.Table:
        """Return each known triple with its confidence, and any suggestion and reason."""
        relations = list(self._rows.by_relation)
        testable = filter(self._is_testable, relations)
        backtest = self._backtest(
            {(name, not self._solver(name).has_rows): [] for name in testable}
        )
        tests = {test.solver.relation: test for test in backtest.tests}
        # The other relations take no time, and would spoil the estimate of what is left.
        asked = (test.solver.known.values() for test in backtest.tests if not test.skipped)
        progress = Progress("Auditing", sum(bool(cell) for cells in asked for cell in cells))
        findings: dict[Triple, Finding] = {}
        for relation in relations:
            solver = self._solver(relation)
            if solver.column.kind in ("link", "text"):
                for subject, objects in solver.known.items():
                    findings |= {Triple(subject, relation, text): _UNCHECKED for text in objects}
            else:
                test = tests.get(relation) or Test(solver, False, [], skipped="not asked")
                findings.update(audit_relation(test, backtest.scale, progress.advance))

        def with_listed(triples: Sequence[Triple], log_odds: np.ndarray) -> np.ndarray:
            listed = [findings[triple].chance for triple in triples]
            return logit(list(map(or_unlisted, listed, expit(log_odds))))

        partial = [triple for triple in findings if self._solver(triple.relation).is_partial]
        verified = self._verifier().confidences(partial, revise=with_listed) if partial else []
        for triple, chance in zip(partial, verified, strict=True):
            doubt = "the model doubts it" if chance < 0.5 else None
            is_judged = chance or is_trivial(triple)
            findings[triple] = Finding(chance, None, doubt) if is_judged else _UNCHECKED
        triples, (found, suggestions, reasons) = (
            list(findings),
            zip(*findings.values(), strict=True),
        )
        table = pa.table(list(zip(*triples, strict=True)), TRIPLE_SCHEMA)
        table = table.append_column("confidence", [rounded(found)])
        table = table.append_column("suggestion", pa.array(suggestions, pa.string()))
        return table.append_column("reason", pa.array(reasons, pa.string()))

    def _reading_test(self, relations: Sequence[str]) -> ReadingTest | None:
        # Reading goes much the same in all relations, so each needs fewer cells.
        tested = math.ceil(self.settings.tested / 3)
        return ReadingTest(self.reader, self._solver, relations, tested) if self.reader else None

    def _from_memory(
        self, asked: set[Query], backtest: Backtest
    ) -> dict[Query, tuple[Cell, Answers]]:
        progress, filled, found = Progress("Filling", len(asked)), Filled(), {}
        for test in backtest.surest_first:
            solver = test.solver
            subjects = [one for one in test.gaps if (one, solver.relation) in asked]
            for start in range(0, len(subjects), _CELLS_AT_ONCE):
                block = subjects[start : start + _CELLS_AT_ONCE]
                cells = [] if test.skipped else solver.cheaply(block, test.is_new)
                solver.ask_model(cells, filled=filled)
                ranked = self._ranker.answers(cells, backtest.scale)
                for cell, answers in zip(cells, ranked, strict=True):
                    show_to_the_rest(filled, solver, cell, chances(solver, cell, backtest.scale))
                    found[Query(cell.subject, cell.relation)] = cell, answers
                progress.advance(len(block))
        return found

    def _is_testable(self, relation: str) -> bool:
        return self._rows.column(relation).fillable and any(self._rows.cells(relation).values())

    def _backtest(self, gaps: Mapping[tuple[str, bool], Sequence[str]]) -> Backtest:
        gaps, tested, known = dict(gaps), self.settings.tested, self._rows.cells
        # With too few cells of their own, the relations borrow from the best-filled others.
        for name in sorted(self._rows.by_relation, key=lambda name: (-len(known(name)), name))[:3]:
            if (
                len(gaps) > 0
                and sum(len(known(one)) for one, _ in gaps) < tested
                and self._is_testable(name)
            ):
                gaps.setdefault((name, not self._solver(name).has_rows), [])
        return Backtest(self._ranker, gaps, tested, self.settings.min_confidence)

    def _tested_log_odds(self, triples: Sequence[Triple], by_verifier: np.ndarray) -> np.ndarray:
        """Replace the verifier's log-odds by those of `fill`, where a backtest can tell better."""
        log_odds = by_verifier.copy()
        places = defaultdict[tuple[str, bool], dict[str, list[int]]](lambda: defaultdict(list))
        for at, (subject, relation, _) in enumerate(triples):
            if len(self._rows.cells(relation)) < _LEAST_TO_TEST:
                log_odds[at] += UNTESTED
                continue
            solver = self._solver(relation)
            # That a knowledge base has one habitat for a lion does not make a second one false.
            if not (solver.is_partial or (solver.is_everyday and solver.known.get(subject))):
                places[relation, solver.is_new(subject)][subject].append(at)
        for (relation, is_new), by_subject in places.items():
            solver, scale = self._solver(relation), self._backtest_of(relation, is_new).scale
            given = {one: {triples[at].object for at in rows} for one, rows in by_subject.items()}
            cells = solver.cheaply(list(given), is_new)
            solver.ask_model(cells, given)
            for cell in (cell for cell in cells if not cell.unanswered):
                found = {solver.key(text): p for text, p in chances(solver, cell, scale).items()}
                factor = self._ranker.absence(relation).get(cell.subject, 1)
                for at in by_subject[cell.subject]:
                    log_odds[at] = logit(factor * found.get(solver.key(triples[at].object), 0.005))
        return log_odds
