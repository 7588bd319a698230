"""Small records, and the tables that are drawn from them."""

import csv
import io
import json
from functools import reduce
from operator import getitem

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.config.overlays import default_config
from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell, Run
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.experiments.plan import Plan
from ckbc.report.document import to_csv
from ckbc.report.results import Results
from ckbc.report.tables import metric_table

PLAN = Plan(default_config())


def record(
    folder,
    variant,
    seed,
    perplexity=1.0,
    dataset="conceptnet",
    queries=None,
    shots=40,
    plan=PLAN,
    **data,
):
    cell = Cell(dataset, "bart", variant, shots)
    whole = {"samples": {"test": {"rows": 9}}, "splits": {"test": 9}, "official_train_file": True}
    content = Record(
        **cell._asdict(),
        seed=seed,
        settings=plan.effective_settings(Run(*cell, seed)),
        data=whole | data,
        metrics={"perplexity": perplexity, "bleu2": 2.0, "queries": 1000},
        commit=None,
        **{key: {} for key in ("models", "libraries", "training", "prediction", "signatures")},
    )
    path = folder / f"{variant}-{shots}-{seed}" / "record.json"
    path.parent.mkdir()
    path.write_text(content.model_dump_json())
    if queries:
        rows = [
            {"subject": subject, "relation": "R", "object": variant, "bleu2": score}
            | {"references": ["r", "r"], "cases": [{"subject": "s", "object": "o"}]}
            for subject, score in queries.items()
        ]
        pq.write_table(pa.Table.from_pylist(rows), path.parent / QUERIES_FILE)
    return path


def table(name, paths, plan=PLAN):
    return metric_table(plan.outputs[name], Results(plan.context(name), paths))


def rows_of(document):
    return list(csv.DictReader(io.StringIO(to_csv(document.csv_rows))))


def changed(path, key, value):
    content = json.loads(path.read_text())
    *parents, last = key.split(".")
    reduce(getitem, parents, content)[last] = value
    path.write_text(json.dumps(content))
