"""Filled cells against people's answers: a block for each dataset, with other systems below."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell
from ckbc.report.document import Block, Document, Entry, Line, Source, block_of
from ckbc.report.results import COUNTS, Results, closing_notes, interval_columns, with_interval

COLUMNS = {
    "first_right": "First answer right",
    "kept": "Kept",
    "precision": "Precision",
    "recall": "Recall",
    "answered": "Answered",
    "set_f1": "Set F1",
    "micro_f1": "Micro F1",
    "calibration_error": "Calibration error",
    "found_errors": "Errors found",
}
_LEGEND = (
    "First answer right is the share of the queries with an answer whose best candidate is right, "
    "whatever its confidence. Kept counts the triples that a system gives; precision, recall and "
    "the share of queries answered are of those. Set F1 is the mean of each query's F1, within "
    "each relation and then over them, and micro F1 pools all triples. The calibration error is "
    "the mean gap between confidence and the share that is right, over all candidates, in ten "
    "bins. All but the counts are times 100, with 95% intervals from a bootstrap over subjects."
)
_BENCHMARKS = {
    "lmkbc": "Its training set is the knowledge base.",
    "physical": "The training objects are the knowledge base. Micro F1 is of the yeses.",
    "redocred": (
        "This cut is our own: only triples about a document's title. A row has the documents only "
        "if its name says so. An answer "
        "that the subject's text lacks counts as wrong, though it may be true."
    ),
}


def completion_table(title: str, cells: Sequence[Cell], results: Results) -> Document:
    blocks, csv_rows, notes = [], list[dict[str, Any]](), list[str]()
    for dataset in dict.fromkeys(cell.dataset for cell in cells):
        records = [record for record in results.records if record.dataset == dataset]
        peers = _peers_of(records[0]) if records else []
        rows = [cell for cell in cells if cell.dataset == dataset]
        if block := _block(rows, records, peers, results, csv_rows):
            blocks.append(block)
        notes += [note for record in records for note in _notes_of(record, results)]
        notes += [f"{peer['system']} (others' figure): {peer['note']}." for peer in peers]
    if missing := [
        f"{results.label('variant', cell.variant)} on {results.label('dataset', cell.dataset)}"
        for cell in cells
        if not results.has(cell)
    ]:
        notes.append(f"Not run, and so not shown: {'; '.join(missing)}.")
    if results.context.on_dev:
        notes.append(
            "Scored on a part of the training data. These figures are for choosing settings, and "
            "are no test results."
        )
    notes = list(dict.fromkeys([*notes, *results.context.departures, *closing_notes(results)]))
    return Document(results.context.name, title, blocks, notes, csv_rows, lead=[_LEGEND])


def _block(
    cells: Sequence[Cell],
    records: Sequence[Record],
    peers: Sequence[dict[str, str]],
    results: Results,
    csv_rows: list[dict[str, Any]],
) -> Block | None:
    """Return one dataset's block, and add its numbers to `csv_rows`."""
    lines = []
    for cell in cells:
        entries = []
        for metric in (*COLUMNS, "queries"):
            columns = interval_columns(results, cell, metric, cells)
            if columns["value"] is not None or not results.has(cell):
                csv_rows.append(results.csv_row(cell, metric, **columns))
            text = with_interval(columns, ",d" if metric in COUNTS else ".1f")
            entries.append(
                Entry(text, source=Source([cell], metric, results.seeds(cell)), blank="")
            )
        lines.append(Line(results.label("variant", cell.variant), entries))
    for peer in peers:
        values = [peer["value"] if metric == peer["metric"] else None for metric in COLUMNS]
        lines.append(Line(peer["system"], [Entry(text, blank="") for text in values], aside=True))
        cell = cells[0]._replace(model=peer["system"], variant="peer")
        csv_rows.append(results.csv_row(cell, peer["metric"], paper=float(peer["value"])))
    heading = results.label("dataset", cells[0].dataset)
    if filled := [record for record in records if record.settings["method"] != "audit"]:
        heading += f", {filled[0].metrics['queries']:,} queries"
        if empty := filled[0].data["empty_answers"]:
            heading += f", {empty:,} of them with no answer"
    return block_of(heading, list(COLUMNS.values()), lines)


def _peers_of(record: Record) -> list[dict[str, str]]:
    """Return other systems' rows for the dataset, but only if all test queries were asked."""
    data = record.settings["data"]
    if data["score_on"] != "test" or "queries" in data or "benchmark" not in data:
        return []
    text = Path(__file__).with_name("completion_peers.csv").read_text(encoding="utf-8")
    return [row for row in csv.DictReader(text.splitlines()) if row["dataset"] == record.dataset]


def _notes_of(record: Record, results: Results) -> Iterator[str]:
    label, settings = results.label("variant", record.variant), record.settings
    dataset, data = results.label("dataset", record.dataset), settings["data"]
    precision = record.prediction.get("precision")
    model = f"{settings['model']}{f' in {precision}' if precision else ''}"
    if errors := settings.get("planted_errors"):
        yield (
            f"{label}: {model}. Of {errors} cells that were given another row's value, so many are "
            f"among its {2 * errors} least confident."
        )
        return
    if benchmark := data.get("benchmark"):
        yield f"{dataset}: {_BENCHMARKS[benchmark]}"
    else:
        yield f"{dataset}: a seeded {data['hidden']:.0%} of its fillable cells are hidden."
    if not settings["model"]:
        yield "The baselines have no confidence, and all of their answers count as kept."
    if "queries" in data:
        yield f"{dataset} is scored on a seeded sample of {record.metrics['queries']:,} queries."
    if settings["method"] == "best_passage":
        yield f"{label}: {model}."
    if (found := record.metrics.get("cells_found")) is not None:
        yield f"{label}: it keeps a right answer for {found:.1f}% of the queries that have one."
    if (verbatim := record.metrics.get("verbatim_quotes")) is not None:
        yield f"{label}: {verbatim:.1f}% of its quotes are in their source, word for word."
    if settings["method"] in ("fill", "fill_with_docs"):
        yield f"{label}: {model}, kept from a confidence of {settings['fill']['min_confidence']:g}."
    if threshold := record.prediction.get("threshold"):
        yield (
            f"{label} on {dataset}: {COLUMNS[threshold['metric']]} is taken from a confidence of "
            f"{threshold['value']:g}, the best in a backtest of {threshold['cells']:,} known cells."
        )
