"""Gaps that probably have no answer. A backtest cannot show them, since its cells all have one."""

from collections import Counter
from statistics import fmean

from scipy.stats import binom

from ckbc.pipeline.filling.rows import Rows

_BY_CHANCE = 0.001
_ENOUGH_MARKED = 3


def chances_of_an_answer(rows: Rows, relation: str) -> dict[str, float]:
    """Return the subjects whose kind of row lacks this cell, with the chance that it applies.

    If no row with the status "alive" has a cause of death, though most others do, those gaps are
    no oversight. Rows that are mostly empty say nothing: their owner has not come to them yet.
    """
    known = rows.cells(relation)
    # Where the owner marks the cells that do not apply, the backtest learns of them.
    if not known or sum(not cell for cell in known.values()) >= _ENOUGH_MARKED:
        return {}
    others = {subject: rows.others(subject, relation) for subject in rows.by_subject}
    usual = fmean(len(others[subject]) for subject in known)
    traits = {
        subject: [(column, text) for column, cell in row.items() for text in cell]
        for subject, row in others.items()
        if len(row) >= 0.6 * usual
    }
    share = fmean(subject in known for subject in traits)
    holders = Counter(trait for row in traits.values() for trait in row)
    filled = Counter(trait for subject in known for trait in traits.get(subject, ()))
    telling = {
        trait: (filled[trait] + 0.5) / (count * share + 0.5)
        for trait, count in holders.items()
        if 2 * filled[trait] < count * share
        and count > 1
        and binom.cdf(filled[trait], count, min(share, 0.9)) < _BY_CHANCE
    }
    return {
        subject: min(chances)
        for subject, row in traits.items()
        if subject not in known and (chances := [telling[one] for one in row if one in telling])
    }
