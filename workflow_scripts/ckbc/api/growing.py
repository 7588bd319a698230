"""The public functions that find new triples for a knowledge base, and tell true from false."""

import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack, cast

import pyarrow as pa
from pydantic import Field

from ckbc.api.options import Asking, Filling, Verifying, WithDocuments
from ckbc.config.options import (
    Confidence,
    File,
    Flag,
    Labels,
    Names,
    NamesOrFile,
    Number,
    Pair,
    Source,
    Subjects,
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
    from ckbc.pipeline.filling.filler import Filler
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
    gaps: Source | None = None,
    list_gaps: Flag = False,
    n: Number | None = None,
    **options: Unpack[Filling],
) -> pa.Table:
    """Fill a knowledge base's gaps and add new subjects, with no training.

    It first runs a `backtest` on known cells, which calibrates the confidences. The result has a
    row for each new triple, with its `confidence`, the model's log-probability as `score`, and the
    `cases` that the model was shown. The default model is SmolLM2-1.7B-Instruct.

    Example:
        ckbc.fill("kb.xlsx", "new.parquet", new=["hurdy-gurdy", "theorbo"])

    Args:
        kb: The knowledge base.
        out: The file for the new triples. An interrupted call resumes where it stopped.
        merged: Write a copy of the knowledge base with all new triples added, as `merge` would.
        gaps: The (subject, relation) pairs to ask, in place of the knowledge base's own gaps.
        list_gaps: Only list the subjects and relations that would be asked. No model is loaded.
        n: The most objects for a relation that has several; by default all that are likely.
    """
    from ckbc.api.files import merge
    from ckbc.formats.merging import check_merge_output
    from ckbc.formats.writing import output_path, write_table

    inputs = [kb, options["new"], gaps, *_document_paths(options)]
    target = None if out is None else output_path(out, *inputs)
    if merged is not None:
        if not (source := path_of(kb)) or list_gaps:
            raise CkbcError("--merged needs a knowledge base in a file, and no --list-gaps.")
        if target and target.resolve() == file_path(merged).resolve():
            raise CkbcError(f"--out and --merged both name {merged}. Give each a file of its own.")
        check_merge_output(source, file_path(merged), *map(path_of, inputs))
    options = _with_fill_config(options, n)
    plan, choice = _plan(kb, options, gaps)
    results.info(plan.schema())
    if list_gaps:
        if target:
            write_table(plan.as_table(), target)
        return plan.as_table()

    from ckbc.pipeline.jobs import fill as job

    job.check_plan(plan, target)
    table = job.fill(plan, _filler(plan, choice, options), target)
    if merged is not None and source and len(table):
        log.info(f"Wrote {merged}: {merge(source, table, merged).summary()}")
    return table


@public
def backtest(kb: Source, **options: Unpack[Filling]) -> pa.Table:
    """Measure how well each relation can be filled, by hiding known cells and filling them.

    Each row of the result gives the number of cells `tested`, and in how many the best answer was
    `right`. The baselines `commonest` and `similar_row` copy the commonest value and that of the
    most similar row. Of the relation's `gaps`, `expected` are likely to be filled. The model's
    answers are cached, and `fill` reuses them.

    Example:
        ckbc.backtest("kb.xlsx", model="smollm2_360m_instruct").to_pylist()

    Args:
        kb: The knowledge base.
    """
    from ckbc.pipeline.jobs import fill as job

    options = _with_fill_config(options, None)
    plan, choice = _plan(kb, options)
    return job.backtest(plan, _filler(plan, choice, options), list(options["relations"] or ()))


@public
@writes_from("kb", "subjects")
def harvest(
    kb: Source,
    out: File | None = None,
    *,
    subjects: Subjects | None = None,
    relations: Names | None = None,
    tune: Flag = False,
    keep: Annotated[float, Field(gt=0, le=1)] | None = None,
    min_score: Confidence | None = None,
    verify: Flag | None = None,
    min_confidence: Confidence | None = None,
    seed: int | None = None,
    **options: Unpack[Asking],
) -> pa.Table:
    """Find many new triples for a knowledge base's subjects and relations.

    It samples objects from an untuned model, by default SmolLM2-1.7B, and keeps those that pass
    verification. The result has the best triples first, each with its `confidence`, a `score` from
    0 to 1, and the `cases` that the model was shown.

    Example:
        ckbc.harvest("kb.xlsx", "new.xlsx", relations=["UsedFor"])

    Args:
        kb: The knowledge base.
        out: The file to write. An interrupted call resumes where it stopped.
        subjects: Ask only these subjects, or those in this file.
        relations: Ask only these relations. With `subjects`, each is asked of each subject. A
            server is sent no others.
        tune: Tune a prefix for GPT-2 and search with p-DBS, as the harvesting paper does. The
            triples are then verified only on request.
        keep: The share of the candidates to keep, by score, before any verification.
        min_score: Keep the candidates with at least this score, in place of a share.
        verify: Whether to give each triple a `confidence`, and to choose by that.
        min_confidence: The least confidence to keep; by default 0.78, or with `tune` 0.5.
        seed: The random seed for the samples, the contexts and the data order.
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
    choice = RelationChoice.of(
        read.relations, asked=relations, send=options["send"], skip=options["skip"]
    )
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
    labelled: Labels | None = None,
    skip: Names | None = None,
    seed: int | None = None,
    **options: Unpack[Verifying],
) -> pa.Table:
    """Give triples a `confidence`, their chance of being true. Without `kb`, find a file's errors.

    The result has the input's rows and columns, in their order. An audit of a knowledge base adds
    each triple's `cell`, and for a suspect one a `reason` and any `suggestion`. The model's outputs
    are cached, so an interrupted call resumes, and a rerun with more labels needs no model. The
    model must be causal; the default is SmolLM2-1.7B-Instruct.

    Example:
        ckbc.verify("predictions.jsonl", kb="kb.xlsx").sort_by("confidence")

    Args:
        triples: The triples to verify.
        out: The file to write.
        kb: A knowledge base to learn from; by default the triples themselves.
        labelled: Learn from these too: triples with a `label` column, or a review store. In Python
            also a dict from triple to True or False.
        skip: Relations to leave out: no model or server sees them, and the result lacks them.
        seed: The random seed for choosing the triples to learn from.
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

    target = (
        None if out is None else output_path(out, triples, kb, labelled, *_document_paths(options))
    )
    config = config_with(options, {"verify": given(seed=seed)})
    default = config.fill.reader if options["docs"] else config.verify.model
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
    inputs = job.Inputs(rows, known, audited, labels, note, _documents(options))
    return job.verify(inputs, config, model, options, target, skip, options["about"] or "")


def _with_fill_config(options: Filling, n: int | None) -> Filling:
    from ckbc.config.recipes import fill_options

    return cast(Filling, fill_options(options, n, options["min_confidence"], bool(options["docs"])))


def _plan(
    kb: Source, options: Filling, gaps: Source | None = None
) -> "tuple[FillPlan, RelationChoice]":
    """Read the inputs of `fill` or `backtest`, and plan what to ask."""
    from ckbc.config.recipes import complete_recipe
    from ckbc.formats.inputs import Input, options_for
    from ckbc.formats.reading import read_kb
    from ckbc.pipeline.gaps import kinds_of, plan_fill
    from ckbc.pipeline.sending import RelationChoice

    complete_recipe(options)  # Report a mistake in the settings before reading.
    new, relations = options["new"], options["relations"]
    inputs = Input(kb), Input(path_of(new), "subjects"), Input(gaps, "queries")
    for_kb, for_new, for_gaps = options_for(options, *inputs)
    read = read_kb(kb, for_kb).reworded(options["phrases"], options["templates"])
    kinds = kinds_of(
        read,
        one=options["one"],
        many=options["many"],
        closed=options["closed"],
        open=options["open"],
    )
    pairs = None if gaps is None else _pairs(gaps, for_gaps)
    plan = plan_fill(read, kinds, _subjects(new, for_new), pairs, list(relations or ()))
    choice = RelationChoice.of(kinds, asked=relations, send=options["send"], skip=options["skip"])
    plan = replace(
        plan,
        kinds={name: kind for name, kind in plan.kinds.items() if name not in choice.skip},
        gaps=choice.without_skipped(plan.gaps),
        of_new_subjects=choice.without_skipped(plan.of_new_subjects),
    )
    return plan, choice


def _filler(plan: "FillPlan", choice: "RelationChoice", options: Filling) -> "Filler":
    from ckbc.pipeline.filling.opening import open_filler

    about = options["about"] or ""
    return open_filler(plan.kb, options, plan.kinds, choice, about, _documents(options))


def _document_paths(options: WithDocuments) -> list[Path]:
    return cast(list[Path], options["docs"] or [])  # `public` has made them so.


def _documents(options: WithDocuments) -> "list[Document] | None":
    from ckbc.formats.documents import read_documents

    return read_documents(paths) if (paths := _document_paths(options)) else None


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
