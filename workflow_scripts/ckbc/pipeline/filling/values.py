"""A relation's values: which answers are possible, and when two are the same."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Literal

from ckbc.kb.columns import ColumnKind
from ckbc.kb.english import spelling_key
from ckbc.kb.text import Spellings, caseless, normalise_space

ValueKind = ColumnKind | Literal["names"]
NO_OBJECT = ""
"""The value of a cell that is known to be empty."""
_NO_ANSWER = re.compile(
    r"(?i)n/?a|none|null|nan|nil|nothing|nobody|no one|unknown|unspecified|undefined|tbd"
    r"|not (applicable|available|known|specified|stated)|[-?.\s]*"
)
_YES_OR_NO = {"yes": "yes", "y": "yes", "true": "yes", "no": "no", "n": "no", "false": "no"}


def number_in(text: str) -> float | None:
    """Return the number that a text is, with any commas between its thousands."""
    plain = re.sub(r",(?=\d{3}(\D|$))", "", text).replace("\N{MINUS SIGN}", "-")
    with suppress(ValueError):
        return float(plain) if re.search(r"\d", plain) else None
    return None


@lru_cache(maxsize=200_000)
def value_key(text: str, kind: ValueKind) -> str:
    """Return a key that the ways to write one value share."""
    if kind == "number" and (number := number_in(text)) is not None:
        return repr(number)
    if kind == "yes/no":
        return _YES_OR_NO.get(caseless(text), caseless(text))
    if kind == "names" and len(text) > 3:  # Williams is no plural of William.
        return re.sub(r"^the |[ _-]|\.$", "", caseless(text))
    return text and (spelling_key(text) or text)


class Values:
    """The values in some known cells, each as most of them write it."""

    def __init__(self, cells: Mapping[str, Sequence[str]], kind: ValueKind) -> None:
        self.kind = kind
        written = Counter(text for objects in cells.values() for text in objects)
        commonest_first = (text for text, _ in written.most_common())
        self._spellings = Spellings(commonest_first, lambda text: value_key(text, kind))
        self._is_lower = len(written) >= 20 and all(text == text.lower() for text in written)
        self.cells = {
            subject: list(dict.fromkeys(map(self.spelled, objects))) or [NO_OBJECT]
            for subject, objects in cells.items()
        }
        self.counts = Counter(value for values in self.cells.values() for value in values)
        self.word_for_none = "n/a" if self._spellings.of("none") else "none"
        self._shapes = set(map(_shape, written)) if kind in ("number", "date") else set()

    def spelled(self, text: str) -> str:
        """Return a text as the cells write it, or else as it is, in their letter case."""
        text = text.lower() if self._is_lower else text
        return next(iter(self._spellings.of(text)), text)

    def read(self, answer: str) -> str | None:
        """Return the value that a model's answer means, or None if it is not of this kind."""
        answer = normalise_space(answer)
        if not self._spellings.of(answer):
            # A closing stop goes, unless it belongs to the word, as in "U.S."
            answer = re.sub(r"(?<!\.\w)[.,]+$", "", answer)
        if self._spellings.of(answer):
            return self.spelled(answer)
        if _NO_ANSWER.fullmatch(answer):
            return NO_OBJECT
        if not answer.isprintable() or "\ufffd" in answer:
            return None
        if self.kind == "yes/no":
            return answer if caseless(answer) in _YES_OR_NO else None
        return self.spelled(answer) if not self._shapes or _shape(answer) in self._shapes else None


def are_names(texts: Iterable[str]) -> bool:
    """Return whether texts look like proper names or numbers, and not like everyday words.

    "Polar bear" only starts with a capital, so texts of several words decide where there are any.
    """
    # ATOMIC's events are everyday ones, about a PersonX.
    words = [re.sub(r"\bPerson[XYZ]", "one", text).split() for text in texts if text]
    if 2 * sum(text[0][0].islower() for text in words) > len(words):
        return False
    later = [any(not word[0].islower() for word in text[1:]) for text in words if len(text) > 1]
    return len(later) < 3 or 5 * sum(later) >= len(later)


def _shape(text: str) -> str:
    return re.sub(r"[\d.,]+", "0", text)
