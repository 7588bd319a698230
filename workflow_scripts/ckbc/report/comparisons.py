"""The pairs of runs that people compare, and the rating tasks drawn from them."""

from ckbc.evaluation.rating_tasks import Task, Tasks, draw_tasks
from ckbc.experiments.cells import Cell, column_cells
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.experiments.schema import Rated
from ckbc.files import digest
from ckbc.kb.reading import normalise_space
from ckbc.kb.triples import Query, read_parquet_triples
from ckbc.report.results import Results


def comparisons(rated: Rated) -> dict[str, list[Cell]]:
    return {
        f"{dataset}/{shots}": column_cells(rated, dataset, shots)
        for dataset in rated.datasets
        for shots in rated.shots
    }


def rating_tasks(rated: Rated, results: Results) -> Tasks:
    phrases = {record.dataset: record.settings["data"]["phrases"] for record in results.records}
    tasks: list[Task] = []
    for name, cells in comparisons(rated).items():
        if all(map(results.has, cells)):
            [seed] = results.shared_seeds(cells)
            systems = {str(cell): _generations(results, cell, seed) for cell in cells}
            tasks += draw_tasks(name, systems, phrases[cells[0].dataset], rated.queries, rated.seed)
    # Mixed, so that a rater who tires or stops early does so for all cells alike.
    tasks.sort(key=lambda task: digest("order", rated.seed, task.id))
    return Tasks(tasks=tasks)


def _generations(results: Results, cell: Cell, seed: int) -> dict[Query, str]:
    triples = read_parquet_triples(results.folder(cell, seed) / QUERIES_FILE)
    return {triple.query: normalise_space(triple.object) for triple in triples}
