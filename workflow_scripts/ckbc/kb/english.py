"""Telling when two English phrases differ only in their form."""

import re
from collections.abc import Sequence
from functools import cache

from nltk.stem import PorterStemmer

from ckbc.kb.known_relations import TEMPLATES
from ckbc.kb.spelling import american, singular
from ckbc.kb.text import caseless, composed
from ckbc.kb.triples import Triple

_WORD = re.compile(r"[^\W_]+(?:[.,][^\W_]+)*[+#]*")
_LIST_MARK = re.compile(r"[,;](?!\d)|(?i:\b(?:and|or)\b)")
_ARTICLES = {"a", "an", "the"}
_LIGHT_WORDS = _ARTICLES | {"to", "some", "my", "your", "his", "her", "its", "our", "their"}
_GAP = re.compile(r"\s+|(?<=[^\W\d])[-_](?=\w)|(?<=\d)-(?=[^\W\d])")
_ENDINGS = re.compile(r"(?:ing|ed|[eisy])+$")
_stem = cache(PorterStemmer().stem)


def folded(triple: Triple) -> Triple:
    """Return the triple without letter case, articles and regular plurals."""
    return Triple(_fold(triple.subject), triple.relation, _fold(triple.object))


def stems(text: str) -> tuple[str, ...]:
    """Return the stems of a text's words, without articles, possessives and "to"."""
    return tuple(map(_stem, _words(text, _LIGHT_WORDS)))


def spelling_key(text: str, inflections: bool = True) -> str:
    """Return a key that only spellings of one phrase share, such as British and American.

    With `inflections`, an article, regular plurals and letter case make no difference either,
    except for the case of symbols and abbreviations, such as Co and US.
    """
    if not inflections and text != text.lower():
        return text  # A name, such as Turkey, is not the common noun.
    words = _GAP.split(composed(text).strip().removesuffix("."))
    if inflections and len(words) > 1 and words[0] in (*_ARTICLES, "An", "The"):
        del words[0]
    if len(words) == 1 and len(words[0]) <= 2 and words[0].lower() != "no":
        return words[0]
    keys = (_word_key(word, inflections) for word in words)
    return "".join(f" {key} " if key[:1].isdigit() else key for key in keys)


def restates(triple: Triple) -> bool:
    """Return whether the object repeats the subject, but for order, inflections and small words.

    A name may be its own object, as a country's is its capital's, except under the relations of
    ConceptNet and ATOMIC, which are about common words.
    """
    subject, relation, object_ = triple
    is_name = not any(word.islower() for word in subject.split()[:1] + subject.split()[-1:])
    if is_name and relation not in TEMPLATES and caseless(subject) == caseless(object_):
        return False
    return _uninflected(subject) == _uninflected(object_)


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


def _word_key(word: str, inflections: bool) -> str:
    if len(word) <= 4 and word[1:] != word[1:].lower() and word not in ("YES", "NO", "TRUE"):
        return word
    return american(singular(word.lower()) if inflections else word)


def _uninflected(text: str) -> set[tuple[str, str]]:
    # Stems alone take organism for organ, and cut endings alone take hope for hop.
    return {
        (_stem(word), re.sub(r"(.)\1$", r"\1", _ENDINGS.sub("", word)))
        for word in _words(text, _LIGHT_WORDS)
    }


def _fold(text: str) -> str:
    return " ".join(map(_shared_form, _words(text, _ARTICLES)))


def _shared_form(word: str) -> str:
    """Return a form that singular and plural share, not always a word: "hors" for horse(s)."""
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    return re.sub(r"(?<=[sxzoh])e$", "", re.sub(r"(?<=\w\w)ie$", "y", word))


def _words(text: str, left_out: set[str]) -> list[str]:
    """Return a text's words without `left_out`, unless it has no others, like the grade "A"."""
    words = _WORD.findall(text.casefold()) or [text]
    return [word for word in words if word not in left_out] or words
