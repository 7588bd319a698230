"""Which of a file's languages is read. Tags are in lower case, as the parser gives them."""

from collections.abc import Collection

from ckbc.errors import CkbcError
from ckbc.formats.tables.grid import option


def matches(tag: str, language: str) -> bool:
    """Return whether the two are the same, or one is a variety of the other: `pt-br` of `pt`."""
    return f"{tag}-".startswith(f"{language}-") or f"{language}-".startswith(f"{tag}-")


def distance(tag: str, wanted: str) -> int:
    """Rank a label's tag: the wanted one, a match, another variety, no tag, and any other."""
    tests = (tag == wanted, matches(tag, wanted), matches(tag, _general(wanted)), not tag, True)
    return tests.index(True)


def choose_language(source: str, wanted: str, tags: Collection[str], plain_labels: bool) -> str:
    """Return the wanted language if the file has it, else its only one, or "" for untagged text."""
    for language in (wanted, _general(wanted)):
        if any(matches(tag, language) for tag in tags):
            return language
    languages = sorted(set(map(_general, tags)))
    if len(languages) == 1:
        return languages[0]
    if languages and not plain_labels:
        raise CkbcError(
            f"{source} has no text in {wanted!r}, but in {', '.join(languages[:20])}. "
            f"Choose one, as in {option('language', languages[0])}."
        )
    return ""


def _general(tag: str) -> str:
    return tag.partition("-")[0]
