"""Filling: from a plan of gaps, by way of a backtest, to the triples that are likely enough."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from tabulate import tabulate

from ckbc.errors import CkbcError
from ckbc.formats.notes import note_on, with_note, write_with_note
from ckbc.formats.writing import check_output_holds
from ckbc.kb.triples import Query
from ckbc.pipeline.candidates import rows_by_query
from ckbc.pipeline.filling.filler import Filler
from ckbc.pipeline.gaps import FillPlan
from ckbc.progress import counted, results

log = logging.getLogger(__name__)

_ANSWERS_SHOWN, _RELATIONS_SHOWN = 8, 8


def check_plan(plan: FillPlan, out: Path | None) -> None:
    """Refuse a plan that asks nothing, or whose answers the file could not hold."""
    if not plan.queries:
        raise CkbcError(
            "The knowledge base has no gap, and there is no new subject. Name subjects with --new, "
            "or queries with --gaps."
        )
    if out:
        check_output_holds(out, chain.from_iterable(plan.queries), 0)


def backtest(plan: FillPlan, filler: Filler, relations: Sequence[str]) -> pa.Table:
    """Return the backtest's table for these relations, or for all that could be filled."""
    columns = plan.kb.columns
    fillable = [name for name in plan.kinds if name not in columns or columns[name].fillable]
    return filler.backtest(plan.queries, relations or fillable).table()


def fill(plan: FillPlan, filler: Filler, out: Path | None) -> pa.Table:
    """Return the new triples, and write them to `out`."""
    tested, least = filler.backtest(plan.queries), filler.settings.min_confidence
    _show(tested.table())
    table = filler.candidates(plan.queries, tested).filter(pc.field("confidence") >= least)
    note = note_on(plan.kb, rows_by_query(table))
    note.templates = dict(plan.kb.wording.templates)
    table = with_note(table, note)
    if out:
        write_with_note(table, out)
    _tell_outcome(table, plan.queries, least)
    return table


def _show(table: pa.Table) -> None:
    texts = [at for at, field in enumerate(table.schema) if field.type == pa.string()]
    rows = [row.values() for row in table.to_pylist()]
    results.info(f"\n{tabulate(rows, table.column_names, floatfmt='.2f', disable_numparse=texts)}")


def _tell_outcome(table: pa.Table, queries: Sequence[Query], least: float) -> None:
    answered = rows_by_query(table)
    told = f"{counted(len(table), 'triple')} for {len(answered):,} of {len(queries):,} queries"
    if len(table):
        ranked = table.sort_by([("confidence", "descending")]).select([3, 0, 1, 2])
        # Evenly from the best to the worst, so that they do not flatter the rest.
        places = {
            round(at * (len(table) - 1) / (_ANSWERS_SHOWN - 1)) for at in range(_ANSWERS_SHOWN)
        }
        _show(ranked.take(sorted(places)))
        told += f", of which about {pc.mean(table['confidence']).as_py():.0%} should be right"
    log.info(f"{told}.")
    if empty := Counter(query.relation for query in queries if query not in answered):
        counts = [f"{name} {count:,}" for name, count in empty.most_common(_RELATIONS_SHOWN)]
        more = ", and others" if len(empty) > _RELATIONS_SHOWN else ""
        log.info(
            f"{counted(empty.total(), 'gap')} left empty, "
            f"with nothing at a confidence of {least:g}: "
            f"{', '.join(counts)}{more}."
        )
