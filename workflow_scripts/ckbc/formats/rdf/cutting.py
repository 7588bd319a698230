"""Take statements out of Turtle or N-Triples, and leave the comments and all else as it is."""

import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO

from pyoxigraph import NamedNode, RdfFormat, parse

from ckbc.formats.rdf.syntax import BRACKET, COMMENT, DEPTH_CHANGE, IRI, NO_BASE, TEXT

WORD = r"""(?:\\.|[^ \t\r\n<>"'#\[\](){},;.\\]|(?<=[\w:.-])\.++(?=[\w:%\\-])|\.(?=\d))+"""
TOKEN = re.compile(rf"({COMMENT})|{BRACKET}|{IRI}|{TEXT}|{WORD}|[,;.]")
DIRECTIVES = {"@prefix": 3, "@base": 2, "@version": 2, "prefix": 2, "base": 1, "version": 1}
"""How many tokens follow each."""
MARK = NamedNode("urn:ckbc:end-of-object")
SPACES = re.compile(r"[ \t]*")
LINE_END = re.compile(r"\r\n|\r|\n|\Z")

Token = re.Match[str]
Term = list[Token]
Splice = tuple[int, int, str]


@dataclass
class Place:
    """Where an object is written. Those in one list share their subject and predicate."""

    subject: Term
    predicate: Term
    object: Term = field(default_factory=list)
    ending: Term = field(default_factory=list)


def first_statements(text: str) -> Sequence[int]:
    """Return the number of each outermost object's first statement, and then one past the last.

    The parser tells: a mark is put after each object, as one more object.
    """
    ends = (place.object[-1].end() for places in _sentences(text) for place in places)
    marked = BytesIO()
    marked.writelines(map(str.encode, _spliced(text, ((end, end, f", {MARK} ") for end in ends))))
    marked.seek(0)
    firsts, following = array("q", [1]), 1
    for quad in parse(marked, RdfFormat.TURTLE, base_iri=NO_BASE):
        if quad.object == MARK:
            firsts.append(following)
        else:
            following += 1
    return firsts


def without_objects(text: str, gone: Collection[int]) -> str:
    """Return the text without some outermost objects, which are counted from 0."""
    splices: list[Splice] = []
    count = 0
    for places in _sentences(text):
        kept = [place for at, place in enumerate(places, count) if at not in gone]
        count += len(places)
        if len(kept) < len(places):
            splices += _keeping(places, kept)
    return "".join(_spliced(text, _with_their_space(text, sorted(splices))))


def _terms(text: str) -> Iterator[Term]:
    """Yield each outermost token alone, and all those in a pair of brackets together."""
    term, depth = [], 0
    for token in TOKEN.finditer(text):
        if not token[1]:
            term.append(token)
            depth += DEPTH_CHANGE.get(token[0], 0)
            if not depth:
                yield term
                term = []


def _sentences(text: str) -> Iterator[list[Place]]:
    terms = _terms(text)
    for subject in terms:
        if following := DIRECTIVES.get(subject[0][0].lower()):
            for _ in range(following):
                next(terms)
            continue
        places: list[Place] = []
        last_sign = ";"
        for term in terms:
            sign = term[0][0]
            if sign in (",", ";", "."):
                if places:
                    places[-1].ending += term
                if sign == ".":
                    break
                last_sign = sign
            elif last_sign == ";":
                places.append(Place(subject, term))
                last_sign = ""
            elif last_sign == ",":
                places.append(Place(subject, places[-1].predicate, term))
                last_sign = ""
            else:
                places[-1].object += term
        yield places


def _keeping(places: list[Place], kept: list[Place]) -> Iterator[Splice]:
    """Yield the splices that leave only some objects of a sentence, rightly punctuated."""
    dropped = _tokens(places) - _tokens(kept)
    for place, following in zip(kept, [*kept[1:], None], strict=False):
        sign = "." if not following else "," if following.predicate is place.predicate else ";"
        if place.ending[-1][0] != sign:
            first, *others = place.ending
            space = " " if first.start() == place.object[-1].end() else ""
            yield *first.span(), space + sign
            dropped.update(token.span() for token in others)
    yield from ((start, end, "") for start, end in dropped)


def _tokens(places: list[Place]) -> set[tuple[int, int]]:
    terms = (term for place in places for term in vars(place).values())
    return {token.span() for term in terms for token in term}


def _with_their_space(text: str, splices: list[Splice]) -> list[Splice]:
    """Widen each cut over the spaces that it would leave, and over a line that it empties."""
    joined: list[Splice] = []
    for start, end, new in splices:
        if not new:
            end = next(SPACES.finditer(text, end)).end()
            if joined and joined[-1][1:] == (start, ""):
                start = joined.pop()[0]
            if line_end := LINE_END.match(text, end):
                while start and text[start - 1] in " \t":
                    start -= 1
                if not start or text[start - 1] in "\r\n":
                    end = line_end.end()
        joined.append((start, end, new))
    return joined


def _spliced(text: str, splices: Iterable[Splice]) -> Iterator[str]:
    done = 0
    for start, end, new in splices:
        yield text[done:start] + new
        done = end
    yield text[done:]
