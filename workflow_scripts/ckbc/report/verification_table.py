"""Confidences against labels: our rows with their intervals, and other people's systems below."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell
from ckbc.report.document import Document, Entry, Line, Source, block_of
from ckbc.report.notes import missing_row_notes
from ckbc.report.results import Results, closing_notes, interval_columns, with_interval

COLUMNS = {
    "auc": "AUC",
    "auc_by_relation": "AUC by relation",
    "f1_at_cut": "F1",
    "cut": "Cut",
    "f1": "F1 at 0.5",
    "calibration_error": "Calibration error",
}
_LEGEND = (
    "AUC is the chance that a true triple has a higher confidence than a false one, with all "
    "relations pooled; by relation, it is the mean of each relation's own, weighted by its rows. "
    "F1 calls a triple true from the cut, the confidence that gives the best F1 on dev. The "
    "calibration error is the mean gap between confidence and the share that is true, in ten bins. "
    "All are times 100, with 95% intervals from a bootstrap over subjects."
)
_PEERS = (
    "The last rows are other people's systems, not run here. Their figures were computed from "
    "their published predictions on the same test rows, pooled, and with F1 at 0.5. The AUC of "
    "answers that are yes or no is a balanced accuracy, which tends to be lower than a ranking's."
)


def verification_table(title: str, cells: Sequence[Cell], results: Results) -> Document:
    csv_rows, lines = [], []
    for cell in cells:
        entries = []
        for metric in (*COLUMNS, "true_share", "rows"):
            columns = interval_columns(results, cell, metric, cells)
            csv_rows.append(results.csv_row(cell, metric, **columns))
            source = Source([cell], metric, results.seeds(cell))
            entries.append(Entry(with_interval(columns), source=source, blank="n/a"))
        lines.append(Line(results.label("variant", cell.variant), entries))
    heading, peers = results.label("dataset", cells[0].dataset), []
    if results.records:
        record = results.records[0]
        heading += (
            f", {record.metrics['rows']:,} {record.settings['data']['score_on']} rows, "
            f"{record.metrics['true_share']:.0f}% of them true"
        )
        peers = _peers_of(record)
    for peer in peers:
        lines.append(
            Line(peer["system"], [Entry(peer.get(key), blank="") for key in COLUMNS], aside=True)
        )
        cell = cells[0]._replace(model=peer["system"], variant="peer")
        csv_rows += [
            results.csv_row(cell, key, paper=float(peer[key])) for key in COLUMNS if key in peer
        ]
    table = block_of(heading, list(COLUMNS.values()), lines)
    notes = [
        *(f"{peer['system']}: {peer['note']}." for peer in peers),
        *verification_notes(cells, results),
    ]
    lead = [_LEGEND, *([_PEERS] if peers else [])]
    if uncut := [record for record in results.records if "cut" not in record.metrics]:
        rows = "; ".join(results.label("variant", record.variant) for record in uncut)
        lead.append(
            f"These rows were run without choosing a cut, and have F1 only at 0.5: {rows}. Where "
            "few triples are true, few reach 0.5, so that figure does not rank the systems."
        )
    return Document(
        results.context.name, title, [table] if table else [], notes, csv_rows, lead=lead
    )


def _peers_of(record: Record) -> list[dict[str, Any]]:
    """Return other systems' rows for the dataset, but only if all test rows were scored."""
    data = record.settings["data"]
    if data["score_on"] != "test" or record.metrics["rows"] < record.data["splits"]["test"]:
        return []
    lines = (
        Path(__file__).with_name("verification_peers.csv").read_text(encoding="utf-8").splitlines()
    )
    return [row for row in csv.DictReader(lines) if row["dataset"] == record.dataset]


def verification_notes(cells: Sequence[Cell], results: Results) -> list[str]:
    notes = [note for record in results.records for note in _notes_of(record, results)]
    notes += missing_row_notes(cells, results)
    if results.context.on_dev:
        notes.append(
            "Scored on dev, which also chose the cut. These figures are for choosing settings, and "
            "are no test results."
        )
    return list(dict.fromkeys([*notes, *results.context.departures, *closing_notes(results)]))


def _notes_of(record: Record, results: Results) -> Iterator[str]:
    label, settings = results.label("variant", record.variant), record.settings
    kb = results.label("dataset", settings["kb"]["name"])
    if record.critic:
        yield (
            f"{label}: {record.critic['encoder']['name']}, fine-tuned on {kb}. Its confidence is "
            "0.5 at its threshold."
        )
    else:
        precision, examples = record.prediction["precision"], settings["verify"]["examples"]
        sources = [f"up to {examples:,} triples of {kb} and their corruptions"] if examples else []
        if settings["labels"]:
            held_out = ", with each subject's own held out" if results.context.on_dev else ""
            sources.append(f"{record.prediction['labels']:,} dev labels{held_out}")
        yield (
            f"{label}: {settings['model']}{f' in {precision}' if precision else ''}, which learns "
            f"from {', and from '.join(sources) or 'nothing'}."
        )
    if settings["data"]["score_on"] in record.data["corrupted"]:
        yield (
            "Nobody labelled these rows. The true ones are held-out triples, and each false one "
            "has another object of its relation, which is easier to tell than a real error."
        )
    for reason, count in record.data["left_out"].items():
        yield f"Left out of the file: {count:,} rows {reason}."
