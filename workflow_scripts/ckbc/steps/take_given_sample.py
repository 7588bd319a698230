"""Take the training triples that a dataset names as one of its few-shot samples."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ckbc.errors import CkbcError
from ckbc.kb.triples import Triple, read_parquet_triples, to_table, write_parquet


def main(split: Path, sample: Path, rows: list[int], shots: int, shots_per: str, file: str) -> None:
    triples = read_parquet_triples(split)
    if reason := _reason_for_mismatch(triples, rows, shots, shots_per):
        raise CkbcError(
            f"The sample {sample.stem} in {file} does not fit the training file: {reason}. Use "
            "the file that it was made for, or set the dataset's `samples` to null to draw one."
        )
    write_parquet(to_table([triples[row - 1] for row in sorted(rows)]), sample)


def _reason_for_mismatch(
    triples: Sequence[Triple], rows: Sequence[int], shots: int, shots_per: str
) -> str | None:
    """Return why these rows are no sample of that size, or None if they are one."""
    if max(rows) > len(triples):
        return f"it names triple {max(rows):,} of {len(triples):,}"
    row, times = Counter(rows).most_common(1)[0]
    if times > 1:
        return f"it names triple {row:,} more than once"
    available = Counter(triple.relation for triple in triples)
    most = shots * len(available) if shots_per == "relation" else shots
    if len(rows) > most or (shots_per == "dataset" and len(rows) < min(shots, len(triples))):
        return f"it has {len(rows):,} triples, where {shots}-shot is {most:,}"
    # Numbers that were counted in another file leave some relation short.
    taken = Counter(triples[row - 1].relation for row in rows)
    for relation, count in available.items() if shots_per == "relation" else ():
        if taken[relation] < min(shots, count):
            return f"it has {taken[relation]:,} triples of {relation}, not {min(shots, count):,}"
    return None
