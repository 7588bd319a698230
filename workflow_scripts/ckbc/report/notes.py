"""What a reader must know about the runs behind an output, taken from their records."""

from collections.abc import Iterable, Iterator

from ckbc.evaluation.record import Record
from ckbc.report.results import Results

_ON_DEV = (
    "Scored on dev, which also picked the checkpoints and the constants. These figures are for "
    "choosing settings, and are no test results."
)


def setup_notes(results: Results) -> list[str]:
    records = results.records
    notes = [_ON_DEV] if results.context.on_dev else []
    notes += results.context.departures
    if records:
        generators = _listed(record.settings["model"] for record in records) or "none"
        retrievers = _listed(
            retriever["name"] for record in records if (retriever := record.settings["retriever"])
        )
        note = f"Generator: {generators}."
        notes.append(f"{note} Retriever: {retrievers}." if retrievers else note)
    if precisions := _listed(record.training.get("precision", "") for record in records):
        notes.append(f"Training precision: {precisions}.")
    for record in records:
        notes += _data_notes(record, results.label("dataset", record.dataset))
    if len(records) < results.expected:
        notes.append(f"Drawn from the runs finished so far: {len(records)} of {results.expected}.")
    return list(dict.fromkeys([*notes, *results.passed_over.values()]))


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
