"""Whether a table that has no header of triples is a wide sheet."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from ckbc.formats.tables.cells import NUMBER
from ckbc.formats.tables.grid import Grid
from ckbc.formats.tables.kinds import LINK, kind_of
from ckbc.formats.tables.sheets import Sheet, are_lists, repeat
from ckbc.formats.tables.vocabulary import COLUMN_NAMES, is_known_relation
from ckbc.kb.text import name_key
from ckbc.kb.wording import is_predicate

# Folded names that belong to a table with a row for each triple.
LONG_NAMES = {"link", "attribute", "verb", "value", "target", "object", "objects"}
LONG_NAMES |= COLUMN_NAMES["relation"][0]
RELATION_STYLE = re.compile(r"\S*[^\W\d_]_[^\W\d_]\S*|[A-Z]?[a-z]+([A-Z][a-z]+)+")


class WideEvidence(NamedTuple):
    """How strongly a grid's first rows suggest a wide sheet."""

    possible: bool = False
    likely: bool = False
    """Too likely to be read as triples unasked."""
    unmistakable: bool = False
    names_relations: bool = False
    """Its headings alone show it."""


def wide_evidence(sheet: Sheet) -> WideEvidence:
    """Weigh a sheet's headings, and failing those the shape of its cells."""
    subjects = list(filter(None, sheet.texts[sheet.subject]))
    if not (subjects and sheet.relations) or _has_signs_of_triples(sheet):
        return WideEvidence()
    if _names_relations(sheet) or sum(map(sheet.has_label, range(len(sheet.header)))) > 1:
        return WideEvidence(True, True, not are_lists(subjects), True)
    if len(set(subjects)) < 0.9 * len(subjects):
        return WideEvidence()
    columns, rows = [sheet.texts[at] for at in sheet.relations], len(sheet.rows)
    is_named = name_key(sheet.header[sheet.subject]) == "name"
    # In triples under unknown names, the objects are the column in which all values differ.
    may_be_objects = min(sheet.relations) < sheet.subject and repeat(columns[0]) and not is_named
    if (are_lists(subjects) or may_be_objects) and len(columns) > 2:
        return WideEvidence(True, True)
    # A table of triples has three columns that are full, with one value in each cell.
    uneven = [sum(not text or ";" in text for text in texts) for texts in columns]
    # Its second column, the relations, has few values.
    varied = len(set(columns[0])) >= 0.9 * rows
    varied &= not any(map(NUMBER.fullmatch, sheet.relations.values()))
    if len(columns) <= 2:
        likely = is_named or (rows >= 5 and sum(uneven) >= max(2, rows / 10))
        if len(columns) == 1:
            return WideEvidence(True, likely)
        has_lists = any(";" in text for text in columns[0]) and all(uneven)
        # A triple does not lack its relation, and a first object is seldom "description" or "url".
        is_headed = kind_of(sheet.header[max(sheet.relations)], []) != "words"
        doubtful = rows > 1 and (is_headed or (rows >= 5 and (varied or "" in columns[0])))
        plain = has_lists or (is_named and varied) or (is_headed and rows > 1 and any(uneven))
        return WideEvidence(True, likely or doubtful, plain)
    many = len(columns) >= 4 and rows >= 10
    plain = is_named or many or uneven.count(0) < 2 or (varied and rows > 2)
    return WideEvidence(True, any(uneven), rows > 1 and plain)


def wide_fit(grid: Grid, asked_for: bool) -> tuple[bool, ...]:
    """Return a sort key for a workbook's sheets: the greater, the more like a wide sheet."""
    sheet = Sheet(grid)
    evidence = wide_evidence(sheet)
    clear = evidence.unmistakable, evidence.unmistakable and evidence.names_relations
    return (*clear, evidence.possible, bool(sheet.relations)) if asked_for else clear


def _has_signs_of_triples(sheet: Sheet) -> bool:
    """Return whether a column holds relations, or the first row is data or names triples' parts."""
    names = {at: sheet.header[at] for at in (sheet.subject, *sheet.relations)}
    return (
        any(_mostly(_is_styled, sheet.texts[at]) for at in sheet.relations)
        or any(
            name_key(name) in LONG_NAMES and sheet.kind(at) != "link" for at, name in names.items()
        )
        or 2 * sum(bool(NUMBER.fullmatch(name)) for name in names.values()) >= len(names)
        or any(name and name in sheet.texts[at] for at, name in names.items())
    )


def _names_relations(sheet: Sheet) -> bool:
    """Return whether two headings are plainly no data, and one of them is plainly a relation."""
    names = {at: sheet.header[at] for at in sheet.relations}
    cells = chain(
        [sheet.header[sheet.subject]], *(sheet.texts[at] for at in (sheet.subject, *names))
    )
    # Where subjects and objects have underscores too, a first row of such words proves nothing.
    is_styled = is_known_relation if any(map(_is_styled, cells)) else _is_styled
    relations = {at for at, name in names.items() if is_styled(name)}
    if not any(_mostly(is_predicate, sheet.texts[at]) for at in names):
        relations |= {at for at, name in names.items() if is_predicate(name)}
    if len(relations) != 1:
        return bool(relations)
    return any(
        sheet.kind(at) not in ("words", "text", "code") and kind_of("", [name]) == "words"
        for at, name in names.items()
        if at not in relations and not repeat(sheet.texts[sheet.subject])
    )


def _is_styled(text: str) -> bool:
    return is_known_relation(text) or bool(
        RELATION_STYLE.fullmatch(text) and not LINK.fullmatch(text)
    )


def _mostly(test: Callable[[str], bool], texts: Sequence[str]) -> bool:
    return 2 * sum(map(test, texts)) > len(texts)
