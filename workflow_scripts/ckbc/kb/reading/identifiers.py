"""Words from the identifiers of ConceptNet 5 and KGTK."""

import re

CONCEPT_URI = re.compile(r"/c/[a-z]{2,3}(-[\w-]+)?/")
KGTK_LIST_SEPARATOR = re.compile(r"(?<!\\)\|")
KGTK_STRING = re.compile(r"""'(.*)'@[\w-]+|"(.*)\"""")


def english_words(text: str) -> str | None:
    """The words of a URI such as /c/en/hard_questions/n, or None if they are not English."""
    if text.startswith("/c/en/"):
        return text.split("/")[3].replace("_", " ")
    return None if CONCEPT_URI.match(text) else text


def kgtk_words(value: str) -> str:
    """The text of a KGTK value, such as 'dog'@en, or of the first in a list of synonyms."""
    first = KGTK_LIST_SEPARATOR.split(value)[0]
    if string := KGTK_STRING.fullmatch(first):
        first = string[1] or string[2] or ""
    return re.sub(r"""\\([|'"\\])""", r"\1", first)


def kgtk_relation(identifier: str) -> str:
    """The name of a relation that a KGTK file took from ConceptNet or ATOMIC."""
    return identifier.removeprefix("/r/").removeprefix("at:")
