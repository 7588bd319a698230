"""Verifying a file: a `confidence` for each of its rows. Without a knowledge base, an audit."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from tabulate import tabulate

from ckbc.config.options import Serving
from ckbc.config.schema import Config, ModelEntry
from ckbc.evaluation.calibration import measures
from ckbc.formats.documents import Document
from ckbc.formats.notes import Note, with_note, write_with_note
from ckbc.formats.tables.rows import Rows, free_column_name
from ckbc.formats.writing import check_output_holds
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import Triple, to_triples
from ckbc.kb.wording import Wording
from ckbc.pipeline.filling.evidence import Verdict
from ckbc.pipeline.filling.opening import filler_over
from ckbc.pipeline.filling.quotes import Quote
from ckbc.pipeline.learning import DECIMALS, is_trivial, relearned
from ckbc.pipeline.preparing import lazy_model
from ckbc.pipeline.sending import RelationChoice
from ckbc.progress import counted, results

log = logging.getLogger(__name__)

_GUESSES_SHOWN = 20


class Inputs(NamedTuple):
    """What is verified, and what it is judged by."""

    rows: Rows
    kb: KnowledgeBase | None
    audited: KnowledgeBase | None
    """Without `kb`: the rows as a knowledge base, if they are one."""
    labels: Mapping[Triple, bool]
    note: Note
    documents: Sequence[Document] | None


def is_a_kb(rows: Rows) -> bool:
    """Return whether rows can be taken as mostly right. A model's proposals cannot."""
    are_proposals = {"score", "confidence", "cases"}.intersection(rows.table.column_names)
    labelled = zip(to_triples(rows.table), rows.labels, strict=True)
    return not are_proposals and any(all(one) and label is not False for one, label in labelled)


def verify(
    inputs: Inputs,
    config: Config,
    model: ModelEntry,
    options: Serving,
    out: Path | None,
    skip: Iterable[str] | None,
    about: str,
) -> pa.Table:
    """Return the rows with their confidences."""
    rows, kb, audited, labels, note, documents = inputs
    asked = to_triples(rows.table)
    if out:
        check_output_holds(out, (text for triple in asked for text in triple), len(asked))
    source = kb or audited
    known = source.triples if source else []
    relations = {triple.relation for triple in (*asked, *known, *labels) if all(triple)}
    stored = {name: text for name, text in note.templates.items() if name in relations}
    of_source = source.wording.templates if source else {}
    templates = {name: text for name, text in of_source.items() if name in relations} | stored
    wording = Wording.resolve(relations, templates=templates)
    wording = wording.changed(options.get("phrases"), options.get("templates"))
    _show_guesses(
        [f"{name}={text}" for name, text in wording.guesses().items() if name not in stored]
    )

    choice = RelationChoice.of(relations, skip=skip)
    is_asked = [triple.relation not in choice.skip for triple in asked]
    if not all(is_asked):
        log.info(f"Skipped, and left out of the result: {counted(is_asked.count(False), 'row')}.")
    asked = list(compress(asked, is_asked))
    labels = {one: label for one, label in labels.items() if one.relation not in choice.skip}
    choice = replace(choice, asked={triple.relation for triple in (*asked, *labels) if all(triple)})
    shown = choice.disclose(relations, model.server)
    known = [triple for triple in known if triple.relation in shown]

    lazy = lazy_model(config, model, config.verify.precision)
    filler = filler_over(known, wording, config, lazy, kb=source, about=about, documents=documents)
    findings = {}
    if audited and known:
        found = filler.audit()
        findings = dict(zip(to_triples(found), found.to_pylist(), strict=True))
    every = list(dict.fromkeys([*asked, *labels]))
    others = [triple for triple in every if triple not in findings]
    before = {triple: finding["confidence"] for triple, finding in findings.items()}
    before |= zip(others, filler.confidences(others), strict=True)
    whole = [triple for triple in every if all(triple)]
    verdicts = dict(zip(whole, filler.verdicts(whole), strict=documents is not None))
    for triple, verdict in verdicts.items():
        before[triple] = round(verdict.revised(before[triple]), DECIMALS)
        if verdict.instead:
            reason = f'{verdict.quote and verdict.quote.source} says "{verdict.instead}"'
            findings[triple] = {"suggestion": verdict.instead, "reason": reason}
        elif verdict.quote:
            findings.pop(triple, None)
    judged = [triple for triple in every if before[triple] or is_trivial(triple)]
    after = dict(
        zip(judged, relearned(judged, [before[one] for one in judged], labels), strict=True)
    )
    labels = {triple: label for triple, label in labels.items() if triple in after}
    if unjudged := sum(triple not in after for triple in asked):
        log.warning(f"With no usable reply from the server, and so no confidence: {unjudged:,}.")
    if labels:
        _show_measures(labels, [before[one] for one in labels], [after[one] for one in labels])
    elif not known:
        log.info("With no knowledge base to test on, `confidence` errs low. Name one with --kb.")
    if trivial := sum(map(is_trivial, asked)):
        log.warning(f"Lacking a part, or only restating the subject, and so given 0: {trivial:,}.")

    table = rows.table.filter(pa.array(is_asked, pa.bool_()))
    added = {"confidence": pa.array(list(map(after.get, asked)), pa.float64())}
    if documents is not None:
        said = [verdicts.get(one, Verdict("silent")) for one in asked]
        added["documents"] = pa.array([one.documents for one in said], pa.string())
        for at, name in enumerate(Quote._fields):
            added[name] = pa.array([one.quote and one.quote[at] for one in said], pa.string())
    if audited:
        for name in ("suggestion", "reason"):
            added[name] = pa.array([findings.get(one, {}).get(name) for one in asked], pa.string())
        added["cell"] = pa.array([audited.address(one) or None for one in asked], pa.string())
    for name, column in added.items():
        if name in table.column_names:
            earlier = free_column_name(f"earlier_{name}", table.column_names)
            log.info(f"The input's own `{name}` is kept as `{earlier}`.")
            table = table.rename_columns({name: earlier})
        table = table.append_column(name, column)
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
