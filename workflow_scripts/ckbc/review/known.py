"""The owner's knowledge base, as the revising pages show it."""

from collections import defaultdict
from collections.abc import Iterable

from ckbc.formats.notes import KbNote, subjects_of
from ckbc.formats.tables.splitter import Splitter
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import caseless, name_key
from ckbc.kb.triples import Query, Triple


class Known:
    """Triples by subject, and for a knowledge base's file its rows, columns and marks."""

    def __init__(self, triples: Iterable[Triple], kb: KnowledgeBase | None) -> None:
        self.triples, self.kb = list(triples), kb
        self._about: dict[str, list[Triple]] = defaultdict(list)
        for triple in self.triples:
            self._about[caseless(triple.subject)].append(triple)
        self.subjects = [*(subjects_of(kb) if kb else ()), *(one.subject for one in self.triples)]
        columns = kb.columns if kb else ()
        self.relations = list(dict.fromkeys([*columns, *(one.relation for one in self.triples)]))

    def about(self, subject: str) -> list[Triple]:
        """Return the triples of a subject in any letter case, in the file's order."""
        return self._about.get(caseless(subject), [])

    def mark(self, query: Query) -> str:
        """Return what stands in a cell that has no object, such as NA."""
        if not self.kb:
            return ""
        return "n/a" if query in self.kb.inapplicable else self.kb.marked_gaps.get(query, "")

    def splitters(self, relations: Iterable[str], noted: KbNote | None) -> dict[str, Splitter]:
        """Return how a sheet's cells are split, by relation. Without its file, go by the note."""
        if not self.kb:
            if noted and noted.options.wide:
                return dict.fromkeys(relations, Splitter(noted.options.split))
            return {}
        columns = {name_key(name): column for name, column in self.kb.columns.items()}
        return {
            relation: Splitter(column.separator, column.missing)
            for relation in relations
            if (column := columns.get(name_key(relation)))
        }
