"""A benchmark for confidences: dev and test triples, each labelled true or false.

It is a table with `row`, the triple, `label` and `split`. Rows count from 1, in the file's order.
"""

import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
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
    """Return the rows whose `column` has a key of `splits`, and the others' counts by reason."""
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
    """Return each split's labelled rows, or else its triples and a false object for each."""
    corrupter = Corrupter(splits["train"], (triple for name in SPLITS for triple in splits[name]))
    rows: list[Row] = []
    for split in SPLITS:
        if not (labelled := labels.get(split)):
            rng, true = random.Random(split), dict.fromkeys(splits[split], True)
            false = (corrupter.of_kind(triple, "object_of_the_relation", rng) for triple in true)
            labelled = [*(true | dict.fromkeys(filter(None, false), False)).items()]
        rows += [(number, *pair, split) for number, pair in enumerate(labelled, len(rows) + 1)]
    return rows


def benchmark_table(rows: Sequence[Row], source: str) -> pa.Table:
    for split in SPLITS:
        if len({label for _, _, label, row_split in rows if row_split == split}) < 2:
            raise CkbcError(
                f"{source} lacks true or false {split} rows, and a benchmark needs both. Check "
                "its `label` column, and the dataset's `split_column`."
            )
    cells = ((number, *triple, label, split) for number, triple, label, split in rows)
    return pa.table(list(zip(*cells, strict=True)), schema=_SCHEMA)


def rows_of(benchmark: pa.Table, split: str, queries: int | None = None, seed: int = 0) -> pa.Table:
    """Return all the rows of a split, or those of a sample of its queries."""
    rows = benchmark.filter(pc.field("split") == split)
    triples = to_triples(rows)
    drawn = set(sample_queries(triples, queries, seed) if queries else triples)
    return rows.filter(pa.array([triple in drawn for triple in triples], pa.bool_()))


def wording_of(
    benchmark: pa.Table, templates: Mapping[str, str], phrases: Mapping[str, str]
) -> Wording:
    """Return the benchmark's wording. An unused template only warns: a file may be partial."""
    relations = set(benchmark["relation"].to_pylist())
    if unused := sorted(templates.keys() - relations):
        log.warning(
            f"No labelled row has these relations, which have templates: {', '.join(unused)}."
        )
    used = {relation: text for relation, text in templates.items() if relation in relations}
    return Wording.resolve(relations, phrases, used)


def with_kb(
    wording: Wording, kb: Iterable[Triple], kb_wording: Wording
) -> tuple[Wording, list[Triple]]:
    """Return one wording for a benchmark and a knowledge base, and the latter's triples under it.

    Where the two word one relation differently, the knowledge base's gets another name.
    """
    templates, names = dict(wording.templates), {}
    for relation, template in kb_wording.templates.items():
        alike = templates.get(relation, template) == template
        names[relation] = relation if alike else f"{relation} (in the knowledge base)"
        templates[names[relation]] = template
    return Wording.of_templates(templates), [
        triple._replace(relation=names[triple.relation]) for triple in kb
    ]


def labels_for(scored: pa.Table, benchmark: pa.Table, split: str) -> dict[Triple, bool]:
    """Return the dev labels to learn from, but none of a test triple: a file may have it twice.

    On dev they are the scored rows' labels, since the verifier holds out each subject's by itself.
    """
    rows, hidden = (
        (scored, set()) if split == "dev" else (rows_of(benchmark, "dev"), set(to_triples(scored)))
    )
    pairs = zip(to_triples(rows), rows["label"].to_pylist(), strict=True)
    return {triple: label for triple, label in pairs if triple not in hidden}


def dev_cut(
    benchmark: pa.Table,
    queries: int | None,
    seed: int,
    confidences_of: Callable[[Sequence[Triple]], Sequence[float]],
) -> float:
    """Return the confidence threshold that gives the best F1 on the dev rows."""
    rows = rows_of(benchmark, "dev", queries, seed)
    confidences = np.asarray(confidences_of(to_triples(rows)), float)
    cuts, places = np.unique(-confidences, return_inverse=True)
    predicted, correct = (
        np.bincount(places, part).cumsum() for part in (None, rows["label"].to_numpy())
    )
    return float(-cuts[np.argmax(correct / (predicted + correct[-1]))])


def benchmark_metrics(rows: pa.Table, cut: float) -> dict[str, float]:
    """Return the measures of `calibration`, each with its `_low` and `_high`, and the counts.

    `f1` is at a confidence of 0.5, and `f1_at_cut` at `cut`.
    `auc` pools all relations, so it rewards knowing which are mostly true. `auc_by_relation` does
    not: it is the mean of each relation's own, weighted by its rows.
    """
    confidences, labels, subjects = (
        rows[name].to_pylist() for name in ("confidence", "label", "subject")
    )
    metrics: dict[str, float] = {}
    found = intervals(confidences, labels, subjects)
    if at_cut := intervals([float(one >= cut) for one in confidences], labels, subjects).get("f1"):
        found["f1_at_cut"] = at_cut
    for name, (value, low, high) in found.items():
        metrics |= {name: value, f"{name}_low": low, f"{name}_high": high}
    groups = rows.group_by("relation", use_threads=False).aggregate(
        [("confidence", "list"), ("label", "list")]
    )
    aucs = [
        (auc, len(group["label_list"]))
        for group in groups.to_pylist()
        if (auc := measures(group["confidence_list"], group["label_list"]).get("auc")) is not None
    ]
    if aucs:
        metrics["auc_by_relation"] = fmean(*zip(*aucs, strict=True))
    return metrics | {"true_share": 100 * fmean(labels), "rows": len(rows), "cut": 100 * cut}
