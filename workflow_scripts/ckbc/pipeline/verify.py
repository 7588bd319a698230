"""Verifying: a verdict on each candidate. It takes none out."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from ckbc.kb.triples import Triple, to_triples


def with_verdicts(
    candidates: pa.Table, accepts: Callable[[Sequence[Triple]], Sequence[bool]]
) -> pa.Table:
    """Append `accepted`. An empty object is never accepted."""
    triples = to_triples(candidates)
    verdicts = iter(accepts([triple for triple in triples if triple.object]))
    accepted = [next(verdicts) if triple.object else False for triple in triples]
    return candidates.append_column("accepted", pa.array(accepted, pa.bool_()))
