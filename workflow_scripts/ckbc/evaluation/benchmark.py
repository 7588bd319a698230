"""A benchmark for confidences: dev and test triples, each labelled true or false.

It is a table with `row`, the triple, `label` and `split`. Rows count from 1, in the file's order.
"""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.compute as pc

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError, suggest
from ckbc.evaluation.calibration import intervals, measures
from ckbc.formats.reading import read_rows
from ckbc.kb.corruptions import Corrupter
from ckbc.kb.sampling import sample_queries
from ckbc.kb.splits import Labels, without_closing_stops
from ckbc.kb.triples import TRIPLE_SCHEMA, Triple, to_triples
from ckbc.kb.wording import Wording

log = logging.getLogger(__name__)

SPLITS = ("dev", "test")
_SCHEMA = pa.schema(
    [("row", pa.int32()), *TRIPLE_SCHEMA, ("label", pa.bool_()), ("split", pa.string())]
)

Row = tuple[int, Triple, bool, str]


def rows_in_file(
    path: Path, options: ReadOptions, strip_stops: bool, column: str, splits: Mapping[str, str]
) -> tuple[list[Row], dict[str, int]]:
    """The rows whose `column` has a key of `splits`, and how many others there are, and why."""
    file = read_rows(path, options)
    if column not in file.table.column_names:
        raise CkbcError(
            f"{path} has no column {column!r}, which the dataset's `split_column` names. "
            f"{suggest(column, file.table.column_names)}"
        )
    names = map(str, file.table[column].to_pylist())
    triples = to_triples(file.table)
    triples = without_closing_stops(triples) if strip_stops else triples
    cells = zip(triples, file.labels, names, strict=True)
    rows, left_out = [], Counter[str]()
    for number, (triple, label, name) in enumerate(cells, start=1):
        if name not in splits:
            left_out[f"with {name!r} as their split"] += 1
        elif label is None or not all(triple):
            left_out["without a label or a whole triple"] += 1
        else:
            rows.append((number, triple, label, splits[name]))
    return rows, dict(left_out)


def rows_of_splits(splits: Mapping[str, Sequence[Triple]], labels: Labels) -> list[Row]:
    """A split's labelled rows. Without any, its triples, each with another object as well."""
    corrupter = Corrupter(splits["train"], (one for name in SPLITS for one in splits[name]))
    rows: list[Row] = []
    for split in SPLITS:
        if not (labelled := labels.get(split)):
            rng, true = random.Random(split), dict.fromkeys(splits[split], True)
            false = (corrupter.of_kind(one, "object_of_the_relation", rng) for one in true)
            labelled = [*(true | dict.fromkeys(filter(None, false), False)).items()]
        rows += [(number, *one, split) for number, one in enumerate(labelled, len(rows) + 1)]
    return rows


def benchmark_table(rows: Sequence[Row], source: str) -> pa.Table:
    for split in SPLITS:
        if len({label for _, _, label, own in rows if own == split}) < 2:
            raise CkbcError(
                f"{source} lacks true or false {split} rows, and a benchmark needs both. Check "
                "its `label` column, and the dataset's `split_column`."
            )
    cells = ((number, *triple, label, split) for number, triple, label, split in rows)
    return pa.table(list(zip(*cells, strict=True)), schema=_SCHEMA)


def rows_of(benchmark: pa.Table, split: str, queries: int | None = None, seed: int = 0) -> pa.Table:
    """All the rows of a split, or those of a sample of its queries."""
    rows = benchmark.filter(pc.field("split") == split)
    triples = to_triples(rows)
    drawn = set(sample_queries(triples, queries, seed) if queries else triples)
    return rows.filter(pa.array([triple in drawn for triple in triples], pa.bool_()))


def wording_of(
    benchmark: pa.Table, templates: Mapping[str, str], phrases: Mapping[str, str]
) -> Wording:
    """A file may be a part of its dataset, so a template without rows is no error."""
    relations = set(benchmark["relation"].to_pylist())
    if unused := sorted(templates.keys() - relations):
        log.warning(
            f"No labelled row has these relations, which have templates: {', '.join(unused)}."
        )
    used = {relation: own for relation, own in templates.items() if relation in relations}
    return Wording.resolve(relations, phrases, used)


def with_kb(
    wording: Wording, kb: Iterable[Triple], kb_wording: Wording
) -> tuple[Wording, list[Triple]]:
    """One wording for a benchmark and a knowledge base, and the latter's triples under it.

    Where the two word one relation differently, the knowledge base's gets another name.
    """
    templates, names = dict(wording.templates), {}
    for relation, template in kb_wording.templates.items():
        alike = templates.get(relation, template) == template
        names[relation] = relation if alike else f"{relation} (in the knowledge base)"
        templates[names[relation]] = template
    return Wording.of_templates(templates), [
        one._replace(relation=names[one.relation]) for one in kb
    ]


def labels_for(scored: pa.Table, benchmark: pa.Table, split: str) -> dict[Triple, bool]:
    """The dev labels to learn from. A file may have a triple twice, so none is of a test triple.

    On dev they are the scored rows' own: the verifier holds each subject's out by itself.
    """
    rows, hidden = (
        (scored, set()) if split == "dev" else (rows_of(benchmark, "dev"), set(to_triples(scored)))
    )
    pairs = zip(to_triples(rows), rows["label"].to_pylist(), strict=True)
    return {triple: label for triple, label in pairs if triple not in hidden}


def benchmark_metrics(rows: pa.Table) -> dict[str, float]:
    """The measures of `calibration`, each with its interval's `_low` and `_high`, and the counts.

    `auc` pools all relations, so it rewards knowing which are mostly true. `auc_by_relation` does
    not: it is the mean of each relation's own, weighted by its rows.
    """
    columns = [rows[name].to_pylist() for name in ("confidence", "label", "subject")]
    metrics: dict[str, float] = {}
    for name, (value, low, high) in intervals(*columns).items():
        metrics |= {name: value, f"{name}_low": low, f"{name}_high": high}
    groups = rows.group_by("relation", use_threads=False).aggregate(
        [("confidence", "list"), ("label", "list")]
    )
    each = [
        (auc, len(own["label_list"]))
        for own in groups.to_pylist()
        if (auc := measures(own["confidence_list"], own["label_list"]).get("auc")) is not None
    ]
    if each:
        metrics["auc_by_relation"] = fmean(*zip(*each, strict=True))
    return metrics | {"true_share": 100 * fmean(columns[1]), "rows": len(rows)}
