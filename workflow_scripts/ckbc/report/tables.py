"""Tables of metrics: our mean and spread over seeds, and the paper's number beside them."""

from collections.abc import Sequence
from dataclasses import asdict

from ckbc.experiments.cells import Cell, column_cells
from ckbc.experiments.schema import NO_MODEL, Table
from ckbc.report.document import Block, Document
from ckbc.report.results import METRIC_LABELS, Estimate, Results, setup_notes, shots_label
from ckbc.settings import Shots

NOT_RUN = "–"


def metric_table(table: Table, results: Results) -> Document:
    estimates: dict[tuple[Cell, str], Estimate] = {
        (cell, metric): results.estimate(cell, metric, compared)
        for dataset in table.datasets
        for shots in table.shots
        for compared in [column_cells(table, dataset, shots)]
        for cell in compared
        for metric in table.metrics
    }

    def block(title: str, dataset: str, columns: Sequence[tuple[str, Shots, str]]) -> Block:
        rows = [
            [results.system(row.model, row.variant)]
            + [
                _text(estimates.get((Cell(dataset, row.model, row.variant, shots), metric)), metric)
                for _, shots, metric in columns
            ]
            for row in table.rows
        ]
        seeds = (results.shared_seeds(column_cells(table, dataset, size)) for _, size, _ in columns)
        return Block(
            f"{results.label('dataset', dataset)}, {title}",
            ["System", *(heading for heading, _, _ in columns)],
            [*rows, ["Seeds", *(str(len(shared)) for shared in seeds)]],
            sources={
                (number, column): [Cell(dataset, row.model, row.variant, shots)]
                for number, row in enumerate(table.rows)
                for column, (_, shots, _) in enumerate(columns, start=1)
            },
        )

    blocks = []
    for dataset in table.datasets:
        if len(table.shots) == 1:
            columns = [(METRIC_LABELS[metric], table.shots[0], metric) for metric in table.metrics]
            blocks.append(block(shots_label(table.shots[0]), dataset, columns))
            continue
        for metric in table.metrics:
            columns = [(shots_label(shots), shots, metric) for shots in table.shots]
            blocks.append(block(METRIC_LABELS[metric], dataset, columns))
    return Document(
        results.context.name,
        table.title,
        blocks,
        [*_legend(table, list(estimates.values()), results), *table.notes, *setup_notes(results)],
        [results.csv_row(*key, **asdict(estimate)) for key, estimate in estimates.items()],
    )


def _text(estimate: Estimate | None, metric: str) -> str:
    if estimate is None:
        return ""
    form = ",.0f" if metric.startswith("queries") else ".2f"
    text = NOT_RUN if estimate.value is None else format(estimate.value, form)
    if estimate.sd is not None:
        text += f" ± {estimate.sd:{form}}"
    return text if estimate.paper is None else f"{text} ({estimate.paper:.2f})"


def _legend(table: Table, estimates: Sequence[Estimate], results: Results) -> list[str]:
    legend = []
    if any(estimate.sd is not None for estimate in estimates):
        legend.append("Mean ± standard deviation over the seeds that a column's runs share.")
    if any(estimate.paper is not None for estimate in estimates):
        legend.append("In brackets: the paper's number (Yang et al., 2023).")
    if any(estimate.value is None for estimate in estimates):
        legend.append(
            f"{NOT_RUN} marks a cell that was not run on the seeds of its column, or where the "
            "metric does not apply."
        )
    if any(metric.endswith("seen") for metric in table.metrics):
        legend.append("A query is seen if its subject is in the run's sample or case base.")
    if "accuracy" in table.metrics:
        legend.append("Accuracy is what our critic accepts, which is more than what is true.")
    if "perplexity" in table.metrics and len({row.model for row in table.rows} - {NO_MODEL}) > 1:
        legend.append("Perplexity is per token, so it compares only the rows of one model.")
    signatures = {
        f"{METRIC_LABELS[metric]}: {record.signatures[metric]}"
        for record in results.records
        for metric in table.metrics
        if metric in record.signatures
    }
    return legend + sorted(signatures)
