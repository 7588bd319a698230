"""A sweep's table: that of its metrics, with the best value marked in each column."""

from dataclasses import replace

from ckbc.config.schema import Sweep, Table
from ckbc.config.sweeps import swept_values
from ckbc.experiments.cells import Cell
from ckbc.report.document import Document
from ckbc.report.results import Results
from ckbc.report.tables import columns_of, metric_table


def sweep_document(sweep: Sweep, table: Table, results: Results) -> Document:
    """Draw the table. The sweep's first metric decides, among the values that have been run."""
    document, metric = metric_table(table, results), sweep.metrics[0]
    values = swept_values(results.context.name, sweep)
    choose = min if results.lower_is_better(metric) else max
    winners: list[Cell] = []
    lead = []
    for column in columns_of(table):
        means = {cell: results.estimate(cell, metric, column).value for cell in column}
        scored = {cell: mean for cell, mean in means.items() if mean is not None}
        if len(scored) < 2:
            continue
        best = [cell for cell in scored if scored[cell] == choose(scored.values())]
        winners += best
        named = " or ".join(f"{values[cell.variant]!r} (variant {cell.variant})" for cell in best)
        among = "" if len(scored) == len(column) else f", of the {len(scored)} values that were run"
        lead.append(
            f"On {results.column_label(column[0].dataset, column[0].shots)}, "
            f"the best {sweep.setting} by {results.metric_label(metric)} is {named}{among}."
        )
    for block in document.blocks:
        for (row, place), source in block.sources.items():
            if source.metric == metric and source.cells[0] in winners:
                block.rows[row][place] = f"(best) {block.rows[row][place]}"
    for line in document.csv_rows:
        line["best"] = Cell(*(line[field] for field in Cell._fields)) in winners
    return replace(document, lead=[*lead, *document.lead])
