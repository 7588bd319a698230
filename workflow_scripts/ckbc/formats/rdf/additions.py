"""The statements for a new triple, in the way in which the file states its like."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode

from ckbc.formats.rdf import terms
from ckbc.formats.rdf.graph import Fact, Label
from ckbc.formats.rdf.languages import matches
from ckbc.formats.rdf.literals import is_known, is_value, shape
from ckbc.formats.rdf.nodes import SKOS_LINKS, SKOS_TEXTS, Nodes
from ckbc.formats.tables.values import UnwritableError
from ckbc.formats.tables.vocabulary import label_of
from ckbc.kb.triples import Triple

TAGGED = NamedNode(f"{terms.RDF}langString")
BOOLEAN, INTEGER, DECIMAL = terms.terms(terms.XSD, "boolean integer decimal")
ANY_LITERAL = NamedNode(f"{terms.RDFS}Literal")
LINKS = (terms.TYPE, terms.SUBCLASS_OF, *SKOS_LINKS)
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
SPACES = (" ", "_", " ")
"""What an underscore stands for in the IRI of a subject, a predicate and an object."""
Stated = tuple[Any, Any, Any]
"""A statement. A list as its object has the predicates and objects of a blank node."""


class NewTerm(NamedTuple):
    name: str
    kinds: Sequence[NamedNode]
    is_predicate: bool


class Addition(NamedTuple):
    triple: Triple
    """In the file's own names."""
    statements: list[Stated]
    new_terms: dict[NamedNode, NewTerm]


class Additions:
    def __init__(self, nodes: Nodes) -> None:
        self.graph = graph = nodes.graph
        self.nodes = nodes
        self.models: dict[Any, dict[bool, Fact]] = defaultdict(dict)
        """For each predicate, its first fact about a class and its first about anything else."""
        self.datatypes: dict[Any, Counter[NamedNode | None]] = defaultdict(Counter)
        """Those of each predicate's objects. That of a node is None."""
        self.shapes: dict[tuple[Any, NamedNode | None], set[str]] = defaultdict(set)
        """By predicate and datatype, what the literals look like."""
        self.ranges: dict[Any, Any] = {}
        self.has_links, kinds = False, Counter[tuple[NamedNode, ...]]()
        for fact in graph.facts():
            self.models[fact.predicate].setdefault(self._is_class(fact.subject), fact)
            self.has_links |= not _datatype(fact.object)
            kinds[tuple(graph.kinds.get(fact.subject, ()))] += 1
        for _, subject, predicate, object_ in graph.document:
            if predicate == terms.SUBCLASS_OF:
                predicate, object_ = graph.stated_by(object_) or (predicate, object_)
            elif predicate == terms.RANGE:
                self.ranges[subject] = object_
            self._note_value(predicate, object_)
        self.usual_kinds = max(kinds, key=kinds.__getitem__)
        tags = [tag for tag, _ in graph.tags.most_common() if matches(tag, graph.language)]
        self.tag = graph.wanted if "-" in graph.wanted and graph.wanted in tags else _first(tags)
        labels = graph.labels.values()
        self.labels_nodes = 2 * len(labels) > len(self.nodes.subjects)
        ways = Counter((label.predicate, bool(label.tag)) for label in labels)
        self.naming, tagged = max(ways, key=ways.__getitem__, default=(terms.LABEL, False))
        self.label_tag = self.tag if tagged else None

    def plan(self, triple: Triple, old: Fact | None) -> Addition:
        """Return what would state a triple. An edit keeps the terms of `old` that it leaves."""
        new: dict[NamedNode, NewTerm] = {}
        kept = self._kept(triple, old) if old else [None] * 3
        subject = kept[0] if kept[0] is not None else self.nodes.find(triple.subject)
        predicate = kept[1] or self.nodes.find_predicate(triple.relation)
        old = old if kept[1] else None
        model = old or self._model(predicate, subject)
        object_ = kept[2] if old and kept[2] is not None else self._object(triple, predicate, old)
        if subject is None:
            subject = self._mint(triple.subject, model.subject if model else object_, new)
        if object_ is None:
            object_ = self._mint(triple.object, model.object if model else subject, new)
        if predicate is None:
            kind = terms.DATATYPE_PROPERTY if _datatype(object_) else terms.OBJECT_PROPERTY
            predicate = self.nodes.mint(triple.relation, True, new)
            kinds = [kind] if self.nodes.taken & {terms.CLASS, terms.OBJECT_PROPERTY} else []
            new[predicate] = NewTerm(triple.relation, kinds, True)
        parts = (subject, predicate, object_)
        names = (
            new[term].name if term in new else self.nodes.name(term, space)
            for term, space in zip(parts, SPACES, strict=True)
        )
        statements = [one for node in new for one in self._introduction(node, new[node])]
        return Addition(Triple(*names), [*statements, self._statement(parts, model, new)], new)

    def adopt(self, addition: Addition) -> None:
        """Make an addition's new terms known to the additions after it."""
        for node, (name, kinds, is_predicate) in addition.new_terms.items():
            self.graph.labels[node] = Label((0, 0), name, self.naming, "")
            self.graph.kinds[node] = list(kinds)
            self.nodes.taken.add(node)
            (self.nodes.learn_predicate if is_predicate else self.nodes.learn)(node)
        _, predicate, object_ = addition.statements[-1]
        if isinstance(object_, list):
            predicate, object_ = object_[1][1], object_[2][1]
        if not self.datatypes[predicate]:
            self._note_value(predicate, object_)

    def _note_value(self, predicate: Any, object_: Any) -> None:
        self.datatypes[predicate][datatype := _datatype(object_)] += 1
        if datatype and not is_known(datatype):
            self.shapes[predicate, datatype].add(shape(object_.value))

    def _kept(self, triple: Triple, old: Fact) -> list[Any]:
        """Return the old fact's three terms, with None for each that the triple changes."""
        parts = zip(triple, (old.subject, old.predicate, old.object), SPACES, strict=True)
        return [
            term if name == self.nodes.name(term, space) else None for name, term, space in parts
        ]

    def _is_class(self, node: Any) -> bool:
        return terms.CLASS in self.graph.kinds.get(node, ())

    def _model(self, predicate: Any, subject: Any) -> Fact | None:
        models = self.models.get(predicate, {})
        if subject in self.graph.kinds:
            return models.get(self._is_class(subject))
        return _first(list(models.values()))

    def _object(self, triple: Triple, predicate: Any, old: Fact | None) -> Any:
        """Return the object as a literal or a known node, or None if it needs a new node."""
        text = triple.object
        datatypes = [datatype for datatype, _ in self.datatypes[predicate].most_common()]
        if old:
            datatypes.insert(0, _datatype(old.object))
        datatypes = datatypes or self._unused_datatypes(predicate, text)
        if None in datatypes and (node := self.nodes.find(text)) is not None:
            return node
        for datatype in datatypes:
            if datatype is None:
                return None
            if datatype == TAGGED:
                tag = old.object.language if old and _datatype(old.object) else None
                return Literal(text, language=tag or self.tag)
            if datatype == BOOLEAN and (truth := label_of(text)) is not None:
                return Literal(truth)
            if is_value(text, datatype, self.shapes[predicate, datatype]):
                return Literal(text, datatype=datatype)
        raise UnwritableError(f"not of the datatype {terms.name_of(datatypes[0], '_')}")

    def _unused_datatypes(self, predicate: Any, text: str) -> list[NamedNode | None]:
        """Return the datatypes to try for a predicate that has no object yet."""
        kinds, range_ = self.graph.kinds.get(predicate, ()), self.ranges.get(predicate)
        words = TAGGED if self.tag else terms.STRING
        if isinstance(range_, NamedNode) and range_.value.startswith(terms.XSD):
            return [range_]
        if predicate in SKOS_TEXTS or range_ in (TAGGED, ANY_LITERAL):
            return [words]
        if range_ or terms.OBJECT_PROPERTY in kinds or predicate in LINKS:
            return [None]
        if self.nodes.is_converted:
            return [None]
        if PLAIN_NUMBER.fullmatch(text):
            return [INTEGER, DECIMAL]
        return [None if self.has_links and terms.DATATYPE_PROPERTY not in kinds else words]

    def _mint(self, name: str, like: Any, new: dict[NamedNode, NewTerm]) -> NamedNode:
        """Return a new node, which is declared as the node `like` is, or else as most are."""
        node = next((node for node in new if new[node].name == name), None)
        if node is None:
            node = self.nodes.mint(name, False, new)
            is_node = like is not None and not _datatype(like)
            new[node] = NewTerm(
                name, self._kinds(like, new) if is_node else self.usual_kinds, False
            )
        return node

    def _kinds(self, node: Any, new: dict[NamedNode, NewTerm]) -> Sequence[NamedNode]:
        return new[node].kinds if node in new else self.graph.kinds.get(node, ())

    def _introduction(self, node: NamedNode, term: NewTerm) -> list[Stated]:
        statements: list[Stated] = [(node, terms.TYPE, kind) for kind in term.kinds]
        space, naming = ("_", terms.LABEL) if term.is_predicate else (" ", self.naming)
        if self.labels_nodes or terms.name_of(node, space) != term.name:
            statements.append((node, naming, Literal(term.name, language=self.label_tag)))
        return statements

    def _statement(self, parts: Stated, model: Fact | None, new: dict[Any, NewTerm]) -> Stated:
        """Return the statement itself, or the restriction that OWL needs to say it of a class."""
        subject, predicate, object_ = parts
        subjects, predicates, objects = (self._kinds(term, new) for term in parts)
        if model:
            restricts = model.restriction is not None
        else:
            is_logical = {terms.OBJECT_PROPERTY, terms.DATATYPE_PROPERTY}.intersection(predicates)
            restricts = terms.CLASS in subjects and bool(is_logical)
        if not restricts:
            return parts
        if objects or _datatype(object_):
            is_class = terms.CLASS in objects
        else:  # An object that is not declared is taken for the same kind as the model's.
            is_class = not model or terms.SOME_VALUES in self.graph.restrictions[model.restriction]
        filler = terms.SOME_VALUES if is_class else terms.HAS_VALUE
        about = [(terms.TYPE, terms.RESTRICTION), (terms.ON_PROPERTY, predicate), (filler, object_)]
        return subject, terms.SUBCLASS_OF, about


def _datatype(term: Any) -> NamedNode | None:
    return term.datatype if isinstance(term, Literal) else None


def _first(items: Sequence[Any]) -> Any:
    return items[0] if items else None
