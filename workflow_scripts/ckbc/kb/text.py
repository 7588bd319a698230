"""When two texts count as the same, in any language. `english` has the rules for word forms.

Each key ignores more than the one before: `composed`, `caseless`, `name_key`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any


def normalise_space(text: str) -> str:
    """Trim white space, and make each run of it one space."""
    return " ".join(text.split())


def strip_closing_stops(text: str) -> str:
    """Remove the full stops that close a text, and the spaces among them."""
    return text.rstrip(". ")


def composed(text: str) -> str:
    """Join each accent to its letter, since files store them both ways."""
    return unicodedata.normalize("NFC", text)


def caseless(text: str) -> str:
    """Return the text composed, and without differences of letter case and white space."""
    return composed(normalise_space(text).casefold())


def name_key(name: Any) -> str:
    """Return a column's or relation's name caseless, and without spaces, "_", "-" and "#"."""
    return re.sub(r"[ _#-]", "", caseless(name)) if isinstance(name, str) else ""


class Spellings:
    """The known ways to write some texts, grouped by a key such as `caseless`."""

    def __init__(self, known: Iterable[str], key: Callable[[str], str] = caseless) -> None:
        """Group the texts, of which an earlier one is preferred to a later."""
        self._key, self._groups = key, dict[str, list[str]]()
        for text in dict.fromkeys(known):
            self._groups.setdefault(key(text), []).append(text)

    def of(self, text: str) -> list[str]:
        """Return the known spellings of a text, the preferred one first."""
        return self._groups.get(self._key(text), [])

    def containing(self, text: str) -> list[str]:
        """Return the known spellings that have the text as a part."""
        part = self._key(text)
        return [known for key, group in self._groups.items() if part in key for known in group]

    def adopt(self, text: str) -> str:
        """Return the text as it is known. One that is not becomes known as it is written."""
        group = self._groups.setdefault(self._key(text), [text])
        return text if text in group else group[0]


def words_of_text(text: str) -> list[str]:
    """Return a text's words, without letter case."""
    return re.findall(r"[^\W_]+", caseless(text))
