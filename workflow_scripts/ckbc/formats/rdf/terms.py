"""The terms of RDF, OWL and SKOS that ckbc understands, and the name that an IRI gives."""

import re
from typing import Any
from urllib.parse import unquote

from pyoxigraph import Literal, NamedNode

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
XSD = "http://www.w3.org/2001/XMLSchema#"
CONCEPTS, RELATIONS, COLUMNS = (f"urn:ckbc:{kind}#" for kind in ("concept", "relation", "column"))
CONCEPTNET = re.compile(r"^https?://(api\.)?conceptnet\.io(?=/[cr]/)")


def terms(namespace: str, names: str) -> list[NamedNode]:
    return [NamedNode(namespace + name) for name in names.split()]


TYPE, STATEMENT, PROPERTY = terms(RDF, "type Statement Property")
LABEL, SUBCLASS_OF, RANGE = terms(RDFS, "label subClassOf range")
CLASS, RESTRICTION, ONTOLOGY = terms(OWL, "Class Restriction Ontology")
OBJECT_PROPERTY, DATATYPE_PROPERTY = terms(OWL, "ObjectProperty DatatypeProperty")
ON_PROPERTY, SOME_VALUES, HAS_VALUE = terms(OWL, "onProperty someValuesFrom hasValue")
STRING = NamedNode(f"{XSD}string")
NAMING = {NamedNode(f"{SKOS}prefLabel"): 0, LABEL: 1}
"""The predicates that give a name, each with its rank."""
OWL_RELATIONS = {*terms(OWL, "sameAs differentFrom equivalentClass disjointWith")}
"""OWL's predicates that say something about the world, and not about the ontology."""
KINDS = {PROPERTY, *terms(RDFS, "Class Datatype"), *terms(SKOS, "Concept ConceptScheme Collection")}


def is_kind(term: Any) -> bool:
    """Return whether a term says only what kind of node something is, as `owl:Class` does."""
    return isinstance(term, NamedNode) and (term in KINDS or term.value.startswith(OWL))


def name_of(term: Any, space: str) -> str | None:
    """Return a literal's text, or the last part of an IRI with `space` for its underscores."""
    if not isinstance(term, NamedNode):
        return term.value if isinstance(term, Literal) else None
    if site := CONCEPTNET.match(iri := term.value):
        return unquote(iri[site.end() :])
    last_part = iri.rstrip("/#").rpartition("/")[2].rpartition("#")[2]
    return unquote(last_part).replace("_", space)
