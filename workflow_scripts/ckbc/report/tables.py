"""Tables of metrics: our mean and spread over seeds, and the paper's number under them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import product

from ckbc.config.schema import NO_MODEL, Table
from ckbc.config.settings import Shots
from ckbc.experiments.cells import Cell, column_cells
from ckbc.progress import counted
from ckbc.report.differences import marks
from ckbc.report.document import (
    NOT_COMPARED,
    NOT_RUN,
    Block,
    Document,
    Entry,
    Line,
    Source,
    block_of,
)
from ckbc.report.notes import setup_notes
from ckbc.report.results import INCOMPARABLE_MODELS, Results, number
from ckbc.report.words import join_words, seeds_label, shots_label

_NOT_MEASURED = "n/a"


def metric_table(table: Table, results: Results) -> Document:
    blocks = []
    for dataset in table.datasets:
        if len(table.shots) == 1:
            columns = {
                results.metric_label(metric): (table.shots[0], metric) for metric in table.metrics
            }
            blocks.append(_block(table, results, dataset, shots_label(table.shots[0]), columns))
            continue
        for metric in table.metrics:
            columns = {shots_label(shots): (shots, metric) for shots in table.shots}
            blocks.append(_block(table, results, dataset, results.metric_label(metric), columns))
    shown = [block for block in blocks if block]
    csv_rows = [
        results.csv_row(cell, metric, **asdict(results.estimate(cell, metric, compared)))
        for compared in columns_of(table)
        for cell, metric in product(compared, table.metrics)
    ]
    notes = [
        *_with_more_seeds(table, results),
        *_left_out(table, results),
        *_legend(table, shown, results),
        *setup_notes(results),
    ]
    lead = table.notes
    if any(row[0].startswith("… the paper") for block in shown for row in block.rows):
        lead = ["A row is ours, unless it says that it is the paper's (Yang et al., 2023).", *lead]
    return Document(results.context.name, table.title, shown, notes, csv_rows, lead=lead)


def columns_of(table: Table) -> list[list[Cell]]:
    return [column_cells(table, *where) for where in product(table.datasets, table.shots)]


def _block(
    table: Table,
    results: Results,
    dataset: str,
    title: str,
    columns: Mapping[str, tuple[Shots, str]],
) -> Block | None:
    marked = {
        (cell, metric): mark
        for shots, metric in columns.values()
        for cell, mark in marks(column_cells(table, dataset, shots), metric, results).items()
    }

    def entry(cell: Cell, metric: str) -> Entry:
        compared = column_cells(table, dataset, cell.shots)
        if cell not in compared:
            return Entry(None, blank="")
        estimate, seeds = results.estimate(cell, metric, compared), results.shared_seeds(compared)
        if estimate.value is None:
            lacking = _NOT_MEASURED if seeds else NOT_COMPARED
            return Entry(None, blank=lacking if results.has(cell) else NOT_RUN)
        text = number(estimate.value, metric)
        text += "" if estimate.sd is None else f" ± {number(estimate.sd, metric)}"
        text += "" if results.seeds(cell) == seeds else " †"
        paper = None if estimate.paper is None else number(estimate.paper, metric)
        return Entry(text, paper, Source([cell], metric, seeds), mark=marked.get((cell, metric)))

    lines = [
        Line(
            results.system(row.model, row.variant),
            [entry(Cell(dataset, row.model, row.variant, at), key) for at, key in columns.values()],
            "the paper, not comparable" if row.model in INCOMPARABLE_MODELS else "the paper",
        )
        for row in table.rows
    ]
    sizes = [shots for shots, _ in columns.values()]
    seeds = [len(results.shared_seeds(column_cells(table, dataset, shots))) for shots in sizes]
    if len(counts := set(seeds) - {0}) == 1:
        title += f" ({counted(max(counts), 'seed')})"
    else:
        lines.append(Line("Seeds", [Entry(str(count)) for count in seeds], aside=True))
    return block_of(f"{results.label('dataset', dataset)}, {title}", list(columns), lines)


def _with_more_seeds(table: Table, results: Results) -> Iterator[str]:
    """Yield notes on cells with further seeds, which can have another value elsewhere."""
    metric = table.metrics[0]
    for dataset, shots in product(table.datasets, table.shots):
        compared = column_cells(table, dataset, shots)
        shared = results.shared_seeds(compared)
        means = [
            f"{number(mean.value, metric)} for {results.system(cell.model, cell.variant)}, over "
            f"{mean.seeds} seeds"
            for cell in compared
            if results.seeds(cell) != shared
            and (mean := results.estimate(cell, metric, [cell])).value is not None
        ]
        where = results.column_label(dataset, shots)
        if means and shared:
            yield (
                f"† {where}: the rows are compared on {seeds_label(shared)}, which all of them "
                "have. A claim compares two rows, on all the seeds that those share, and so can "
                f"show another value. {results.metric_label(metric)} is {'; '.join(means)}."
            )
        elif means:
            yield f"{where} is not shown, since its rows have no seed on which they compare."


def _left_out(table: Table, results: Results) -> Iterator[str]:
    for dataset in table.datasets:
        cells = [cell for shots in table.shots for cell in column_cells(table, dataset, shots)]
        done, name = list(filter(results.has, cells)), results.label("dataset", dataset)
        sizes = [
            shots_label(shots)
            for shots in table.shots
            if shots not in {cell.shots for cell in done}
        ]
        systems = dict.fromkeys(
            results.system(cell.model, cell.variant)
            for cell in cells
            if cell[:3] not in {finished[:3] for finished in done}
        )
        if not done:
            yield f"Nothing has been run on {name}."
        elif missing := [*([join_words(sizes)] if sizes else []), *systems]:
            yield f"Not run on {name}, and so not shown: {'; '.join(missing)}."


def _legend(table: Table, blocks: Sequence[Block], results: Results) -> list[str]:
    legend, texts = [], [text for block in blocks for row in block.rows for text in row[1:]]
    if any("±" in text for text in texts):
        legend.append("Mean ± standard deviation over the seeds that a column's runs share.")
    if _NOT_MEASURED in texts:
        legend.append(
            f"{_NOT_MEASURED}: the metric does not apply to the run, or its record lacks it."
        )
    if any(metric.endswith("seen") for metric in table.metrics):
        legend.append("A query is seen if its subject is in the run's sample or case base.")
    if "accuracy" in table.metrics:
        legend.append("Accuracy is what our critic accepts, which is more than what is true.")
    if "perplexity" in table.metrics and len({row.model for row in table.rows} - {NO_MODEL}) > 1:
        legend.append("Perplexity is per token, so it compares only the rows of one model.")
    signatures = {
        f"{results.metric_label(metric)}: {record.signatures[metric]}"
        for record in results.records
        for metric in table.metrics
        if metric in record.signatures
    }
    return legend + sorted(signatures)
