"""The second paper's Table 1, and beneath it how far its critic can be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from ckbc.experiments.cells import Cell
from ckbc.report.document import Block, Document
from ckbc.report.results import Estimate, Results, paper_numbers, setup_notes
from ckbc.report.tables import NOT_RUN

COLUMNS = {
    "accuracy": ("Accuracy", ".1f"),
    "accuracy_novel": ("Of new triples", ".1f"),
    "novel_triples": ("Novelty", ".1f"),
    "novel_triples_folded": ("Folded", ".1f"),
    "quantity": ("Quantity", ",.0f"),
    "recall": ("Recall", ".1f"),
    "words_per_object": ("Words", ".2f"),
    "score": ("Score", ".2f"),
}
_LABELLED = {
    "dev": "Right on the labelled dev rows, which set its threshold",
    "dev2": "Right on the labelled dev2 rows",
    "test": "Right on the labelled test rows",
}
_KINDS = {
    "true": "Accepts: true test triples",
    "random_subject": "Accepts: those with a random subject",
    "random_object": "Accepts: with a random object",
    "object_of_the_relation": "Accepts: with a random object of the relation",
    "other_relation": "Accepts: under another relation",
    "swapped": "Accepts: with the ends swapped",
    "repeated": "Accepts: with the subject as object",
    "run_on": "Accepts: with an object that runs on",
}
_LEGEND = [
    "Accuracy is the per cent of triples that our critic accepts, and novelty the per cent not in "
    "the training set; folded, it ignores case, articles and plurals. Recall is the per cent of "
    "the queries' held-out true triples that were found, and words are per object.",
]
_PAPER = (
    "In brackets: the paper's number, from gpt2-xl and a judge that it does not name. Compare our "
    "rows with one another, and take the paper's as context."
)


def harvest_table(title: str, cells: Sequence[Cell], results: Results) -> Document:
    estimates = {
        (cell, metric): replace(
            results.estimate(cell, metric, cells),
            paper=paper_numbers("harvest").get((cell.dataset, cell.variant, metric)),
        )
        for cell in cells
        for metric in (*COLUMNS, "candidates", "queries")
    }
    rows = [
        [results.label("variant", cell.variant)]
        + [_text(estimates[cell, metric], form) for metric, (_, form) in COLUMNS.items()]
        for cell in cells
    ]
    heading = results.model_on_dataset(cells[0].model, cells[0].dataset)
    csv_rows = [results.csv_row(*key, **asdict(estimate)) for key, estimate in estimates.items()]
    critic_blocks = []
    if results.records:
        record = results.records[0]
        heading += f", {record.metrics['queries']:,} {record.settings['queries']['split']} queries"
        assert record.critic
        checks = list(_critic_checks(record.critic))
        header = ["Check", "Per cent", "Count"]
        lines = [[label, *_share_text(share)] for _, label, share in checks]
        behind = {
            (row, 1): [cells[0]._replace(variant=record.variant)] for row in range(len(lines))
        }
        critic_blocks.append(
            Block(f"The critic: {record.critic['encoder']['name']}", header, lines, sources=behind)
        )
        csv_rows += [
            results.csv_row(
                cells[0]._replace(variant="critic"),
                name,
                value=share and share["per_cent"],
                of=share and share["of"],
            )
            for name, _, share in checks
        ]
    sources = {
        (row, column + 1): [cell]
        for row, cell in enumerate(cells)
        for column in range(len(COLUMNS))
    }
    table = Block(
        heading, ["System", *(label for label, _ in COLUMNS.values())], rows, sources=sources
    )
    paper = [_PAPER] if any(estimate.paper for estimate in estimates.values()) else []
    notes = [*_LEGEND, *paper, *_run_notes(results), *setup_notes(results)]
    return Document(results.context.name, title, [table, *critic_blocks], notes, csv_rows)


def _text(estimate: Estimate, form: str) -> str:
    ours = NOT_RUN if estimate.value is None else format(estimate.value, form)
    return ours if estimate.paper is None else f"{ours} ({estimate.paper:,g})"


def _critic_checks(critic: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
    for split, label in _LABELLED.items():
        if split == "test" or split in critic["accuracy"]:
            yield f"critic_accuracy_{split}", label, critic["accuracy"].get(split)
    for kind, share in critic["accepted"].items():
        yield f"critic_accepts_{kind}", _KINDS[kind], share


def _share_text(share: dict[str, Any] | None) -> list[str]:
    if share is None:
        return ["not measured", ""]
    return [f"{share['per_cent']:.1f}", f"{share['count']:,} of {share['of']:,}"]


def _run_notes(results: Results) -> Iterator[str]:
    if not any(record.judge for record in results.records):
        yield f"{NOT_RUN} marks what was not measured. The Score needs a model at judge.url."
    tuned = [record for record in results.records if record.training.get("steps")]
    if earlier := [record for record in tuned if "method_version" not in record.training]:
        labels = "; ".join(results.label("variant", record.variant) for record in earlier)
        yield (
            "Tuned before a correction, with commas in some contexts, and with the contexts' "
            f"objects in the dev loss: {labels}."
        )
    counts = {record.training["triples_with_breaks"] for record in tuned if record not in earlier}
    for count in sorted(filter(None, counts)):
        yield f"Training triples with a comma or a break, and so kept out of the texts: {count:,}."
    for record in results.records:
        label = results.label("variant", record.variant)
        if record.filter and record.filter["left_out"]:
            dropped = ", ".join(f"{n:,} {why}" for why, n in record.filter["left_out"].items())
            yield f"{label}: of {record.metrics['candidates']:,} candidates it drops {dropped}."
        if judge := record.judge:
            yield (
                f"{label}: the Score is from {judge['rated']:,} ratings by {judge['model']}; "
                f"{judge['unparsed']:,} more replies gave none."
            )
