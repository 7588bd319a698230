"""The public functions that find new triples for a knowledge base, and tell true from false."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import pyarrow as pa
from pydantic import Field

from ckbc.config.options import (
    Answering,
    Confidence,
    File,
    Files,
    Flag,
    Labels,
    Names,
    NamesOrFile,
    Number,
    Pair,
    Serving,
    Source,
    Subjects,
    Text,
    checked,
    file_path,
    path_of,
    public,
)
from ckbc.errors import LOADING, CkbcError
from ckbc.formats.outputs import writes_from
from ckbc.kb.text import normalise_space
from ckbc.progress import counted, results

if TYPE_CHECKING:
    from ckbc.config.read_options import ReadOptions
    from ckbc.formats.documents import Document
    from ckbc.pipeline.gaps import FillPlan
    from ckbc.pipeline.sending import RelationChoice

log = logging.getLogger(__name__)


@public
@writes_from("kb", "new", "gaps", "docs")
def fill(
    kb: Source,
    out: File | None = None,
    *,
    merged: File | None = None,
    docs: Files | None = None,
    about: Text | None = None,
    new: NamesOrFile | None = None,
    gaps: Source | None = None,
    relations: Names | None = None,
    skip: Names | None = None,
    send: Names | None = None,
    one: Names | None = None,
    many: Names | None = None,
    closed: Names | None = None,
    open: Names | None = None,
    list_gaps: Flag = False,
    n: Number | None = None,
    min_confidence: Confidence | None = None,
    **options: Unpack[Answering],
) -> pa.Table:
    """Fill a knowledge base's gaps and add new subjects, with no training.

    It first tests itself on known cells, as `backtest` does. The result has triples that the
    knowledge base lacks, each with its `confidence`, the model's log-probability as `score`, and
    its `cases`. The model is by default SmolLM2-1.7B-Instruct.

    Example:
        ckbc.fill("kb.xlsx", "new.parquet", new=["hurdy-gurdy", "theorbo"])

    Args:
        kb: The knowledge base.
        out: The file to write. An interrupted call goes on where it stopped.
        merged: Write a copy of the knowledge base with all of them added, as `merge` would.
        docs: Files or folders of text, Markdown, HTML, PDF, Word or JSON Lines to read answers
            in. The model is then by default SmolLM3-3B, and a server is sent passages.
        about: What the knowledge base is about, for the model.
        new: Subjects to add.
        gaps: Subjects and relations to ask, in place of the gaps that it finds.
        relations: Ask only these, and each of them of each new subject. A server is sent no others.
        skip: Relations that are neither asked, nor shown to a model, nor sent to a server.
        send: Further relations, or `all`, that a server may be sent beside those asked.
        one: Relations that have one object for a subject, whatever the triples suggest.
        many: Likewise, those that have several.
        closed: Likewise, those whose objects come from a small vocabulary.
        open: Likewise, those whose objects do not.
        list_gaps: Generate nothing, and give the subjects and relations that would be asked.
        n: The most objects for a relation that has several; by default all that are likely.
        min_confidence: Leave a gap empty where nothing is this likely to be true; by default 0.7.
    """
    from ckbc.api.files import merge
    from ckbc.config.recipes import fill_options
    from ckbc.formats.merging import check_merge_output
    from ckbc.formats.writing import output_path, write_table

    target = None if out is None else output_path(out, kb, new, gaps)
    if merged is not None:
        if not (source := path_of(kb)) or list_gaps:
            raise CkbcError("--merged needs a knowledge base in a file, and no --list-gaps.")
        check_merge_output(source, file_path(merged), target or path_of(new) or path_of(gaps))
    options = fill_options(options, n, min_confidence, bool(docs))
    overrides = {"one": one, "many": many, "closed": closed, "open": open}
    plan, choice = _plan(kb, options, overrides, relations, skip, send, new, gaps)
    results.info(plan.schema())
    if list_gaps:
        if target:
            write_table(plan.as_table(), target)
        return plan.as_table()

    from ckbc.pipeline.filling.opening import open_filler
    from ckbc.pipeline.jobs import fill as job

    job.check_plan(plan, target)
    table = job.fill(
        plan,
        open_filler(plan.kb, options, plan.kinds, choice, about or "", _documents(docs)),
        target,
    )
    if merged is not None and source and len(table):
        log.info(f"Wrote {merged}: {merge(source, table, merged).summary()}")
    return table


@public
def backtest(
    kb: Source,
    *,
    docs: Files | None = None,
    about: Text | None = None,
    new: NamesOrFile | None = None,
    relations: Names | None = None,
    skip: Names | None = None,
    send: Names | None = None,
    one: Names | None = None,
    many: Names | None = None,
    closed: Names | None = None,
    open: Names | None = None,
    min_confidence: Confidence | None = None,
    **options: Unpack[Answering],
) -> pa.Table:
    """Tell how well each relation can be filled, by hiding known cells and filling them.

    A row of the result says how many cells were `tested`, in how many the best answer was `right`,
    the same for the `commonest` value and the most `similar_row`, and how many of the relation's
    `gaps` are `expected` to be filled. What the model answers is cached, for `fill` too.

    Example:
        ckbc.backtest("kb.xlsx", model="smollm2_360m_instruct").to_pylist()

    Args:
        kb: The knowledge base.
        docs: Files or folders of text, Markdown, HTML, PDF, Word or JSON Lines to read answers
            in. The model is then by default SmolLM3-3B, and a server is sent passages.
        about: What the knowledge base is about, for the model.
        new: Subjects to add, for which it also tests with the whole row hidden.
        relations: Test only these. A server is sent no others.
        skip: Relations that are neither tested, nor shown to a model, nor sent to a server.
        send: Further relations, or `all`, that a server may be sent beside those tested.
        one: Relations that have one object for a subject, whatever the triples suggest.
        many: Likewise, those that have several.
        closed: Likewise, those whose objects come from a small vocabulary.
        open: Likewise, those whose objects do not.
        min_confidence: Expect a gap to be filled from this confidence; by default 0.7.
    """
    from ckbc.config.recipes import fill_options
    from ckbc.pipeline.filling.opening import open_filler
    from ckbc.pipeline.jobs import fill as job

    options = fill_options(options, None, min_confidence, bool(docs))
    overrides = {"one": one, "many": many, "closed": closed, "open": open}
    plan, choice = _plan(kb, options, overrides, relations, skip, send, new)
    filler = open_filler(plan.kb, options, plan.kinds, choice, about or "", _documents(docs))
    return job.backtest(plan, filler, list(relations or ()))


@public
@writes_from("kb", "subjects")
def harvest(
    kb: Source,
    out: File | None = None,
    *,
    subjects: Subjects | None = None,
    relations: Names | None = None,
    skip: Names | None = None,
    send: Names | None = None,
    tune: Flag = False,
    keep: Annotated[float, Field(gt=0, le=1)] | None = None,
    min_score: Confidence | None = None,
    verify: Flag | None = None,
    min_confidence: Confidence | None = None,
    seed: int | None = None,
    **options: Unpack[Answering],
) -> pa.Table:
    """Find many new triples for a knowledge base's subjects and relations.

    It samples from an untuned model, by default SmolLM2-1.7B, and keeps what the verifier believes.
    The result has the best first, with `confidence`, a `score` from 0 to 1, and `cases`.

    Example:
        ckbc.harvest("kb.xlsx", "new.xlsx", relations=["UsedFor"])

    Args:
        kb: The knowledge base.
        out: The file to write. An interrupted call goes on where it stopped.
        subjects: Only these subjects, or those in this file.
        relations: Only these relations. With `subjects`, each is asked of each subject. A server is
            sent no others.
        skip: Relations that are neither asked, nor shown to a model, nor sent to a server.
        send: Further relations, or `all`, that a server may be sent beside those asked.
        tune: Follow the second paper: tune a prefix for GPT-2, search with p-DBS, and verify only
            if asked.
        keep: Before any verifying, keep this best-scored share of the candidates.
        min_score: Or keep those with at least this score.
        verify: Whether to give each triple a `confidence`, and to choose by that.
        min_confidence: Keep those that reach this: by default 0.78, or with `tune` 0.5.
        seed: Picks the samples, the contexts and the data order.
    """
    from ckbc.config.recipes import harvest_recipe
    from ckbc.formats.inputs import Input, options_for
    from ckbc.formats.reading import read_kb
    from ckbc.formats.writing import output_path
    from ckbc.pipeline.sending import RelationChoice, with_only

    target = None if out is None else output_path(out, kb, subjects)
    recipe = harvest_recipe(options, tune, seed, keep, min_score, verify, min_confidence)
    file = path_of(subjects)
    for_kb, for_subjects = options_for(options, Input(kb), Input(file, "subjects"))
    read = read_kb(kb, for_kb).reworded(options["phrases"], options["templates"])
    if file and not file.exists() and str(file) in read.table["subject"].to_pylist():
        subjects = [str(file)]  # It only looks like a file.
    queries = read.queries(_subjects(subjects, for_subjects), list(relations or ()))
    choice = RelationChoice.of(read.relations, asked=relations, send=send, skip=skip)
    queries = choice.without_skipped(queries)
    if not queries:
        raise CkbcError("These subjects have only skipped relations. Name some with --relations.")
    verifier = recipe.verifier.server if recipe.variant.verified else None
    read = with_only(read, choice.disclose(read.relations, recipe.model.server, verifier))
    with LOADING:
        from ckbc.pipeline.jobs import harvest as job

    return job.harvest(read, queries, recipe, target)


@public
@writes_from("triples", "kb", "labelled", "docs")
def verify(
    triples: Source,
    out: File | None = None,
    *,
    kb: Source | None = None,
    docs: Files | None = None,
    about: Text | None = None,
    labelled: Labels | None = None,
    skip: Names | None = None,
    seed: int | None = None,
    **options: Unpack[Serving],
) -> pa.Table:
    """Give triples a `confidence`, their chance of being true. Without `kb`, find a file's errors.

    The result has the input's rows in their order, with their other columns. An audit adds each
    triple's `cell`, and for a doubt its `reason` and any `suggestion`. What the model read is
    cached, so an interrupted call goes on, and one with more labels needs no model. The model is
    causal, and by default SmolLM2-1.7B-Instruct.

    Example:
        ckbc.verify("predictions.jsonl", kb="kb.xlsx").sort_by("confidence")

    Args:
        triples: The triples to judge.
        out: The file to write.
        kb: A knowledge base to learn from; by default the triples themselves.
        docs: Files or folders of text, Markdown, HTML, PDF, Word or JSON Lines to read answers
            in. The model is then by default SmolLM3-3B, and a server is sent passages.
        about: What the knowledge base is about, for the model.
        labelled: Learn from these too: triples with a `label` column, or a review store. In Python
            also a dict from triple to True or False.
        skip: Relations to leave out: no model or server sees them, and the result lacks them.
        seed: Picks the triples to learn from.
    """
    from ckbc.config.recipes import config_with, given, model_entry
    from ckbc.formats.inputs import Input, options_for
    from ckbc.formats.notes import note_in, note_on
    from ckbc.formats.reading import read_kb, read_rows
    from ckbc.formats.rereading import describe_rows, read_as_before
    from ckbc.formats.writing import output_path
    from ckbc.kb.triples import to_queries
    from ckbc.pipeline.jobs import verify as job
    from ckbc.review.outcomes import noted_kb, read_labels, store_path

    target = None if out is None else output_path(out, triples, kb, labelled)
    config = config_with(options, {"verify": given(seed=seed)})
    default = config.fill.reader if docs else config.verify.model
    model = model_entry(config, options["model"], default, options["server"])
    for_triples, for_kb, for_labels = options_for(
        options,
        Input(triples, "kb" if kb is None else "triples"),
        Input(kb),
        Input(None if store_path(labelled) else path_of(labelled), "triples"),
    )
    note = note_in(triples)
    known = None if kb is None else read_as_before(kb, for_kb, note.kb or noted_kb(labelled))
    rows, path = read_rows(triples, for_triples), path_of(triples)
    log.info(f"{path.name if path else 'The triples'}: {counted(len(rows.table), 'row')}")
    labels = {} if labelled is None else read_labels(labelled, for_labels)
    if known:
        # A cell is remembered as it was when its candidates were proposed.
        now = note_on(known, to_queries(rows.table))
        note.kb, note.cells, note.id = now.kb, now.cells | note.cells, note.id or now.id
    elif not note.kb:
        note.kb = describe_rows(triples, for_triples, rows)
    audited = None
    if not known and job.is_a_kb(rows):
        audited = read_kb(triples, for_triples) if path else read_kb(rows.table, for_triples)
    inputs = job.Inputs(rows, known, audited, labels, note, _documents(docs))
    return job.verify(inputs, config, model, options, target, skip, about or "")


def _plan(
    kb: Source,
    options: Answering,
    overrides: Mapping[str, Names | None],
    relations: Names | None,
    skip: Names | None,
    send: Names | None,
    new: NamesOrFile | None,
    gaps: Source | None = None,
) -> "tuple[FillPlan, RelationChoice]":
    """Read the inputs of `fill` or `backtest`, and plan what to ask."""
    from ckbc.config.recipes import complete_recipe
    from ckbc.formats.inputs import Input, options_for
    from ckbc.formats.reading import read_kb
    from ckbc.pipeline.gaps import kinds_of, plan_fill
    from ckbc.pipeline.sending import RelationChoice

    complete_recipe(options)  # A mistake in these is told first.
    inputs = Input(kb), Input(path_of(new), "subjects"), Input(gaps, "queries")
    for_kb, for_new, for_gaps = options_for(options, *inputs)
    read = read_kb(kb, for_kb).reworded(options["phrases"], options["templates"])
    kinds = kinds_of(read, **overrides)
    pairs = None if gaps is None else _pairs(gaps, for_gaps)
    plan = plan_fill(read, kinds, _subjects(new, for_new), pairs, list(relations or ()))
    choice = RelationChoice.of(kinds, asked=relations, send=send, skip=skip)
    plan = replace(
        plan,
        kinds={name: kind for name, kind in plan.kinds.items() if name not in choice.skip},
        gaps=choice.without_skipped(plan.gaps),
        of_new_subjects=choice.without_skipped(plan.of_new_subjects),
    )
    return plan, choice


def _documents(paths: Any) -> "list[Document] | None":
    from ckbc.formats.documents import read_documents

    return read_documents(paths) if paths else None


def _subjects(given: NamesOrFile | None, reading: "ReadOptions") -> list[str]:
    from ckbc.formats.reading import read_subjects

    if isinstance(given, str | PathLike):
        return list(dict.fromkeys(read_subjects(file_path(given), reading)))
    return list(dict.fromkeys(map(normalise_space, given or ())))


def _pairs(gaps: Any, reading: "ReadOptions") -> list[Pair]:
    from ckbc.formats.reading import read_queries

    if path := path_of(gaps):
        return list(read_queries(path, reading))
    if isinstance(gaps, pa.Table):
        gaps = [(row.get("subject"), row.get("relation")) for row in gaps.to_pylist()]
    return [checked("gap", pair, Pair) for pair in gaps]
