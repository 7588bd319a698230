"""The human evaluation: the rating tasks for pairs of runs, and the table of their ratings."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ckbc.config.schema import Rated
from ckbc.evaluation.rating_statistics import (
    Scores,
    kappa,
    mean_pairwise,
    mean_with_interval,
    spearman,
)
from ckbc.evaluation.rating_tasks import Ratings, Task, Tasks, draw_tasks
from ckbc.experiments.cells import Cell, column_cells
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.files import digest
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import Query, read_parquet_triples
from ckbc.report.document import Block, Document, Entry, Line, block_of
from ckbc.report.notes import setup_notes
from ckbc.report.results import Results

SCALES = {"preference": (0.0, 1.0), "validness": (1.0, 5.0), "informativeness": (1.0, 5.0)}
_PAPER_AGREEMENT = {"preference": 0.81, "validness": 0.71, "informativeness": 0.66}
_AGREEMENT_LABELS = {"agreement": "Agreement", "agreement_without_ties": "Agreement without ties"}
_TOO_FEW = "too few"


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
        for seed in results.shared_seeds(cells) if all(map(results.has, cells)) else ():
            systems = {str(cell): _generations(results, cell, seed) for cell in cells}
            tasks += draw_tasks(name, systems, phrases[cells[0].dataset], rated.queries, rated.seed)
    # Mixed, so that a rater who tires or stops early does so for all cells alike.
    tasks.sort(key=lambda task: digest("order", rated.seed, task.id))
    return Tasks(tasks=tasks)


def _generations(results: Results, cell: Cell, seed: int) -> dict[Query, str]:
    triples = read_parquet_triples(results.folder(cell, seed) / QUERIES_FILE)
    return {triple.query: normalise_space(triple.object) for triple in triples}


def rating_table(
    rated: Rated, results: Results, tasks: Sequence[Task], ratings: Ratings, tasks_file: Path
) -> Document:
    pairs = comparisons(rated)
    by_id = {task.id: task for task in tasks}
    counted = {key: answers for key, answers in ratings.items() if key[1] in by_id}

    def scores(cells: Sequence[Cell], metric: str, ties: bool = True) -> Scores:
        systems = set(map(str, cells))
        return {
            (rater, (task_id, side)): answers.score(metric, side)
            for (rater, task_id), answers in counted.items()
            for side, system in enumerate(by_id[task_id].systems)
            if system in systems and (ties or not by_id[task_id].is_tie)
        }

    def agreements(compared: Sequence[list[Cell]], metric: str) -> dict[str, float | None]:
        # A preference is one judgement a query: the second system's mirrors the first.
        measure, sides = (kappa, 1) if metric == "preference" else (spearman, 2)
        cells = [cell for pair in compared for cell in pair[:sides]]
        return {
            key: mean_pairwise(measure, scores(cells, metric, ties=key == "agreement"))
            for key in _AGREEMENT_LABELS
        }

    tied = [by_id[task] for task in {task for _, task in counted} if by_id[task].is_tie]
    overall = {metric: agreements(list(pairs.values()), metric) for metric in SCALES}
    entries = {
        (cell, metric): _entry(scores([cell], metric), metric)
        | {
            "agreement": within_pair["agreement"],
            "overall_agreement": overall[metric]["agreement"],
            "paper": results.paper(cell, metric),
            "ties": sum(str(cell) in task.systems for task in tied),
            "agreement_without_ties": within_pair["agreement_without_ties"],
            "overall_agreement_without_ties": overall[metric]["agreement_without_ties"],
        }
        for pair in pairs.values()
        for cell in pair
        for metric in SCALES
        for within_pair in [agreements([pair], metric)]
    }
    blocks = [block for pair in pairs.values() if (block := _block(pair, entries, results))]
    has_paper = any(entry["paper"] is not None for entry in entries.values())
    if blocks:
        rows = [
            [label, *(_number(overall[m][key]) or _TOO_FEW for m in SCALES)]
            for key, label in _AGREEMENT_LABELS.items()
        ]
        paper = [["… the paper", *map(_number, _PAPER_AGREEMENT.values())]] if has_paper else []
        header = ["Between raters", *map(str.capitalize, SCALES)]
        blocks.append(Block("All cells", header, [*rows, *paper], asides={2}))
    notes = [
        *_progress_notes(len(tasks), len(counted), len(ratings) - len(counted), tasks_file),
        *setup_notes(results),
    ]
    csv_rows = [results.csv_row(cell, metric, **entry) for (cell, metric), entry in entries.items()]
    lead = list(_legend(results)) if blocks else []
    return Document(results.context.name, rated.title, blocks, notes, csv_rows, lead=lead)


def _entry(scores: Scores, metric: str) -> dict[str, Any]:
    return mean_with_interval(scores, SCALES[metric])._asdict() | {
        "ratings": len(scores),
        "queries": len({item for _, item in scores}),
        "raters": len({rater for rater, _ in scores}),
    }


def _block(
    pair: Sequence[Cell], entries: dict[tuple[Cell, str], dict[str, Any]], results: Results
) -> Block | None:
    first = pair[0]
    lines = [
        Line(
            results.system(cell.model, cell.variant),
            [Entry(_text(entries[cell, m]), _number(entries[cell, m]["paper"])) for m in SCALES],
        )
        for cell in pair
    ]
    lines += [
        Line(
            label,
            [Entry(_number(entries[first, m][key]), blank=_TOO_FEW) for m in SCALES],
            aside=True,
        )
        for key, label in _AGREEMENT_LABELS.items()
    ]
    counts = "ratings {ratings:,}, queries {queries:,}, ties {ties:,}, raters {raters}"
    return block_of(
        f"{results.column_label(first.dataset, first.shots)} "
        f"({counts.format(**entries[first, 'preference'])})",
        list(map(str.capitalize, SCALES)),
        lines,
    )


def _text(entry: dict[str, Any]) -> str:
    interval = "" if entry["low"] is None else f" ({entry['low']:.2f} to {entry['high']:.2f})"
    return _number(entry["value"]) + interval


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:z.2f}"


def _progress_notes(tasks: int, counted: int, outdated: int, tasks_file: Path) -> Iterator[str]:
    if not tasks:
        yield "There is nothing to rate yet: no cell has both of its runs."
    if not counted:
        yield (
            "Nobody has rated these generations. To collect ratings, run this, and then draw the "
            f"table again: ckbc review rate {shlex.quote(str(tasks_file))}"
        )
    if outdated:
        yield (
            f"Stored ratings that are not counted: {outdated:,}. They are of other generations or "
            "queries than the present tasks', as after retraining or with a narrower config."
        )


def _legend(results: Results) -> Iterator[str]:
    yield (
        "Preference runs from 0 to 1, and the scales from 1 to 5. A cell has the mean over queries "
        "and its 95% interval (Student's t). A row is ours, unless it says that it is the paper's "
        "(Yang et al., 2023). Cells without ratings are not shown."
    )
    yield (
        "Agreement is the mean over pairs of raters: Cohen's kappa for preference, and Spearman's "
        "correlation for the scales. A tie is a query for which both systems wrote the same. "
        "Raters cannot disagree on its preference, so ties lift the agreement."
    )
    if results.records:
        yield f"The generations are those of seed {results.records[0].seed}."
