"""The statements that go with a fact, and whether they can go alone."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from ckbc.formats.rdf import terms
from ckbc.formats.rdf.cutting import statements_by_object, without_objects
from ckbc.formats.rdf.graph import Fact, Graph
from ckbc.formats.rdf.nodes import RefusedError

ANNOTATED = terms.terms(terms.OWL, "annotatedSource annotatedProperty annotatedTarget")


class Removals:
    def __init__(self, graph: Graph, text: str) -> None:
        self.graph = graph
        self.text = text
        self.gone: set[int] = set()
        """The places to cut out: the text's outermost objects, counted from 0."""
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
        """Return the places that state a fact and nothing else."""
        # OWL's annotation of an axiom states the axiom again.
        if (fact.subject, fact.predicate, fact.object) in self._annotated:
            raise RefusedError("annotated in the file")
        numbers = {fact.number}
        if fact.restriction is not None and self._pointing[fact.restriction] == [fact.number]:
            numbers.update(self._about[fact.restriction])
        places = {self._places[number] for number in numbers if number in self._places}
        if sum(size for _, size in places) != len(numbers) or not numbers <= self._places.keys():
            raise RefusedError("nested with other statements")
        return {place for place, _ in places}

    def rest(self) -> str:
        return without_objects(self.text, self.gone) if self.gone else self.text

    @cached_property
    def _places(self) -> dict[int, tuple[int, int]]:
        """Return each statement's place, and the number of statements that are made there."""
        groups = enumerate(statements_by_object(self.text))
        return {number: (place, len(group)) for place, group in groups for number in group}
