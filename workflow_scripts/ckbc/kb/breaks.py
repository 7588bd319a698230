"""Breaks: the marks at which an object ends, in a text of several sentences."""

import re
from collections.abc import Sequence

from ckbc.kb.splits import without_closing_stops
from ckbc.kb.triples import Triple

MARKS = ",.;!?\n"
# A comma between digits and a full stop inside a word are no break: 5,280 and u.f.o. So such a
# mark at the end of a text is undecided until something follows it.
_BREAK = re.compile(r"(?<!\d),|,(?=\D)|(?<![^\W_])\.|\.(?=[\W_])|[;!?\n]")


def first_break(text: str) -> int | None:
    found = _BREAK.search(text)
    return found.start() if found else None


def unbroken(triples: Sequence[Triple]) -> list[Triple]:
    """Return the triples without a break inside. The others would teach one in mid-sentence."""
    return [
        triple
        for triple in without_closing_stops(triples)
        if first_break(f"{triple.subject} {triple.object} ") is None
    ]
