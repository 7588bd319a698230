"""Relations in words."""

import re
from collections.abc import Iterable, Mapping

ATOMIC_PHRASES = {
    "oEffect": "Others then",
    "oReact": "As a result, others feel",
    "oWant": "As a result, others want",
    "xAttr": "This person is seen as",
    "xEffect": "This person then",
    "xIntent": "Because this person wanted",
    "xNeed": "Before, this person needed",
    "xReact": "As a result, this person feels",
    "xWant": "As a result, this person wants",
}
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_")


def phrase(relation: str) -> str:
    """ATOMIC's phrase, or the name split into words: `HasA` and `has_a` are "has a"."""
    return ATOMIC_PHRASES.get(relation) or " ".join(
        _WORD_BOUNDARY.sub(" ", relation).lower().split()
    )


def phrases_for(relations: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    return {relation: given.get(relation) or phrase(relation) for relation in sorted(relations)}
