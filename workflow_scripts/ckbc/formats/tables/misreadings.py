"""Signs of a misreading, in the triples of a whole file."""

import re
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from ckbc.formats.tables.grid import option, show
from ckbc.formats.tables.vocabulary import KNOWN_RELATIONS

# As in kept_in, keptIn and /film/genre.
RELATION_STYLE = r"^\S*([_/]\pL|\p{Ll}\p{Lu})\S*$"
# As in /m/027rn, vg:ladle, Q42 and ladle.n.01.
IDENTIFIER = r"^((/[a-z]/|https?://|[a-z]{2,4}:[a-zA-Z])\S*|Q\d+|\S+\.[nvasr]\.\d\d)$"


def misreading_warnings(
    triples: pa.Table, columns: Mapping[str, str] | None, coded: Collection[str] = ()
) -> Iterator[str]:
    """Yield a warning for each sign that the triples were misread.

    `columns` has each role's column as `--columns` would name it, if it can. It is None for a wide
    sheet, whose relations cannot be in the wrong column. The `coded` relations are passed over.
    """
    relations = [name for name in pc.unique(triples["relation"]).to_pylist() if name not in coded]
    if columns is not None and 2 * len(KNOWN_RELATIONS.intersection(relations)) <= len(relations):
        yield from _misplaced_relation(triples, relations, columns)
    spellings: dict[str, list[str]] = {}
    for relation in relations:
        spellings.setdefault(re.sub(r"[\s_.,;:-]", "", relation).casefold(), []).append(relation)
    if alike := [show(names) for names in spellings.values() if len(names) > 1]:
        yield (
            f"Some relations differ only in spelling, and are kept apart: {'; '.join(alike[:10])}"
            f"{'; …' if len(alike) > 10 else ''}. Where they are one, spell it one way."
        )
    nodes = pa.chunked_array(triples["subject"].chunks + triples["object"].chunks)
    worded = pc.is_in(triples["relation"], pa.array(relations, pa.string()))
    is_identifier = pc.match_substring_regex(nodes, IDENTIFIER)
    if found := nodes.filter(
        pc.and_(is_identifier, pa.chunked_array(worded.chunks * 2, pa.bool_()))
    ):
        yield (
            f"{len(found):,} of the subjects and objects look like identifiers, such as "
            f"{show([found[0]])}. A model learns from words: put names in their place."
        )


def _misplaced_relation(
    triples: pa.Table, relations: list[str], columns: Mapping[str, str]
) -> Iterator[str]:
    found = f"The relation column has {len(relations):,} different values ({show(relations[:3])})"
    styled = _mostly(triples["relation"], RELATION_STYLE)
    # Relations are few, but so are the subjects of many a small knowledge base.
    for role, times_fewer in ("object", 3), ("subject", 50):
        values = pc.unique(triples[role])
        other_styled = _mostly(triples[role], RELATION_STYLE)
        far_fewer = times_fewer * len(values) <= len(relations)
        if len(values) < len(relations) and (far_fewer if styled == other_styled else other_styled):
            place, remedy = f"the {role} column", "reorder the columns"
            if columns:
                first, second = (name for other, name in columns.items() if other != role)
                place = f"column {columns[role]}"
                remedy = f"give {option('columns', f'{first},{columns[role]},{second}')}"
            yield (
                f"{found}, and {place} looks more like the relation "
                f"({show(values[:3].to_pylist())}). If it is, {remedy}."
            )
            return
    if _mostly(triples["relation"], r"^[-\d.,]+$") or 2 * len(relations) > max(len(triples), 40):
        yield f"{found}, which do not look like relations. Check the order of the columns."


def _mostly(column: pa.ChunkedArray, pattern: str) -> bool:
    return pc.mean(pc.match_substring_regex(column, pattern)).as_py() > 0.5
