"""The table of candidates: a row for each object that was proposed for a query.

A stage takes rows out of it, or appends a column:

- `samples`, how often the object was drawn, from `propose`;
- `reference_nats` and `reference_tokens`, the loss of the query's true objects, from `propose`;
- `confidence`, the estimated chance of being true, from `verify`;
- `accepted`, the critic's verdict, from `verify`;
- `known`, whether the knowledge base has the triple, from `select`.

`score` ranks the rows. It is a mean log-probability from `propose`, a probability from
`propose_diverse`, and null where no model proposed the object.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa

from ckbc.kb.triples import TRIPLE_SCHEMA, Query, to_queries
from ckbc.retrieval.cases import CASES_TYPE, CasesByQuery, cases_table

CANDIDATE_SCHEMA = pa.schema(
    [*TRIPLE_SCHEMA, ("score", pa.float64()), ("cases", CASES_TYPE), ("cut_off", pa.bool_())]
)


def candidate_table(
    objects: Mapping[Query, Collection[tuple[str, float | None, bool]]], shown: CasesByQuery
) -> pa.Table:
    """Build the table from each query's (object, score, cut off) and the cases it was shown."""
    places = [place for place, proposals in enumerate(objects.values()) for _ in proposals]
    texts, scores, cut_off = (
        [proposal[field] for proposals in objects.values() for proposal in proposals]
        for field in range(3)
    )
    queries = take(cases_table({query: shown[query] for query in objects}), places)
    columns = [queries["subject"], queries["relation"], texts, scores, queries["cases"], cut_off]
    return pa.table(columns, schema=CANDIDATE_SCHEMA)


def rows_by_query(candidates: pa.Table) -> dict[Query, list[int]]:
    rows = defaultdict(list)
    for row, query in enumerate(to_queries(candidates)):
        rows[query].append(row)
    return dict(rows)


def take(candidates: pa.Table, rows: Sequence[int]) -> pa.Table:
    return candidates.take(pa.array(rows, pa.int64()))


def as_predictions(candidates: pa.Table) -> pa.Table:
    """Return the candidates with the columns and types of a file of predictions."""
    scores = candidates["score"].cast(pa.float32())
    return candidates.drop_columns("cut_off").set_column(3, "score", scores)
