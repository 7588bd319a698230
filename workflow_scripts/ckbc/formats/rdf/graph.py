"""What a file's statements mean: the names of its nodes, and which statements are facts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode

from ckbc.formats.rdf import terms
from ckbc.formats.rdf.languages import choose_language, distance, matches
from ckbc.formats.rdf.syntax import Document, Statement
from ckbc.kb.text import normalise_space

RESTRICTING = {terms.ON_PROPERTY, terms.SOME_VALUES, terms.HAS_VALUE}


class Label(NamedTuple):
    rank: tuple[int, int]
    text: str
    predicate: NamedNode
    tag: str


class Fact(NamedTuple):
    number: int
    subject: Any
    predicate: Any
    object: Any
    names: list[str]
    restriction: int | None
    """The blank node of the OWL restriction that states it, if one does."""


class Graph:
    """A document's names and declarations. They take a pass of their own, as they may come last."""

    def __init__(self, document: Document, language: str) -> None:
        self.document = document
        self.wanted = language.lower().replace("_", "-")
        self.labels: dict[Any, Label] = {}
        self.kinds: dict[Any, list[NamedNode]] = {}
        self.properties: set[Any] = set()
        self.restrictions: dict[Any, dict[NamedNode, Any]] = {}
        self.tags: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self._descriptions: set[int] = set()
        self._schema: set[Any] = set()
        self._shared: dict[Any, Any] = {}
        for statement in document:
            self._note(statement)
        plain_labels = any(not label.tag for label in self.labels.values())
        self.language = choose_language(document.source, self.wanted, self.tags, plain_labels)
        self._homonyms = self._disambiguate()

    def name(self, term: Any, space: str = " ") -> str | None:
        """Return a term's name. Without a label, `space` stands for its IRI's underscores."""
        if label := self.labels.get(term):
            return self._homonyms.get(term, label.text)
        return terms.name_of(term, space)

    def facts(self) -> Iterator[Fact]:
        """Yield the facts, and count the other statements in `left_out`."""
        for statement in self.document:
            number, subject, predicate, object_ = statement
            restriction = None
            if predicate == terms.SUBCLASS_OF and (stated := self.stated_by(object_)):
                restriction, (predicate, object_) = object_, stated
            names: list[Any] = [self.name(subject), self.name(predicate, "_"), self.name(object_)]
            if reason := self._exclusion_reason(subject, predicate, object_, None not in names):
                self.left_out[reason] += 1
            else:
                yield Fact(number, subject, predicate, object_, names, restriction)

    def stated_by(self, node: Any) -> tuple[Any, Any] | None:
        """Return the predicate and object of a restriction that says "some" or "value"."""
        parts = self.restrictions.get(node, {})
        object_ = parts.get(terms.SOME_VALUES, parts.get(terms.HAS_VALUE))
        if object_ is None or terms.ON_PROPERTY not in parts:
            return None
        return parts[terms.ON_PROPERTY], object_

    def _intern(self, value: Any) -> Any:
        """Return the one copy that is kept of a value: the parser makes a new one each time."""
        return self._shared.setdefault(value, value)

    def _note(self, statement: Statement) -> None:
        _, node, predicate, object_ = statement
        intern = self._intern
        self.properties.add(predicate)
        if isinstance(node, int) and predicate in RESTRICTING:
            self.restrictions.setdefault(node, {})[predicate] = object_
            if predicate == terms.ON_PROPERTY:
                self.properties.add(object_)
        if isinstance(object_, Literal):
            if object_.language:
                self.tags[object_.language] += 1
            if predicate in terms.NAMING and (text := normalise_space(object_.value)):
                tag = object_.language or ""
                rank = distance(tag, self.wanted), terms.NAMING[predicate]
                if node not in self.labels or rank < self.labels[node].rank:
                    self.labels[node] = Label(intern(rank), text, intern(predicate), intern(tag))
        elif predicate == terms.TYPE:
            self._note_type(node, object_)

    def _note_type(self, node: Any, kind: Any) -> None:
        if kind == terms.STATEMENT and isinstance(node, int):
            self._descriptions.add(node)
        elif terms.is_kind(kind):
            self.kinds.setdefault(node, []).append(self._intern(kind))
            is_property = kind.value.endswith("Property")
            if is_property:
                self.properties.add(node)
            if kind.value.startswith(terms.OWL) and (
                is_property or kind == terms.ONTOLOGY or isinstance(node, int)
            ):
                self._schema.add(node)

    def _disambiguate(self) -> dict[Any, str]:
        """Return a name such as "crane (N1)" for each node that shares its label with another."""
        groups, uses = defaultdict(list), Counter(label.text for label in self.labels.values())
        for node, label in self.labels.items():
            is_shared = uses[label.text] > 1 and isinstance(node, NamedNode)
            if is_shared and terms.ONTOLOGY not in self.kinds.get(node, ()):
                groups[label.text, node in self.properties].append(node)
        names: dict[Any, str] = {}
        for (text, _), nodes in groups.items():
            if len(nodes) > 1:
                codes = [terms.name_of(node, "_") for node in nodes]
                if len(set(codes)) < len(nodes):
                    codes = [node.value for node in nodes]
                names |= {node: f"{text} ({code})" for node, code in zip(nodes, codes, strict=True)}
        return names

    def _exclusion_reason(self, subject: Any, predicate: Any, object_: Any, named: bool) -> str:
        if predicate in terms.NAMING:
            naming = "rdfs:label" if predicate == terms.LABEL else "skos:prefLabel"
            return f"giving a name ({naming})"
        if (
            subject in self._schema
            or (predicate in (terms.TYPE, terms.SUBCLASS_OF) and terms.is_kind(object_))
            or (terms.is_kind(predicate) and predicate not in terms.OWL_RELATIONS)
        ):
            return "declaring the vocabulary"
        if not named:
            described = subject in self._descriptions
            return "describing a statement" if described else "with a node that has no name"
        tag = object_.language if isinstance(object_, Literal) else None
        return "in another language" if tag and not matches(tag, self.language) else ""
