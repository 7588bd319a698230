"""Tables of example generations."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from ckbc.config.schema import Examples
from ckbc.experiments.cells import Cell, column_cells
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.kb.sampling import shuffled
from ckbc.kb.triples import Query
from ckbc.report.document import Block, Document
from ckbc.report.notes import setup_notes
from ckbc.report.results import Results

Predictions = dict[Query, dict[str, Any]]

References = Mapping[str, Mapping[Query, Sequence[str]]]
"""By dataset, the true objects of its test queries."""

MAX_SEARCHABLE = 2000

_CHOICES = {
    "bleu_gap": "The largest gaps in BLEU-2, in favour of the last system and the first in turn.",
    "random": "The queries are drawn at random, and not picked.",
}
# A published run has cases and references only for the rows that were shown when it came in.
_WITHHELD = "not published"


def example_table(examples: Examples, results: Results) -> Document:
    blocks, csv_rows = [], []
    lead, notes = [f"{_CHOICES[examples.choose]} After a generation stands its BLEU-2."], []
    for dataset, shots in product(examples.datasets, examples.shots):
        cells = column_cells(examples, dataset, shots)
        title = results.column_label(dataset, shots)
        seeds = results.shared_seeds(cells)
        if not (seeds and all(map(results.has, cells))):
            notes.append(f"Not run alike for every system: {title}.")
            csv_rows += [results.csv_row(cell, "bleu2_example1", value=None) for cell in cells]
            continue
        systems = {cell: _read(results, cell, seeds[0]) for cell in cells}
        queries = _choose(examples, list(systems.values()))
        blocks.append(_block(f"{title}, seed {seeds[0]}", queries, systems, results))
        csv_rows += [
            results.csv_row(cell, f"bleu2_example{number}", **_columns(predictions[query]))
            for number, query in enumerate(queries, start=1)
            for cell, predictions in systems.items()
        ]
    name = results.context.name
    return Document(
        name,
        examples.title,
        blocks,
        notes + setup_notes(results),
        csv_rows,
        lead=lead if blocks else [],
    )


def shown_queries(examples: Examples, results: Results) -> Iterator[tuple[Path, list[Query]]]:
    """Yield each run's folder, and the queries that the table shows of it."""
    for dataset, shots in product(examples.datasets, examples.shots):
        cells = column_cells(examples, dataset, shots)
        if (seeds := results.shared_seeds(cells)) and all(map(results.has, cells)):
            queries = _choose(examples, [_read(results, cell, seeds[0]) for cell in cells])
            yield from ((results.folder(cell, seeds[0]), queries) for cell in cells)


class Searchable(NamedTuple):
    title: str
    systems: list[str]
    rows: list[dict[str, Any]]
    """Each with a query's `generations`. Its references and cases are None if not published."""
    total: int


def searchable_examples(
    examples: Examples, results: Results, references: References
) -> Iterator[Searchable]:
    """Yield the test queries of the table's finished systems, first those with known cases."""
    for dataset, shots in product(examples.datasets, examples.shots):
        cells = list(filter(results.has, column_cells(examples, dataset, shots)))
        if not (seeds := results.shared_seeds(cells)):
            continue
        systems = [_read(results, cell, seeds[0]) for cell in cells]
        last, known = systems[-1], references.get(dataset, {})
        every = list(last)
        drawn = [every[row] for row in shuffled(len(every), "examples")]
        drawn = sorted(drawn, key=lambda query: not last[query]["cases"])[:MAX_SEARCHABLE]
        rows = [
            last[query]
            | {
                "references": last[query]["references"] or known.get(query),
                "generations": [system[query] for system in systems],
            }
            for query in sorted(drawn, key=lambda query: (not last[query]["cases"], query))
        ]
        title = f"{results.column_label(dataset, shots)}, seed {seeds[0]}"
        names = [results.system(cell.model, cell.variant) for cell in cells]
        yield Searchable(title, names, rows, len(every))


def _read(results: Results, cell: Cell, seed: int) -> Predictions:
    rows = pq.read_table(results.folder(cell, seed) / QUERIES_FILE).to_pylist()
    return {Query(row["subject"], row["relation"]): row for row in rows}


def _choose(examples: Examples, systems: Sequence[Predictions]) -> list[Query]:
    first, last = systems[0], systems[-1]
    queries = list(first)
    if examples.choose == "random":
        return [queries[row] for row in shuffled(len(queries), "examples")[: examples.count]]
    gaps = {query: last[query]["bleu2"] - first[query]["bleu2"] for query in queries}
    ahead = sorted((query for query in queries if gaps[query] > 0), key=lambda q: -gaps[q])
    behind = sorted((query for query in queries if gaps[query] < 0), key=lambda q: gaps[q])
    turns = {query: turn for side in (ahead, behind) for turn, query in enumerate(side)}
    level = [query for query in queries if query not in turns]
    return [*sorted(turns, key=turns.__getitem__), *level][: examples.count]


def _block(
    title: str, queries: Sequence[Query], systems: dict[Cell, Predictions], results: Results
) -> Block:
    rows = []
    for query in queries:
        predictions = [system[query] for system in systems.values()]
        last = _columns(predictions[-1])
        generations = [f"{row['object']} ({row['bleu2']:.1f})" for row in predictions]
        rows.append([", ".join(query), *generations, last["references"], last["cases"]])
    names = [results.system(cell.model, cell.variant) for cell in systems]
    header = [
        "Query",
        *names,
        "References",
        f"Cases of {results.label('variant', [*systems][-1].variant)}, nearest first",
    ]
    return Block(title, header, rows, numeric=False)


def _columns(prediction: dict[str, Any]) -> dict[str, Any]:
    cases = (f"{case['subject']}: {case['object']}" for case in prediction["cases"] or ())
    texts = {
        "references": "; ".join(dict.fromkeys(prediction["references"] or ())),
        "cases": "; ".join(cases),
    }
    return {
        "value": prediction["bleu2"],
        "subject": prediction["subject"],
        "relation": prediction["relation"],
        "generation": prediction["object"],
        **{key: _WITHHELD if prediction[key] is None else text for key, text in texts.items()},
    }
