"""The file's own node or predicate for a name, and new ones in the file's own namespace."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from pyoxigraph import Literal, NamedNode

from ckbc.files import numbered
from ckbc.formats.rdf import terms
from ckbc.formats.rdf.graph import Graph
from ckbc.formats.rdf.namespaces import own_namespaces
from ckbc.formats.rdf.write import node_for
from ckbc.formats.tables.values import UnwritableError
from ckbc.kb.text import caseless, name_key, normalise_space

SKOS_TEXTS = terms.terms(terms.SKOS, "altLabel hiddenLabel definition scopeNote example note")
ALT_LABEL = SKOS_TEXTS[0]
SKOS_LINKS = terms.terms(terms.SKOS, "broader narrower related")
RENAMING = "renaming a node"
HOMONYM = "with a name that several nodes have"


class Nodes:
    """Finds the nodes of some names. An index of all would take many times the file's size."""

    def __init__(self, graph: Graph, names: Iterable[str]) -> None:
        self.graph = graph
        self._wanted = set(map(caseless, names))
        self._named: dict[str, set[Any]] = defaultdict(set)
        self._also_named: dict[str, set[Any]] = defaultdict(set)
        self._predicates: dict[str, set[Any]] = defaultdict(set)
        self.subjects = dict.fromkeys([*graph.labels, *graph.kinds])
        used = set()
        for fact in graph.facts():
            self.subjects[fact.subject] = None
            used.add(fact.predicate)
            if fact.predicate == ALT_LABEL and caseless(fact.names[2]) in self._wanted:
                self._also_named[caseless(fact.names[2])].add(fact.subject)
        self.taken = set(self.subjects)
        for statement in graph.document:
            self.taken.update(term for term in statement[1:] if not isinstance(term, Literal))
        things = [node for node in self.subjects if node not in graph.properties]
        self._for_nodes, self._for_predicates = own_namespaces(graph, things)
        self.is_converted = all(str(node).startswith(f"<{terms.CONCEPTS}") for node in things)
        """Whether ckbc wrote the file. There, each spelling is a node of its own."""
        for node in self.taken:
            if node not in graph.properties and not terms.is_kind(node):
                self.learn(node)
        self._learn_predicates(used)

    def name(self, term: Any, space: str = " ") -> str:
        return normalise_space(self.graph.name(term, space) or "")

    def learn(self, node: Any) -> None:
        names = [self.name(node)]
        if label := self.graph.labels.get(node):
            names.append(label.text)
        iri = node.value if isinstance(node, NamedNode) else None
        for name in filter(None, [*names, terms.name_of(node, " "), terms.name_of(node, "_"), iri]):
            if caseless(name) in self._wanted:
                self._also_named[caseless(name)].add(node)
                if name in names:
                    self._named[name].add(node)

    def matching_nodes(self) -> set[Any]:
        """Return the nodes that one of the names may stand for."""
        return set().union(*self._also_named.values())

    def learn_predicate(self, predicate: Any) -> None:
        self._predicates[name_key(self.name(predicate, "_"))].add(predicate)

    def find(self, name: str) -> NamedNode | None:
        """Return the node with that name, else with that synonym or identifier, or that IRI."""
        found = self._named.get(name, set())
        if not self.is_converted:
            if not found and re.fullmatch(r"https?://\S+", name):
                try:
                    return NamedNode(name)
                except ValueError:
                    raise UnwritableError("with a link that is no IRI") from None
            others = self._also_named.get(caseless(name), set())
            found = found or {
                node for node in others if caseless(self.name(node)) == caseless(name)
            }
            found = found or others
        # A node that the file describes goes before one that it only points to.
        return _only({node for node in found if node in self.subjects} or found)

    def find_predicate(self, name: str) -> NamedNode | None:
        found = self._predicates.get(name_key(name), set())
        predicate = _only({one for one in found if self.name(one, "_") == name} or found)
        if predicate in terms.NAMING:
            raise UnwritableError(RENAMING)
        return predicate

    def mint(self, name: str, is_predicate: bool, besides: Collection[Any]) -> NamedNode:
        """Return an IRI for a name that neither the file nor `besides` has."""
        if is_predicate:
            words = name if self.is_converted else name.replace(" ", "_")
            iri = node_for(words, self._for_predicates, "_").value
        else:
            iri = node_for(name, self._for_nodes, " ").value
        nodes = map(NamedNode, numbered(iri, "_"))
        return next(node for node in nodes if node not in self.taken and node not in besides)

    def _learn_predicates(self, used: Collection[Any]) -> None:
        """Know the facts' predicates first, then the file's others, then its vocabularies'."""
        graph = self.graph
        declared = [one for one in graph.properties if one in self.subjects]
        standard = [] if self.is_converted else [terms.TYPE, *(graph.properties & {*terms.NAMING})]
        if any(isinstance(term, NamedNode) and terms.SKOS in term.value for term in self.taken):
            standard += [*SKOS_TEXTS, *SKOS_LINKS]
        if terms.CLASS in self.taken:
            standard.append(terms.SUBCLASS_OF)
        for group in (used, declared, standard):
            known = set(self._predicates)
            for predicate in group:
                if name_key(self.name(predicate, "_")) not in known:
                    self.learn_predicate(predicate)
        for predicate in declared:
            self._predicates.setdefault(name_key(terms.name_of(predicate, "_")), {predicate})


def _only(found: set[Any]) -> Any:
    if len(found) > 1:
        raise UnwritableError(HOMONYM)
    return next(iter(found), None)
