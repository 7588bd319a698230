"""The layouts of the field's own files. A further one is an entry in one of the two tables."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ckbc.formats.tables.cells import RowError

CONCEPT_URI = re.compile(r"/c/[a-z]{2,3}(-[\w-]+)?/")
# The "+" in a merged node such as /c/en/ladle+vg:ladle, and not those in /c/en/c++.
NODE_JOINT = re.compile(r"\+(?=/c/|[a-z]{2,3}:|Q\d)")
KGTK_LIST_SEPARATOR = re.compile(r"(?<!\\)\|")
KGTK_STRING = re.compile(r"""'(.*)'@[\w-]+|"(.*)\"""")

KNOWN_HEADERS = {
    "Neo4j's import": (r".*:start.?id(\(.*\))?", r".*:type", r".*:end.?id(\(.*\))?"),
    "Neo4j's export": ("_start", "_type", "_end"),
    "Simple Transformers": ("input.?text", "prefix", "target.?text"),
    "KGX": ("subject", "predicate", "object"),
    "SSSOM": ("subject_label", "predicate_id", "object_label"),
    "SSSOM without labels": ("subject_id", "predicate_id", "object_id"),
}
"""Patterns for the lower-case names of the subject, relation and object columns."""


class KnownRows(NamedTuple):
    """A layout without a header."""

    first_cell: str
    """A pattern that most rows' first cells match."""
    least_cells: int
    unpack: Callable[[Sequence[Any]], Sequence[Any]]
    """From a row's cells to its subject, relation, and object or list of objects."""


def _comet_references(cells: Sequence[Any]) -> Sequence[Any]:
    subject, mark, relation = str(cells[0]).rpartition("@@")
    if not mark:
        raise RowError("has no @@ between its subject and its relation. Add it, or delete the row.")
    return subject, relation, [text for cell in cells[1:2] for text in str(cell).split("|")]


KNOWN_ROWS = {
    "ConceptNet 5": KnownRows(r"/a/\[.*", 4, lambda cells: (cells[2], cells[1], cells[3])),
    "COMET-2020": KnownRows(r".+ @@ \w+\s*", 1, _comet_references),
}


def concept_words(text: str, language: str) -> str | None:
    """Return the words of a URI such as /c/en/hard_questions/n, or None if in another language."""
    for node in NODE_JOINT.split(text):
        if node.startswith((f"/c/{language}/", f"/c/{language.partition('-')[0].lower()}/")):
            return node.split("/")[3].replace("_", " ")
    return None if CONCEPT_URI.match(text) else text


def usual_name_first(names: Iterable[str]) -> list[str]:
    """Sort an object's names: first the longest of up to three words, or else the fewest words.

    A shorter one is often cut ("korea"), and a longer one formal ("people's republic of china").
    """
    return sorted(dict.fromkeys(names), key=lambda name: (max(len(name.split()), 3), -len(name)))


def kgtk_words(value: str) -> str:
    """Return the text of a KGTK value, such as 'dog'@en, or of the first in a list of synonyms."""
    first = KGTK_LIST_SEPARATOR.split(value)[0]
    if string := KGTK_STRING.fullmatch(first):
        first = string[1] or string[2] or ""
    return re.sub(r"""\\([|'"\\])""", r"\1", first)
