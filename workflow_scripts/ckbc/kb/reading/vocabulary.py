"""The names by which columns and relations are recognised."""

import re
from typing import Any

ATOMIC_V4_RELATIONS = frozenset({
    "oEffect", "oReact", "oWant", "xAttr", "xEffect", "xIntent", "xNeed", "xReact", "xWant",
})  # fmt: skip
ATOMIC_RELATIONS = ATOMIC_V4_RELATIONS | {
    "HasSubEvent", "HinderedBy", "MadeUpOf", "ObjectUse", "isAfter", "isBefore", "isFilledBy",
    "xReason",
}  # fmt: skip
"""Those that ATOMIC and ATOMIC-2020 introduced, and not those that they took from ConceptNet."""
KNOWN_RELATIONS = ATOMIC_RELATIONS | {
    "Antonym", "AtLocation", "CapableOf", "Causes", "CausesDesire", "CreatedBy", "DefinedAs",
    "DerivedFrom", "DesireOf", "Desires", "DistinctFrom", "Entails", "EtymologicallyDerivedFrom",
    "EtymologicallyRelatedTo", "ExternalURL", "FormOf", "HasA", "HasContext", "HasFirstSubevent",
    "HasLastSubevent", "HasPainCharacter", "HasPainIntensity", "HasPrerequisite", "HasProperty",
    "HasSubevent", "InheritsFrom", "InstanceOf", "IsA", "LocatedNear", "LocationOfAction", "MadeOf",
    "MannerOf", "MotivatedByGoal", "NotCapableOf", "NotDesires", "NotHasA", "NotHasProperty",
    "NotIsA", "NotMadeOf", "NotUsedFor", "ObstructedBy", "PartOf", "ReceivesAction", "RelatedTo",
    "SimilarTo", "SymbolOf", "Synonym", "UsedFor",
}  # fmt: skip

# A later group counts only where the header has no name of an earlier one: "source" may be the
# subject, but beside "subject" it says where the fact was found.
COLUMN_NAMES = {
    "subject": (
        {"subject", "subjects", "head", "headevent", "headentity", "node1", "subj", "arg1"},
        {"event", "source", "start", "from", "entity1", "e1", "sub", "s", "h"},
    ),
    "relation": (
        {"relation", "relations", "relationship", "predicate", "rel"},
        {"label", "property", "edge", "pred", "p", "r"},
    ),
    "object": (
        {"object", "objects", "tail", "tails", "tailevent", "tailentity", "node2", "obj", "arg2"},
        {"target", "end", "to", "entity2", "e2", "o", "t"},
    ),
}
PREDICTION_NAMES = {"prediction", "predictions", "generation", "generations"}
LIST_NAMES = {"objects", "tails", "predictions", "generations"}
FALSE_LABELS = {"0", "0.0", "-1", "false", "no"}


def fold(name: Any) -> str:
    """A column's name without letter case, spacing or a leading "#"."""
    return re.sub(r"[\s_#-]", "", name).casefold() if isinstance(name, str) else ""


def is_known_relation(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().removeprefix("/r/") in KNOWN_RELATIONS
