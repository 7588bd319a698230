"""New statements as lines of a file, with its prefixes, its base and its spelling of languages."""

import re
from functools import cache
from itertools import count
from typing import Any

from pyoxigraph import Literal, NamedNode, RdfFormat

from ckbc.formats.rdf.syntax import NOWHERE, Document
from ckbc.formats.rdf.terms import STRING, TYPE, XSD
from ckbc.formats.tables.values import UnwritableError

LOCAL_NAME = re.compile(r"\w([\w-]|%[0-9A-F]{2})*", re.ASCII)
BARE = {
    f"{XSD}integer": r"[-+]?[0-9]+",
    f"{XSD}decimal": r"[-+]?[0-9]*\.[0-9]+",
    f"{XSD}boolean": "true|false",
}


class Lines:
    def __init__(self, document: Document, text: str) -> None:
        self.document = document
        self.is_turtle = document.syntax == RdfFormat.TURTLE
        used = set(re.findall(r"_:restriction\d+", text))
        names = (f"_:restriction{number}" for number in count(1))
        self.blanks = (name for name in names if name not in used)
        self.spelled = cache(lambda tag: _as_spelled(tag, text))

    def of(self, subject: Any, predicate: Any, object_: Any) -> list[str]:
        """Return a statement's lines. A list has the predicates and objects of a blank node."""
        start = self._term(subject)
        if not isinstance(object_, list):
            return [f"{start} {self._pair(predicate, object_)} ."]
        start += f" {self._term(predicate)}"
        pairs = [self._pair(*pair) for pair in object_]
        if self.is_turtle:
            return [f"{start} [ {' ; '.join(pairs)} ] ."]
        blank = next(self.blanks)
        return [f"{start} {blank} .", *(f"{blank} {pair} ." for pair in pairs)]

    def _pair(self, predicate: Any, object_: Any) -> str:
        verb = "a" if self.is_turtle and predicate == TYPE else self._term(predicate)
        return f"{verb} {self._term(object_)}"

    def _term(self, term: Any) -> str:
        if isinstance(term, NamedNode):
            return self._iri(term.value) if self.is_turtle else str(term)
        if not isinstance(term, Literal):
            raise UnwritableError("about a node without an IRI")
        quoted, bare = str(Literal(term.value)), BARE.get(term.datatype.value)
        if term.language:
            return f"{quoted}@{self.spelled(term.language)}"
        if self.is_turtle and bare and re.fullmatch(bare, term.value):
            return term.value
        return quoted if term.datatype == STRING else f"{quoted}^^{self._term(term.datatype)}"

    def _iri(self, iri: str) -> str:
        for prefix, namespace in sorted(self.document.prefixes.items()):
            if iri.startswith(namespace) and LOCAL_NAME.fullmatch(iri, len(namespace)):
                return f"{prefix}:{iri.removeprefix(namespace)}"
        base = self.document.base
        rest = iri.removeprefix(base)
        is_path = base.endswith("/") and re.fullmatch(r"(?!/)[^:]*", rest)
        if rest != iri and (is_path or rest.startswith("#")):
            return f"<{rest}>"
        if iri.startswith(NOWHERE):
            raise UnwritableError("with a relative IRI that needs a @base")
        return f"<{iri}>"


def _as_spelled(tag: str, text: str) -> str:
    found = re.search(rf"""["']@({tag})(?![\w-])""", text, re.IGNORECASE)
    return found[1] if found else tag
