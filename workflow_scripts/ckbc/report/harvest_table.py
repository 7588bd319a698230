"""The second paper's Table 1, and beneath it how far its critic can be trusted."""

from collections.abc import Iterator, Sequence
from typing import Any

from ckbc.experiments.cells import Cell
from ckbc.report.document import Block, Document, Entry, Line, Source, block_of
from ckbc.report.harvest_claims import comparisons, figures_reached
from ckbc.report.notes import missing_row_notes, setup_notes
from ckbc.report.results import (
    COUNTS,
    Results,
    cell_of,
    interval_columns,
    paper_numbers,
    row_label,
    with_interval,
)
from ckbc.report.verdicts import explained
from ckbc.report.words import join_words

COLUMNS = {
    "true_labelled": ("True", ".1f"),
    "accuracy": ("Critic accepts", ".1f"),
    "accuracy_novel": ("Of new triples", ".1f"),
    "novel_triples": ("Novelty", ".1f"),
    "novel_triples_folded": ("Folded", ".1f"),
    "quantity": ("Quantity", ",.0f"),
    "new_per_query": ("New a query", ".1f"),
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
_LEGEND = (
    "The per cent of triples that our critic accepts is more than is true. "
    "Novelty is the per cent not in the training set; folded, it ignores case, articles and "
    "plurals. Recall is the per cent of the queries' held-out true triples that were found, and "
    "words are per object."
)
_PAPER = (
    "The paper's rows are from gpt2-xl, on its whole knowledge base. Its accuracy, by a judge that "
    "it does not name, is shown only under a share that was labelled true: it does not compare "
    "with what our critic accepts."
)
_PAPERS_NAMES = {"true_labelled": "accuracy"}
_BY_OUR_CRITIC = {"accuracy", "accuracy_novel"}


def harvest_table(title: str, cells: Sequence[Cell], results: Results) -> Document:
    numbers = {
        (cell, metric): _numbers(cell, metric, cells, results)
        for cell in cells
        for metric in (*COLUMNS, "labelled", "candidates", "queries")
    }
    lines = [
        Line(
            row_label(cell, cells, results),
            [_entry(numbers[cell, key], cell, key, results) for key in COLUMNS],
            "the paper, with gpt2-xl",
        )
        for cell in cells
    ]
    heading = results.model_on_dataset(cells[0].model, cells[0].dataset)
    csv_rows = [results.csv_row(*key, **columns) for key, columns in numbers.items()]
    critic_blocks = []
    if results.records:
        record = results.records[0]
        heading += f", {record.metrics['queries']:,} {record.settings['queries']['split']} queries"
        assert record.critic
        checks = list(_critic_checks(record.critic))
        header = ["Check", "Per cent", "Count"]
        rows = [[label, *_share_text(share)] for _, label, share in checks]
        behind = {
            (row, 1): Source(
                [cell_of(record)],
                name,
                facts=[*zip(header, rows[row], strict=True)],
                title="The critic",
            )
            for row, (name, _, share) in enumerate(checks)
            if share
        }
        critic_blocks.append(
            Block(f"The critic: {record.critic['encoder']['name']}", header, rows, sources=behind)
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
    table = block_of(heading, [label for label, _ in COLUMNS.values()], lines)
    compared, differences = comparisons(cells, results)
    findings = [*figures_reached(cells, results), *compared] if table else []
    blocks = [
        block for block in (table, differences, *critic_blocks) if table and block and block.rows
    ]
    lead = [*_label_notes(cells, results), _LEGEND, *([_PAPER] if table and table.asides else [])]
    notes = [*explained({one.verdict for one in findings}), *_run_notes(cells, results)]
    notes += setup_notes(results)
    name = results.context.name
    return Document(name, title, blocks, notes, csv_rows, lead=lead, findings=findings)


def _numbers(cell: Cell, metric: str, cells: Sequence[Cell], results: Results) -> dict[str, Any]:
    paper = paper_numbers("harvest").get(
        (cell.dataset, cell.variant, _PAPERS_NAMES.get(metric, metric))
    )
    return interval_columns(results, cell, metric, cells) | {"paper": paper}


def _entry(numbers: dict[str, Any], cell: Cell, metric: str, results: Results) -> Entry:
    ours, paper = with_interval(numbers, COLUMNS[metric][1]), numbers["paper"]
    if ours is None:
        return Entry(None, blank="n/a")
    shown = paper is not None and metric not in _BY_OUR_CRITIC
    paper = format(paper, "," if metric in COUNTS else "g") if shown else None
    return Entry(ours, paper, Source([cell], metric, results.seeds(cell)))


def _label_notes(cells: Sequence[Cell], results: Results) -> Iterator[str]:
    counts = {record.metrics.get("labelled") for record in results.records} - {None}
    if results.sheet and counts:
        who = "They are model-labelled, by" if results.sheet.model_labelled else "Labels are by"
        yield (
            "True is the per cent labelled true, with its 95% interval, of triples drawn at random "
            f"from the row ({join_words(sorted(map(str, counts)), 'or')}). All rows' were "
            f"shuffled together, with no score in sight. {who} {results.sheet.labeller}, and "
            f"nothing learns from them. {results.sheet.criterion}"
        )
    elif results.records and not results.sheet:
        yield "How much is true was not measured. The target labelling draws a sheet for that."
    if results.unlabelled:
        rows = "; ".join(row_label(cell, cells, results) for cell in results.unlabelled)
        yield f"The labels are unfinished, or of another draw, and do not count for: {rows}."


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


def _run_notes(cells: Sequence[Cell], results: Results) -> Iterator[str]:
    yield from missing_row_notes(cells, results)
    if not any(record.judge for record in results.records):
        yield "The paper's Score was not measured. It needs a model at judge.url."
    tuned = (
        record for record in results.records if record.training.get("steps") and not record.caveat
    )
    counts = {record.training["triples_with_breaks"] for record in tuned}
    for count in sorted(filter(None, counts)):
        yield f"Training triples with a comma or a break, and so kept out of the texts: {count:,}."
    for record in results.records:
        label = results.label("variant", record.variant)
        if record.filter and record.filter["left_out"]:
            dropped = ", ".join(f"{n:,} {why}" for why, n in record.filter["left_out"].items())
            yield f"{label}: of {record.metrics['candidates']:,} candidates it drops {dropped}."
        if verifier := (record.filter or {}).get("verifier"):
            precision = f" in {verifier['precision']}" if verifier["precision"] else ""
            name = verifier["pretrained"]["name"]
            yield f"{label}: the verifier is {name}{precision}, with no labels."
        if judge := record.judge:
            yield (
                f"{label}: the Score is from {judge['rated']:,} ratings by {judge['model']}; "
                f"{judge['unparsed']:,} more replies gave none."
            )
