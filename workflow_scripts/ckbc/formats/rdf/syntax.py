"""Parsing RDF. None of the syntaxes that are read can refer to another document."""

import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from pyoxigraph import BlankNode, RdfFormat, parse

from ckbc.errors import CkbcError

NOWHERE = "file://no-base/"
NO_BASE = f"{NOWHERE}_/_/_/_/"
"""Stands in for a base that a file does not give. Its depth keeps `<../a>` apart from `<a>`."""
MAX_DEPTH = 1000

COMMENT = r"#[^\r\n]*"
TEXT = "|".join(
    [
        *(rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q * 2}))*+(?:{q * 3})?" for q in "\"'"),
        *(rf"{q}(?:[^{q}\\\r\n]++|\\.)*+{q}" for q in "\"'"),
    ]
)
IRI = r"<[^<>\s]*+>"
BRACKET = r"<<|>>|[\[\](){}]"
DEPTH_CHANGE = dict.fromkeys(["<<", *"[({"], 1) | dict.fromkeys([">>", *"])}"], -1)
BRACKETS = re.compile(rf"({BRACKET})|{IRI}|{TEXT}|{COMMENT}|\\.")


class Statement(NamedTuple):
    """A statement, numbered from 1. Blank nodes are numbers: the parser names them at random."""

    number: int
    subject: Any
    predicate: Any
    object: Any


class Document:
    """A file's statements, which are parsed anew on each pass to save memory."""

    def __init__(self, source: str, text: IO[str], suffix: str) -> None:
        _check_depth(source, text)
        self.source = source
        self.text = text
        self.syntax = RdfFormat.from_extension(suffix[1:].lower())
        self.base = NO_BASE
        self.prefixes: dict[str, str] = {}
        """Like `base`, as they are at the file's end. They are known after one pass."""

    def __iter__(self) -> Iterator[Statement]:
        blanks: dict[BlankNode, int] = {}

        def numbered(term: Any) -> Any:
            return blanks.setdefault(term, len(blanks)) if isinstance(term, BlankNode) else term

        self.text.seek(0)
        parser = parse(self.text, self.syntax, base_iri=NO_BASE)
        try:
            for at, quad in enumerate(parser, 1):
                yield Statement(at, numbered(quad.subject), quad.predicate, numbered(quad.object))
        except SyntaxError as error:
            raise CkbcError(
                f"{self.source} is not valid RDF. {error.msg}. Correct it there."
            ) from None
        self.base, self.prefixes = parser.base_iri or NO_BASE, parser.prefixes


def _check_depth(source: str, text: IO[str]) -> None:
    """Refuse deep nesting before the parser meets it, since it would overflow the stack."""
    depth, open_quotes = 0, ""
    text.seek(0)
    while lines := text.readlines(2**20):
        block, open_quotes = open_quotes + "".join(lines), ""
        for token in BRACKETS.finditer(block):
            if token[1]:
                depth += DEPTH_CHANGE[token[1]]
                if depth > MAX_DEPTH:
                    raise CkbcError(
                        f"{source} is nested more than {MAX_DEPTH:,} deep, the limit. "
                        "Give the inner nodes names, and state them apart."
                    )
            elif token[0].endswith("\n"):  # A long string goes on in the next block.
                open_quotes = token[0][:3]
