"""Verifying a file: a `confidence` for each of its rows. Without a knowledge base, an audit."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path

import pyarrow as pa
from tabulate import tabulate

from ckbc.config.options import Serving
from ckbc.config.schema import Config, ModelEntry
from ckbc.evaluation.calibration import measures
from ckbc.formats.notes import Note, with_note, write_with_note
from ckbc.formats.tables.rows import Rows, free_column_name
from ckbc.formats.writing import check_output_holds
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import Triple, to_triples
from ckbc.kb.wording import Wording
from ckbc.pipeline.learning import is_trivial
from ckbc.pipeline.preparing import SCALE_IS_A_GUESS, open_verifier
from ckbc.pipeline.sending import RelationChoice
from ckbc.progress import counted, results

log = logging.getLogger(__name__)

_GUESSES_SHOWN = 20


def verify(
    rows: Rows,
    kb: KnowledgeBase | None,
    labels: Mapping[Triple, bool],
    note: Note,
    config: Config,
    model: ModelEntry,
    options: Serving,
    out: Path | None,
    skip: Iterable[str] | None = None,
) -> pa.Table:
    """Return the rows with their confidences. Without `kb`, the rows are the knowledge base."""
    asked = to_triples(rows.table)
    if out:
        check_output_holds(out, (text for triple in asked for text in triple), len(asked))
    if kb:
        known = kb.triples
    else:
        known = [one for one, label in zip(asked, rows.labels, strict=True) if label is not False]
    relations = {triple.relation for triple in (*asked, *known, *labels) if all(triple)}
    stored = {name: text for name, text in note.templates.items() if name in relations}
    wording = Wording.resolve(relations, templates=stored)
    wording = wording.changed(options.get("phrases"), options.get("templates"))
    _show_guesses(
        [f"{name}={text}" for name, text in wording.guesses().items() if name not in stored]
    )

    choice = RelationChoice.of(relations, skip=skip)
    is_asked = [triple.relation not in choice.skip for triple in asked]
    if not all(is_asked):
        log.info(f"Skipped, and left out of the result: {counted(is_asked.count(False), 'row')}.")
    asked = list(compress(asked, is_asked))
    known = [triple for triple in known if triple.relation not in choice.skip]
    labels = {one: label for one, label in labels.items() if one.relation not in choice.skip}
    choice.disclose((triple.relation for triple in (*asked, *labels) if all(triple)), model.server)

    verifier = open_verifier(config, model, wording, known)
    confidences = verifier.confidences([*asked, *labels], labels)
    if labels:
        _show_measures(labels, verifier.confidences(list(labels)), confidences[len(asked) :])
    else:
        log.info(SCALE_IS_A_GUESS)
    if trivial := sum(map(is_trivial, asked)):
        log.warning(f"Lacking a part, or only restating the subject, and so given 0: {trivial:,}.")

    table = rows.table.filter(pa.array(is_asked, pa.bool_()))
    if "confidence" in table.column_names:
        earlier = free_column_name("earlier_confidence", table.column_names)
        log.info(f"The input's own `confidence` is kept as `{earlier}`.")
        table = table.rename_columns({"confidence": earlier})
    table = table.append_column("confidence", pa.array(confidences[: len(asked)], pa.float64()))
    table = with_note(table, note.model_copy(update={"templates": wording.templates}))
    if out:
        write_with_note(table, out)
    return table


def _show_guesses(guesses: Sequence[str]) -> None:
    if guesses:
        hidden = len(guesses) - _GUESSES_SHOWN
        lines = [*guesses[:_GUESSES_SHOWN], *([f"and {hidden:,} more"] if hidden > 0 else [])]
        heading = "Relations are worded so. Fix any that reads badly with --template:"
        log.info("\n  ".join([heading, *lines]))


def _show_measures(
    labels: Mapping[Triple, bool], without: Sequence[float], held_out: Sequence[float]
) -> None:
    rows = []
    named = {"Without the labels": without, "With them, on held-out subjects": held_out}
    for name, confidences in named.items():
        measured = measures(confidences, list(labels.values()))
        rows.append([name, *map(measured.get, ("auc", "f1", "calibration_error"))])
    header = ["On the labelled triples", "AUC", "F1", "Calibration error"]
    results.info(tabulate(rows, header, floatfmt=".1f", missingval="-") + "\n")
