"""Telling when two English phrases differ only in their form."""

import re
from collections.abc import Sequence
from functools import cache
from unicodedata import combining, normalize

from nltk.stem import PorterStemmer

from ckbc.kb.triples import Triple

_WORD = re.compile(r"[^\W_]+(?:[.,][^\W_]+)*[+#]*")
_LIST_MARK = re.compile(r"[,;](?!\d)|(?i:\b(?:and|or)\b)")
_ARTICLES = {"a", "an", "the"}
_LIGHT_WORDS = _ARTICLES | {"to", "some", "my", "your", "his", "her", "its", "our", "their"}
_SIGN = re.compile(r"(?<!\w)[-+<>](?= ?\d)|(?<=\w)-(?!\w)|[%$€£°]")
_SPELLING_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\w{3})our", "or"),  # colour
        (r"(?<=\w\w[bt])re(?=s?$|glass)", "er"),  # fibre, centre
        (r"(?<=\w{3}[iy])s(?=e[drs]?s?$|ing$|ation)", "z"),  # synthesiser
        (r"(?<=\w{4})ll(?=ed|ing|er)", "l"),  # traveller
        (r"(?<=\w{4}a)h(?=s?$)", ""),  # savannah
        (r"(?<=\w)[ao]e(?=[^s]\w\w)", "e"),  # anaemia
        (r"(?<=\w{3})ogue(?=s?$)", "og"),  # catalogue
        (r"(?<=ef|ff|ic)ence", "ense"),  # defence
        (r"^grey", "gray"),
        (r"sulph", "sulf"),
        (r"(?<=alumin)ium", "um"),
    )
]
_stem = cache(PorterStemmer().stem)


def folded(triple: Triple) -> Triple:
    """Return the triple without letter case, articles and regular plurals."""
    return Triple(_fold(triple.subject), triple.relation, _fold(triple.object))


def stems(text: str) -> tuple[str, ...]:
    """Return the stems of a text's words, without articles, possessives and "to"."""
    return tuple(map(_stem, _words(text, _LIGHT_WORDS)))


def spelling_key(text: str, inflections: bool = True) -> str:
    """Return a key that only spellings of one phrase share, such as British and American.

    With `inflections`, letter case, articles and regular plurals make no difference either.
    """
    if not inflections and text != text.lower():
        return text  # A name, such as Turkey, is not the common noun.
    plain = "".join(char for char in normalize("NFKD", text) if not combining(char))
    words = _words(plain, set())
    if inflections and words[0] in _ARTICLES and len(words) > 1:
        del words[0]
    for pattern, replacement in _SPELLING_RULES:
        words = [pattern.sub(replacement, word) for word in words]
    signs = "".join(_SIGN.findall(text))
    return signs + "".join(
        f" {word} " if word[0].isdigit() else _singular(word) if inflections else word
        for word in words
    )


def restates(triple: Triple) -> bool:
    """Return whether the object repeats the subject, but for order, endings and small words."""
    return set(stems(triple.object)) == set(stems(triple.subject))


def drop_paraphrases(objects: Sequence[str]) -> list[int]:
    """Return the indices of objects that do not reword, extend, shorten or list an earlier one."""
    said: list[tuple[str, ...]] = []
    places = []
    for place, text in enumerate(objects):
        parts = [stems(part) for part in _LIST_MARK.split(text) if _WORD.search(part)] or [
            stems(text)
        ]
        repeated = len(set(parts)) < len(parts) or any(
            phrase[: len(other)] == other[: len(phrase)] or set(phrase) == set(other)
            for phrase in [*parts, stems(text)]
            for other in said
        )
        if not repeated:
            said += parts
            places.append(place)
    return places or list(range(len(objects)))[:1]


def _fold(text: str) -> str:
    return " ".join(map(_singular, _words(text, _ARTICLES)))


def _singular(word: str) -> str:
    """Return a form that singular and plural share, not always a word: "hors" for horse(s)."""
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    return re.sub(r"(?<=[sxzoh])e$", "", re.sub(r"(?<=\w\w)ie$", "y", word))


def _words(text: str, left_out: set[str]) -> list[str]:
    """Return a text's words without `left_out`, unless it has no others, like the grade "A"."""
    words = _WORD.findall(text.casefold()) or [text]
    return [word for word in words if word not in left_out] or words
