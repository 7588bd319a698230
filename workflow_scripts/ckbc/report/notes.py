"""The notes under a table or a figure: the models, settings and data of its runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ckbc.evaluation.record import Record
from ckbc.experiments.cells import Cell
from ckbc.report.departures import departures
from ckbc.report.results import Results, closing_notes

_ON_DEV = (
    "Scored on dev, which also picked the checkpoints and the constants. These figures are for "
    "choosing settings, and are no test results."
)


def setup_notes(results: Results) -> list[str]:
    """Return the notes on how the output's runs were made."""
    records = results.records
    notes = [_ON_DEV] if results.context.on_dev else []
    notes += [*results.context.departures, *departures(records, results.context.labels)]
    if records:
        generators = _listed(record.settings["model"] for record in records) or "none"
        retrievers = _listed(
            retriever["name"] for record in records if (retriever := record.settings["retriever"])
        )
        note = f"Generator: {generators}."
        notes.append(f"{note} Retriever: {retrievers}." if retrievers else note)
    if precisions := _listed(record.training.get("precision", "") for record in records):
        notes.append(f"Training precision: {precisions}.")
    reduced: dict[str, dict[str, None]] = defaultdict(dict)
    for record in records:
        if (precision := record.prediction.get("precision")) not in (None, "float32"):
            reduced[precision][results.system(record.model, record.variant)] = None
    notes += [
        f"Tested with {name} weights: {'; '.join(systems)}." for name, systems in reduced.items()
    ]
    for record in records:
        if file := record.settings.get("decoding", {}).get("file"):
            system = results.system(record.model, record.variant)
            notes.append(f"{system} was not run here: its predictions are read from {file}.")
        notes += _data_notes(record, results.label("dataset", record.dataset))
    return list(dict.fromkeys([*notes, *closing_notes(results)]))


def missing_row_notes(cells: Sequence[Cell], results: Results) -> list[str]:
    """Return a note that names the rows without a record, if there are any."""
    missing = [results.label("variant", cell.variant) for cell in cells if not results.has(cell)]
    return [f"Not run, and so not shown: {'; '.join(missing)}."] if missing else []


def _data_notes(record: Record, dataset: str) -> Iterator[str]:
    data = record.data
    for name, split, verb in (("test", "test", "tested"), ("dev_queries", "dev", "scored")):
        if name in data["samples"] and data["samples"][name]["rows"] < data["splits"][split]:
            yield f"{dataset} is {verb} on a fixed sample of {record.metrics['queries']:,} queries."
    if data["official_train_file"] is False:
        yield (
            f"The training file of {dataset} is not the official one: it has "
            f"{data['files']['train']['tuples']:,} tuples. Samples, novelty and full-data figures "
            "come from that file."
        )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names) - {""}))
