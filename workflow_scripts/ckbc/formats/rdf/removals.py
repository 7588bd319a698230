"""The statements that go with a fact, and whether they can go alone."""

from bisect import bisect
from collections import defaultdict
from typing import Any

from ckbc.formats.rdf import terms
from ckbc.formats.rdf.cutting import first_statements
from ckbc.formats.rdf.graph import Fact, Graph
from ckbc.formats.tables.values import UnwritableError

ANNOTATED = terms.terms(terms.OWL, "annotatedSource annotatedProperty annotatedTarget")


class Removals:
    def __init__(self, graph: Graph, text: str) -> None:
        self._firsts = first_statements(text)
        self._about: dict[int, list[int]] = defaultdict(list)
        self._pointing: dict[int, list[int]] = defaultdict(list)
        axioms: dict[Any, dict[Any, Any]] = defaultdict(dict)
        for number, subject, predicate, object_ in graph.document:
            if subject in graph.restrictions:
                self._about[subject].append(number)
            if object_ in graph.restrictions:
                self._pointing[object_].append(number)
            if predicate in ANNOTATED:
                axioms[subject][predicate] = object_
        self._annotated = {
            (source, *(graph.stated_by(target) or (predicate, target)))
            for source, predicate, target in (map(one.get, ANNOTATED) for one in axioms.values())
        }

    def places_of(self, fact: Fact) -> set[int]:
        """Return the outermost objects, counted from 0, that state a fact and nothing else."""
        # OWL's annotation of an axiom states the axiom again.
        if (fact.subject, fact.predicate, fact.object) in self._annotated:
            raise UnwritableError("annotated in the file")
        numbers = {fact.number}
        if fact.restriction is not None and self._pointing[fact.restriction] == [fact.number]:
            numbers.update(self._about[fact.restriction])
        firsts = self._firsts
        places = {bisect(firsts, number) - 1 for number in numbers if number < firsts[-1]}
        if numbers != {number for at in places for number in range(firsts[at], firsts[at + 1])}:
            raise UnwritableError("nested with other statements")
        return places
