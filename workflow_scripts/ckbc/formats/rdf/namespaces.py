"""Which namespaces are a file's own, so that new terms may be made in them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pyoxigraph import NamedNode

from ckbc.formats.rdf import terms
from ckbc.formats.rdf.graph import Graph

# Files often describe these sites' nodes, and seldom own them.
PUBLIC = re.compile(
    r"https?://([^/]+\.)?(w3\.org|schema\.org|xmlns\.com|purl\.org/dc|purl\.obolibrary\.org"
    r"|wikidata\.org|wikipedia\.org|dbpedia\.org|yago-knowledge\.org|conceptnet\.io|geonames\.org"
    r"|doi\.org|orcid\.org|viaf\.org|identifiers\.org|id\.loc\.gov|getty\.edu)/"
    r"|urn:(isbn|issn|uuid|oid|doi):|mailto:|tel:"
)
# On a shared host, an owner has one folder.
SITE = re.compile(r"\w+://((purl|w3id)\.org/)?[^/#]*|urn:[^:]*|[^:]*")


def own_namespaces(graph: Graph, described: Iterable[Any]) -> tuple[str, str]:
    """Return the namespaces for new nodes and new predicates: ckbc's, if the file has none."""
    document = graph.document
    ontologies = set(_iris(node for node, kinds in graph.kinds.items() if terms.ONTOLOGY in kinds))
    claimed = {_site(iri) for iri in (*ontologies, document.base, document.prefixes.get("", ""))}
    of_nodes = _namespaces(iri for iri in _iris(described) if iri not in ontologies)
    of_predicates = _namespaces(sorted(_iris(graph.properties)))
    own = [namespace for namespace in of_nodes + of_predicates if _site(namespace) in claimed]
    for_nodes = [*own, *of_nodes, terms.CONCEPTS][0]
    if for_nodes == terms.CONCEPTS:
        return terms.CONCEPTS, terms.RELATIONS
    beside = (namespace for namespace in of_predicates if _site(namespace) == _site(for_nodes))
    return for_nodes, next(beside, for_nodes)


def _iris(nodes: Iterable[Any]) -> Iterator[str]:
    return (node.value for node in nodes if isinstance(node, NamedNode))


def _site(iri: str) -> str:
    return next(SITE.finditer(iri))[0]


def _namespaces(iris: Iterable[str]) -> list[str]:
    """Return the namespaces of those IRIs that are not public, the commonest first."""
    own = (iri.removesuffix("/") for iri in iris if not PUBLIC.match(iri))
    counts = Counter(re.sub(r"[^/#:]*$", "", iri) for iri in own)
    return [namespace for namespace, _ in counts.most_common() if not namespace.endswith("//")]
