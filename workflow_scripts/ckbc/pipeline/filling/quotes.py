"""From a model's guesses about some passages to the answers that stand in them, with features."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ckbc.kb.english import stems
from ckbc.kb.text import words_of_text
from ckbc.models.interface import Guesses
from ckbc.pipeline.filling.passages import Passage, position_in, sentences_of
from ckbc.pipeline.filling.solver import Solver
from ckbc.pipeline.filling.values import Values
from ckbc.pipeline.filling.weights import READING_FEATURES

_WORTH_CHECKING, _LEAST_SHARE_OF_A_SHORTER = 0.1, 1 / 8
_ARTICLE = re.compile("^(?:the|an?) ")  # With a capital, it may belong to a name.
_AN_ASIDE = re.compile(r"\s*[,(]|\s(?:at|by|from|in|near|on)\s")


class Quote(NamedTuple):
    """The sentence that an answer is from."""

    evidence: str
    source: str


@dataclass
class Reading:
    """The answers that a cell's passages give."""

    quotes: dict[str, Quote]
    features: np.ndarray
    """(quotes, features)"""


def reading_of(
    guesses: Guesses, subject: str, passages: Sequence[Passage], solver: Solver
) -> Reading:
    """Keep the likely guesses that are in the passages. Their feature `checked` is still 0."""
    values, written = solver.fold_of(subject).values, dict[str, str]()
    first, listed = defaultdict[str, float](float), defaultdict[str, float](float)
    quotes = dict[str, Quote]()
    for found, chances in ((first, guesses.first), (listed, guesses.listed)):
        for answer, chance in chances.items():
            if (value := value_in(answer, values)) and (
                quote := quote_of(answer, passages, solver)
            ):
                value = written.setdefault(solver.key(value), value)
                found[value] += chance
                quotes.setdefault(value, quote)
    if solver.column.kind == "words":
        _join_nested(quotes, first, listed, values)
    quotes = {
        text: quote
        for text, quote in quotes.items()
        if first[text] >= _WORTH_CHECKING or text in listed
    }
    forms = [_form(value) for value in values.counts if value]
    rows = [
        {
            "constant": 1,
            "model": logit(np.clip(first[text], 0.02, 0.995)),
            "checked": 0,
            "in_list_by": listed.get(text, 0),
            "usual_form": math.log((forms.count(_form(text)) + 1) / (len(forms) + 1)),
            "is_subject": set(words_of_text(text)) == set(words_of_text(subject)),
        }
        for text in quotes
    ]
    features = np.array([[row[name] for name in READING_FEATURES] for row in rows], float)
    return Reading(quotes, features.reshape(len(rows), len(READING_FEATURES)))


def value_in(answer: str, values: Values) -> str | None:
    """Return the value that an answer means, with its article only if the column's have one."""
    value = values.read(answer)
    if not value or value in values.counts or not _ARTICLE.match(value):
        return value
    with_article = sum(bool(_ARTICLE.match(known.lower())) for known in values.counts)
    return value if 2 * with_article > len(values.counts) else values.read(_ARTICLE.sub("", value))


def quote_of(answer: str, passages: Collection[Passage], solver: Solver) -> Quote | None:
    """Return the sentence that has the answer. A date or number may be written in another way."""
    words, asked = words_of_text(answer), set(stems(solver.relation)) - {"is", "has", "of", "in"}
    quotes = [Quote(text, one.source) for one in passages for text in sentences_of(one.text)]

    def shared_words(quote: Quote) -> int:
        return len(asked.intersection(stems(quote.evidence)))

    found = [one for one in quotes if position_in(one.evidence, words) >= 0]
    if not found and words and solver.column.kind in ("number", "date"):
        digits = max(words, key=len)
        found = [one for one in quotes if digits in words_of_text(one.evidence.replace(",", ""))]
    if not found and solver.column.kind == "yes/no":
        found = list(filter(shared_words, quotes))
    return max(found, key=shared_words, default=None)


def _join_nested(
    quotes: dict[str, Quote], first: dict[str, float], listed: dict[str, float], values: Values
) -> None:
    """Make one answer of "Valencia" and "Valencia, Spain", which would split their chance."""
    for longer in sorted(quotes, key=len, reverse=True):
        within = [
            text
            for text in quotes
            if len(text) < len(longer) and position_in(longer, words_of_text(text)) >= 0
        ]
        if longer not in quotes or not within:
            continue
        shorter = max(within, key=first.__getitem__)
        # Two values that the knowledge base uses are two things to its owner.
        if longer in values.counts and shorter in values.counts:
            continue
        has_aside = longer not in values.counts and _AN_ASIDE.match(longer.partition(shorter)[2])
        enough = first[longer] * (_LEAST_SHARE_OF_A_SHORTER if has_aside else 1)
        kept, dropped = (shorter, longer) if first[shorter] >= enough else (longer, shorter)
        first[kept] += first.pop(dropped)
        if dropped in listed:
            listed[kept] = max(listed[kept], listed.pop(dropped))
        del quotes[dropped]


def _form(text: str) -> tuple[bool, bool]:
    """Return whether a text has a digit, and whether it starts in lower case, article aside."""
    return bool(re.search(r"\d", text)), re.sub(r"(?i)^(the|an?) ", "", text)[:1].islower()
