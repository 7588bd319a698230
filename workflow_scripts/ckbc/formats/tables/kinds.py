"""Tell a wide sheet's column by its heading and cells: its kind, separator and marks for gaps."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

from ckbc.formats.tables.cells import QUOTED
from ckbc.formats.tables.splitter import COMMA, ENCLOSED, Splitter
from ckbc.kb.columns import MISSING_MARKS, Column, ColumnKind
from ckbc.kb.wording import words_of

MINUS_ONE = frozenset({"-1", "-1.0"})
LINK = re.compile(r"(?i)(https?://|ftp://|www\.)\S+|[\w./-]+\.(jpe?g|png|gif|svg|pdf)")
AMOUNT = re.compile(r"[-+\N{MINUS SIGN}]?[$€£]?\.?\d[\d.,' ]*([eE][-+]?\d+)? ?[%$€£]?")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./](\d\d){1,2})([ T]\d\d?:\d\d.*)?")
_YES_OR_NO = re.compile(r"(?i)yes|no|true|false|y|n")
_TICK = re.compile("[xX✓✔☑✅]")
# As in HER, RC-4411, EX:1 and 007.
_CODE = re.compile(r"[A-Z]{2,3}|[A-Z]+[-_]?\d[A-Z\d.-]*|[A-Za-z]+:\d+|0\d+")
_SHORT_CODE = re.compile(r"\.?[A-Za-z]{1,3}")
_SENTENCE = re.compile(r"(?s)(?!.*[.!?][;\n])[^a-z\"]\S*(\s+\S+){4,}[.!?]")
_LONG_PHRASE = re.compile(r"(?=.*[^\W\d]{3})\S+(\s+\S+){6,}")
_WHOLE = re.compile(r"[0-9]{1,15}")
_CHECKING = {"checked", "updated", "modified", "reviewed", "verified", "accessed", "retrieved"}
_KIND_OF_LAST_WORD: dict[str, ColumnKind] = {
    **dict.fromkeys(["url", "uri", "link", "website", "homepage"], "link"),
    **dict.fromkeys(["code", "id", "identifier", "isbn", "sku", "hex"], "code"),
    **dict.fromkeys(["description", "definition", "summary", "abstract", "address"], "text"),
}
_MANY_VALUES = 20
_MOST_EXAMINED = 1000
_RECURRING = 5


def find_column(heading: str, texts: Sequence[str], missing: Collection[str] | None) -> Column:
    """Describe a column. `missing` has the user's marks for a gap, in place of the usual ones."""
    marks = MISSING_MARKS if missing is None else frozenset({"?", *missing})
    cells = values_in(texts, marks)
    kind = kind_of(heading, cells)
    if missing is None:
        are_codes = kind == "code" or all(map(_CODE.fullmatch, cells))
        if are_codes and any(re.fullmatch("[A-Z]{2}", cell) for cell in cells):
            marks -= {"NA"}
        if kind == "number" and any(cell[0] in "-\N{MINUS SIGN}" for cell in cells):
            marks -= MINUS_ONE
    return Column(kind, "" if kind == "text" else _separator(cells, kind), marks)


def values_in(texts: Iterable[str], marks: frozenset[str] = MISSING_MARKS) -> list[str]:
    """Return the cells that are neither empty nor a mark."""
    is_mark = Splitter(missing=marks).is_mark
    return [text for text in texts if text and not is_mark(text)]


def kind_of(heading: str, cells: Sequence[str]) -> ColumnKind:
    """Return the kind that a column's values show, or else the one that its heading names."""
    words = words_of(re.sub(r"(?<=\w)[.-](?=\w)", " ", heading)) or [""]
    distinct = list(islice(dict.fromkeys(cells), _MOST_EXAMINED))
    values = list(chain.from_iterable(map(Splitter().items, distinct)))

    def mostly(pattern: re.Pattern[str], texts: Sequence[str] = values, share: float = 0.8) -> bool:
        return bool(texts) and sum(bool(pattern.fullmatch(t)) for t in texts) >= share * len(texts)

    if mostly(LINK):
        return "link"
    if mostly(_TICK, share=1):
        return "tick"
    if mostly(_YES_OR_NO, cells, 0.75):
        return "yes/no"
    if _CHECKING.intersection(words) and "by" not in words and (mostly(_DATE) or not values):
        return "date of checking"
    if words[-1] in _KIND_OF_LAST_WORD:
        return _KIND_OF_LAST_WORD[words[-1]]
    if mostly(_SHORT_CODE) and len(cells) >= _RECURRING * len(distinct):
        return "words"  # A category with short names, such as the continents' AF, AS and EU.
    if mostly(_CODE) or (len(values) >= _MANY_VALUES and mostly(_SHORT_CODE)):
        return "code"
    if mostly(_DATE):
        return "date"
    if mostly(AMOUNT):
        return "code" if _are_numeric_codes(cells) else "number"
    if mostly(_SENTENCE, distinct, 0.5):
        return "text"
    is_long = mostly(_LONG_PHRASE, distinct, 0.5) and len(values) == len(distinct)
    return "text" if is_long and _separator(distinct, "words") is None else "words"


def _are_numeric_codes(cells: Sequence[str]) -> bool:
    """Return whether whole numbers never repeat though many are neighbours, as no measure does.

    Those that fill most of their range count something, as ranks and years do.
    """
    if not all(map(_WHOLE.fullmatch, cells)) or len(numbers := set(map(int, cells))) < len(cells):
        return False
    neighbours = sum(number + 1 in numbers for number in numbers)
    return neighbours >= _MANY_VALUES and max(numbers) - min(numbers) > 2 * len(numbers)


def _separator(cells: Sequence[str], kind: ColumnKind) -> str | None:
    bare = ENCLOSED.sub("_", QUOTED.sub("_", "\0".join(cells)))
    if ";" in bare or "\n" in bare:
        return None
    if "|" in bare:
        return "|"
    return COMMA if "," in bare and kind != "date" and _has_comma_lists(cells) else None


def _has_comma_lists(cells: Sequence[str]) -> bool:
    """Return whether commas separate objects, and are no part of one such as "Paris, France"."""
    split = list(map(Splitter(COMMA).items, cells))
    lists = [items for items in split if len(items) > 1]
    if not lists:
        return False
    # A list's later items also come first or stand alone. A name's later parts never do.
    first = {item for items in split for item in items[:1]}
    if 2 * sum(not first.isdisjoint(items[1:]) for items in lists) >= len(lists):
        return True
    if all(item.islower() and len(item.split()) <= 2 for items in lists for item in items):
        return True
    short = sum(all(len(item.split()) <= 5 for item in items) for items in lists)
    like_names = len(set(map(len, lists))) == 1 and all(items[-1][0].isupper() for items in lists)
    return 4 * len(lists) >= len(cells) and short >= 0.8 * len(lists) and not like_names
