"""The names by which columns and relations are recognised."""

import re
from typing import Any

from ckbc.kb.known_relations import ATOMIC_PHRASES, TEMPLATES

ATOMIC_V4_RELATIONS = frozenset(ATOMIC_PHRASES)
ATOMIC_RELATIONS = ATOMIC_V4_RELATIONS | {
    "HasSubEvent", "HinderedBy", "MadeUpOf", "ObjectUse", "isAfter", "isBefore", "isFilledBy",
    "xReason",
}  # fmt: skip
"""Those that ATOMIC and ATOMIC-2020 introduced, and not those that they took from ConceptNet."""
KNOWN_RELATIONS = frozenset(TEMPLATES)

# A later group counts only where the header has no name of an earlier one: "source" may be the
# subject, but beside "subject" it says where the fact was found.
COLUMN_NAMES = {
    "subject": (
        {"subject", "subjects", "head", "headevent", "headentity", "node1", "subj", "arg1"},
        {"subjectentity"},
        {"event", "source", "start", "from", "entity1", "e1", "sub", "s", "h"},
    ),
    "relation": (
        {"relation", "relations", "relationship", "predicate", "rel"},
        {"property", "edge", "pred", "p", "r"},
        {"label"},
    ),
    "object": (
        {"object", "objects", "tail", "tails", "tailevent", "tailentity", "node2", "obj", "arg2"},
        {"objectentity", "objectentities"},
        {"target", "end", "to", "entity2", "e2", "o", "t"},
    ),
}
PREDICTION_NAMES = {"prediction", "predictions", "generation", "generations"}
LIST_NAMES = {"objects", "objectentities", "tails", "predictions", "generations"}
# Words of headers that tell no role for sure.
HEADER_WORD = re.compile(
    r"(term|link|value|concept|entity|node|name|type|item|thing|word|attribute|col|column)s?\d?"
)
LABELS: dict[str | float, bool] = {
    **dict.fromkeys([1, "true", "t", "yes", "y"], True),
    **dict.fromkeys([0, -1, "false", "f", "no", "n"], False),
}
NEGATION_NAMES = {"negated", "predicatemodifier"}
"""The folded names of KGX's and SSSOM's columns that deny a row."""
OWN_FLAGS = {"known", "cutoff"}
"""The folded names of ckbc's own true-or-false columns, which are no labels."""
PROVENANCE = "provenance"
"""The column in which a merge records where its additions came from."""
# Folded names of a wide sheet's columns that are about a row, and state no fact.
ID_NAMES = {"id", "no.", "nr", "nr."}
NOT_RELATIONS = {
    "",
    *ID_NAMES,
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    PROVENANCE,
}


def label_of(cell: Any) -> bool | None:
    text = str(cell).strip().casefold().replace("\N{MINUS SIGN}", "-")
    try:
        return LABELS.get(float(text))
    except ValueError:
        return LABELS.get(text)


def is_known_relation(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().removeprefix("/r/") in KNOWN_RELATIONS
