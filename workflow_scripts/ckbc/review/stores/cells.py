"""The candidates by subject, with their decisions, as a table's rows need them."""

import json
import sqlite3
from collections.abc import Sequence

from ckbc.review.stores.candidate_store import IN_LIST
from ckbc.review.stores.filters import Condition, Filter
from ckbc.review.stores.rounds import RoundStore

DOUBTED_BELOW = 0.5
_IN_REVIEW = "(verdict IS NULL OR verdict IN ('accepted', 'rejected'))"
_DOUBTED = f"(confidence < {DOUBTED_BELOW} OR json_extract(details, '$.suggestion') IS NOT NULL)"


class CellStore(RoundStore):
    def _to_decide(self, wanted: Filter) -> Condition:
        """Select what the filter lets through. In an audit that sets no bound, only the doubts."""
        conditions = self._conditions(wanted)
        if self.is_audit and wanted.min_confidence is None and wanted.max_confidence is None:
            conditions.append(Condition(_DOUBTED, []))
        return Condition.all_of(conditions)

    def rows(self, wanted: Filter) -> list[sqlite3.Row]:
        """Return each subject in the file's order, with how many are `to_decide` and `waiting`."""
        where, values = self._to_decide(wanted)
        return self._read(
            "SELECT subject, total(chosen) AS to_decide, total(chosen AND verdict IS NULL) AS "
            f"waiting FROM (SELECT *, {where} AS chosen FROM candidates WHERE {_IN_REVIEW}) "
            "GROUP BY subject ORDER BY min(id)",
            *values,
        )

    def relations(self) -> list[str]:
        """Return the candidates' relations in the file's order."""
        rows = self._read("SELECT relation FROM progress WHERE total > 0 ORDER BY rowid")
        return [relation for (relation,) in rows]

    def in_rows(self, subjects: Sequence[str], wanted: Filter) -> list[sqlite3.Row]:
        """Return these subjects' candidates, each with its standing `decision`, if it has one."""
        where, values = self._to_decide(wanted)
        return self._read(
            "SELECT c.id, c.subject, c.relation, c.object, c.confidence, c.verdict, c.chosen, "
            "json_extract(c.details, '$.suggestion') AS suggestion, d.id AS decision, d.bulk, "
            "d.subject AS new_subject, coalesce(d.typed, d.object) AS new_object "
            f"FROM (SELECT *, {where} AS chosen FROM candidates "
            f"WHERE subject {IN_LIST} AND {_IN_REVIEW}) c "
            "LEFT JOIN decisions d ON d.candidate = c.id AND NOT d.undone ORDER BY c.id",
            *values,
            json.dumps(subjects),
        )
