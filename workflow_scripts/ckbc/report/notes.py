"""What a reader must know about the runs behind an output, taken from their records."""

from collections.abc import Iterable, Iterator

from ckbc.evaluation.record import Record
from ckbc.report.results import Results


def setup_notes(results: Results) -> list[str]:
    records = results.records
    notes = list(results.context.departures)
    if records:
        generators = _listed(record.settings["model"] for record in records) or "none"
        retrievers = _listed(
            retriever["name"] for record in records if (retriever := record.settings["retriever"])
        )
        notes.append(f"Generator: {generators}." + f" Retriever: {retrievers}." * bool(retrievers))
    if precisions := _listed(record.training.get("precision", "") for record in records):
        notes.append(f"Training precision: {precisions}.")
    for record in records:
        notes += _data_notes(record, results.label("dataset", record.dataset))
    if len(records) < results.expected:
        notes.append(
            f"Drawn from the runs finished so far: {len(records)} of {results.expected}. "
            "The others are missing, or were run with other settings."
        )
    return list(dict.fromkeys(notes))


def _data_notes(record: Record, dataset: str) -> Iterator[str]:
    data = record.data
    if "test" in data["samples"] and data["samples"]["test"]["rows"] < data["splits"]["test"]:
        yield f"{dataset} is tested on a fixed sample of {record.metrics['queries']:,} queries."
    if data["official_train_file"] is False:
        yield (
            f"The training file of {dataset} is not the official one: it has "
            f"{data['files']['train']['tuples']:,} tuples. Samples, novelty and full-data figures "
            "come from that file."
        )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names) - {""}))
