"""Splitting a wide sheet's cell into its objects and marks, and joining objects into a cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ckbc.formats.tables.cells import QUOTED, in_quotes
from ckbc.kb.columns import MISSING_MARKS
from ckbc.kb.text import normalise_space

NOT_APPLICABLE_MARKS = {"-", "\N{EN DASH}", "\N{EM DASH}", "n/a"}
DEFAULT_JOINER = "; "
COMMA = ", "
"""As a separator, any comma but one between digits, as in 1,200."""
# Nothing separates inside brackets, or inside an entity such as &amp;.
ENCLOSED = re.compile(
    r"\((?:[^()]|\([^()]*+\))*+\)|\[[^\[\]]*+\]|&(?:amp|lt|gt|quot|apos|nbsp|#\d+);"
)
_PATTERNS = {None: r"[;\n]", "": "(?!)", COMMA: r"(?:(?<!\d),|,(?!\d))"}
_OTHER_SEPARATORS = {None: [_PATTERNS[COMMA], r"\|"], "|": [";"], COMMA: [";", r"\|"]}


@dataclass(frozen=True)
class Splitter:
    """Splits a cell into objects and joins them. Quotes enclose an object that could be misread."""

    separator: str | None = None
    """With None, semicolons and line breaks separate. With "", nothing does."""
    missing: frozenset[str] = MISSING_MARKS

    def items(self, text: str) -> list[str]:
        """Split a cell into its objects and marks, as they are written."""
        return [item.strip() for item in _item(self.separator).findall(text) if item.strip()]

    def is_mark(self, item: str) -> bool:
        """Return whether an item stands for no object: it is unknown, or does not apply."""
        return item in self.missing or item.casefold() in NOT_APPLICABLE_MARKS

    def object_of(self, item: str) -> str:
        """Return an item's object without its quotes, or "" if the item is a mark."""
        if QUOTED.fullmatch(item):
            return normalise_space(item[1:-1].replace('""', '"'))
        return "" if self.is_mark(item) else normalise_space(item)

    def objects(self, text: str) -> list[str]:
        """Return the objects in a cell."""
        return list(filter(None, map(self.object_of, self.items(text))))

    def join(self, objects: Sequence[str], joiner: str) -> str:
        return joiner.join(map(self.written, objects))

    def written(self, text: str) -> str:
        """Return an object as a cell holds it: in quotes if it could be misread."""
        if self.separator == "":
            return in_quotes(text) if QUOTED.fullmatch(text) or self.is_mark(text) else text
        # An open bracket could swallow the next object.
        risks = [_between(self.separator), r"[(\[]"]
        # These could be taken for the column's separator.
        risks += _OTHER_SEPARATORS.get(self.separator, [])
        is_risky = text.startswith('"') or re.search("|".join(risks), ENCLOSED.sub("_", text))
        return in_quotes(text) if is_risky or self.is_mark(text) else text

    def joiners(self, text: str) -> list[str]:
        """Return the separators in a cell, with the spaces around them."""
        return re.findall(rf" *{_between(self.separator)} *", ENCLOSED.sub("_", text))


def _between(separator: str | None) -> str:
    return _PATTERNS.get(separator) or re.escape(separator or "")


@cache
def _item(separator: str | None) -> re.Pattern[str]:
    plain = rf"(?:{ENCLOSED.pattern}|.)*?"
    return re.compile(rf"(?s)( *{QUOTED.pattern} *?|{plain})(?:{_between(separator)}|\Z)")
