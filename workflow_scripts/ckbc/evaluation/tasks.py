"""A task for `completion`: a knowledge base, and queries whose answers it does not hold.

Any knowledge base gives one, when some of its known cells are hidden or are given wrong values.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ckbc.errors import CkbcError
from ckbc.evaluation.answer_sets import Answer, answers_in, is_right
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import Query, Triple, distinct_queries, objects_by_query, to_table, to_triples

Item = TypeVar("Item")


@dataclass(frozen=True)
class Task:
    """A knowledge base, and the answers to what is asked of it."""

    kb: KnowledgeBase
    answers: Mapping[Query, Answer]
    tuned: str | None = None
    """A benchmark's own metric, which is taken at a threshold that a backtest chooses."""
    positive: str | None = None
    """The value that `micro_f1` is of, if not of all."""


def drawn(items: Sequence[Item], count: int | None, *seed: object) -> list[Item]:
    """Return a seeded sample in the items' order. A larger one holds a smaller; None is all."""
    places = list(range(len(items)))
    random.Random(str(seed)).shuffle(places)
    return [items[place] for place in sorted(places[:count])]


def fillable_cells(kb: KnowledgeBase) -> list[Query]:
    """Return the cells that have an object, but for a sheet's links, codes and free text."""
    unfit = {name for name, column in kb.columns.items() if not column.fillable}
    if not (cells := [cell for cell in distinct_queries(kb.triples) if cell.relation not in unfit]):
        raise CkbcError(
            "The dataset has no cell to test on, as its columns hold only links, codes or free "
            "text. Check its `read` options, or leave it out of `completion.datasets`."
        )
    return cells


def hide(kb: KnowledgeBase, cells: Collection[Query]) -> Task:
    """Turn these cells into gaps, and return the task of filling them."""
    answers, hidden = answers_in(kb), frozenset(cells)
    rest = replace(
        _with_cells(kb, dict.fromkeys(cells, ())),
        gaps=[*kb.gaps, *cells] if kb.wide else kb.gaps,
        inapplicable=kb.inapplicable - hidden,
    )
    return Task(rest, {cell: answers[cell] for cell in cells})


def hide_share(kb: KnowledgeBase, share: float, *seed: object) -> Task:
    """Hide a seeded share of the fillable cells."""
    cells = fillable_cells(kb)
    return hide(kb, drawn(cells, max(1, round(share * len(cells))), *seed))


def plant_errors(kb: KnowledgeBase, count: int, *seed: object) -> Task:
    """Give `count` fillable cells another row's value. The answers are what those cells held."""
    answers, objects, rng = answers_in(kb), objects_by_query(kb.triples), random.Random(str(seed))
    cells, columns, planted = fillable_cells(kb), defaultdict(list), dict[Query, list[str]]()
    for cell in cells:
        columns[cell.relation].append(objects[cell])
    for cell in rng.sample(cells, len(cells)):
        # A part of the cell's own list would be no error.
        wrong = [
            texts
            for texts in columns[cell.relation]
            if not all(is_right(text, answers[cell]) for text in texts)
        ]
        if wrong:
            planted[cell] = rng.choice(wrong)
        if len(planted) == count:
            return Task(_with_cells(kb, planted), {cell: answers[cell] for cell in planted})
    raise CkbcError(
        f"Only {len(planted)} of the dataset's cells could take another row's value. Lower "
        "`completion.planted_errors`, or leave it out of `completion.audited`."
    )


def _with_cells(kb: KnowledgeBase, cells: Mapping[Query, Sequence[str]]) -> KnowledgeBase:
    """Return a copy in which these cells hold these objects, in the place of their own."""
    triples, rows, waiting = [], [], dict(cells)
    for triple, row in zip(to_triples(kb.table), kb.rows, strict=True):
        texts = waiting.pop(triple.query, ()) if triple.query in cells else [triple.object]
        triples += [Triple(*triple.query, text) for text in texts]
        rows += [row] * len(texts)
    aliases = {triple: names for triple, names in kb.aliases.items() if triple.query not in cells}
    # Without its path, nothing can find the answers in the file or in the triples retained by it.
    return replace(kb, table=to_table(triples), rows=rows, aliases=aliases, path=None)
