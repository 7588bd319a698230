"""Which of a knowledge base's relations a model may see, and so which are sent to a server."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import compress

import pyarrow as pa

from ckbc.errors import CkbcError
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import Query, check_relation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RelationChoice:
    """The relations that a user named."""

    asked: Collection[str] = ()
    """If there are any, a server is sent only these and those in `send`."""
    send: Collection[str] = ()
    skip: Collection[str] = ()
    """No model sees these, wherever it runs."""

    @classmethod
    def of(cls, known: Collection[str], **named: Iterable[str] | None) -> "RelationChoice":
        """Check the names. A mistyped one in `skip` would let the real one through."""
        asked, send, skip = (list(named.get(name) or ()) for name in ("asked", "send", "skip"))
        if send == ["all"] and "all" not in known:
            send = [relation for relation in known if relation not in skip]
        for relation in (*asked, *send, *skip):
            check_relation(relation, known)
        for relation in skip:
            if relation in asked or relation in send:
                raise CkbcError(f"{relation} is both named and skipped. Leave it out of one.")
        if skip and set(skip) >= set(known):
            raise CkbcError("Every relation is skipped. Leave at least one out of --skip.")
        return cls(asked, send, skip)

    def without_skipped(self, queries: Iterable[Query]) -> list[Query]:
        """Return the queries that may be asked."""
        return [query for query in queries if query.relation not in self.skip]

    def disclose(self, known: Iterable[str], *servers: str | None) -> set[str]:
        """Return the relations that the models may see, and name those that go to a server."""
        shown = set(known).difference(self.skip)
        if any(servers) and self.asked:
            shown &= {*self.asked, *self.send}
        for server in dict.fromkeys(filter(None, servers)):
            log.info(
                f"Relations whose triples may be sent to {server}: {', '.join(sorted(shown))}."
            )
        return shown


EVERY_RELATION = RelationChoice()


def with_only(kb: KnowledgeBase, relations: Collection[str]) -> KnowledgeBase:
    """Return the knowledge base with only the triples of these relations."""
    kept = [relation in relations for relation in kb.table["relation"].to_pylist()]
    if not any(kept):
        raise CkbcError(
            f"There is no triple of {', '.join(sorted(relations))} to show the model. "
            "Name more relations with --send, or fewer with --skip."
        )
    return replace(kb, table=kb.table.filter(pa.array(kept)), rows=list(compress(kb.rows, kept)))
