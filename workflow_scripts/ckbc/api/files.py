"""The public functions that need no model: reading, converting, merging and scoring."""

import logging
from typing import TYPE_CHECKING, Any, Literal, Unpack

import pyarrow as pa

from ckbc.config.options import File, Flag, Number, Reading, Source, file_path, path_of, public
from ckbc.errors import CkbcError
from ckbc.formats.outputs import writes_from
from ckbc.progress import counted

if TYPE_CHECKING:
    from ckbc.formats.changes import Merged

logger = logging.getLogger(__name__)


@public
def read_triples(kb: Source, **options: Unpack[Reading]) -> pa.Table:
    """Read a knowledge base into a table with the text columns subject, relation and object.

    Example:
        ckbc.read_triples("export.csv", columns=["term", "link", "value"], encoding="cp1252")

    Args:
        kb: A file in any supported format, an Arrow table, or (subject, relation, object) rows.
    """
    from ckbc.formats.inputs import read_sole_kb

    return read_sole_kb(kb, options).table


@public
@writes_from("kb")
def convert(kb: Source, out: File, *, to_wide: Flag = False, **options: Unpack[Reading]) -> None:
    """Convert a knowledge base to another format, or to a wide sheet.

    A column `confidence` is kept, except in a wide sheet.

    Example:
        ckbc.convert("kb.tsv", "kb.xlsx", to_wide=True)

    Args:
        kb: The knowledge base.
        out: The file to write: .parquet, .xlsx, .csv, .tsv, .jsonl, .nt or .ttl.
        to_wide: Write a row for each subject and a column for each relation.
    """
    from ckbc.formats.confidences import confidences_in
    from ckbc.formats.inputs import read_sole_kb
    from ckbc.formats.notes import note_in, with_note, write_with_note
    from ckbc.formats.writing import output_path, write_wide
    from ckbc.kb.triples import to_triples

    target, read = output_path(out, kb), read_sole_kb(kb, options)
    confidences = confidences_in(kb, read)
    if to_wide:
        write_wide(to_triples(read.table), read.gaps, target, read.inapplicable)
        if confidences is not None:
            logger.warning(f"A wide sheet has no place for `confidence`, so {out} lacks it.")
    else:
        table = read.table
        if confidences is not None:
            table = table.append_column("confidence", confidences)
        note = note_in(kb)
        write_with_note(with_note(table, note) if note.cells else table, target)
    logger.info(f"Wrote {counted(len(read.table), 'triple')} to {out}")


@public
@writes_from("kb", "changes")
def merge(
    kb: File,
    changes: Source,
    out: File,
    *,
    provenance: Flag = False,
    unmarked: Flag = False,
    log: File | None = None,
    **options: Unpack[Reading],
) -> "Merged":
    """Write a copy of a knowledge base with changes made, in its own layout and formatting.

    A triple is skipped if it is there already, or if its cell has been edited since the triple was
    proposed. The knowledge base is read with the options that it was read with then.

    Returns:
        What was `added`, `removed`, `replaced` and `skipped`.

    Example:
        ckbc.merge("kb.xlsx", "new.sqlite", "grown.xlsx").added

    Args:
        kb: The knowledge base's file, which is not changed.
        changes: The triples to add, or a review store. A store's accepted triples are added, and
            an audit's rejections and edits are applied.
        out: The file to write. With another suffix than that of `kb`, only the table is kept.
        provenance: Record where each addition and edit came from, in a column of that name.
        unmarked: Leave out the colours and the sheet of changes that a workbook gets.
        log: A file to write with a row for each change, done or skipped.
    """
    from ckbc.formats.inputs import Input, options_for
    from ckbc.formats.merging import check_log, check_merge_output
    from ckbc.formats.writing import output_path, write_table
    from ckbc.review.merging import merge_changes
    from ckbc.review.outcomes import store_path

    source, target = file_path(kb), file_path(out)
    check_merge_output(source, target, path_of(changes))
    record = None if log is None else check_log(output_path(log, kb, changes), target)
    if store_path(source):
        raise CkbcError(f"{kb} is a review store. Name the knowledge base first, and it second.")
    listed = None if store_path(changes) else changes
    for_kb, for_changes = options_for(options, Input(kb), Input(listed, "triples"))
    merged = merge_changes(source, changes, target, for_kb, for_changes, provenance, not unmarked)
    if record:
        write_table(merged.table(), record)
    return merged


@public
@writes_from("predictions", "references", "train", "against")
def score(
    predictions: Source,
    references: Source,
    *,
    train: Source | None = None,
    against: Source | None = None,
    all_metrics: Flag = False,
    sets: Flag = False,
    as_typed: Flag = False,
    by: Literal["relation"] | None = None,
    top: Number = 1,
    out: File | None = None,
    **options: Unpack[Reading],
) -> dict[str, Any]:
    """Score one system's predictions against references, or compare two.

    Each query's best prediction counts: by `confidence`, then by `score`, then by order in the
    file. A query that has references and no prediction scores 0.

    Returns:
        Each metric's value, by name.

    Example:
        ckbc.score("predictions.jsonl", "test.tsv", train="train.tsv")["bleu2"]

    Args:
        predictions: Triples, with or without scores, or completions.
        references: The true triples. LM-KBC's layout gives aliases and empty answers, and a wide
            sheet's n/a is an empty answer.
        train: The training triples, for `novel_triples` and `novel_objects`.
        against: A second system's predictions. The result then has `first`, `second`, and their
            `difference`, with a `value` and a 95% interval from `low` to `high` for each metric.
        all_metrics: Add the ATOMIC-2020 paper's BLEU-1 to 4, ROUGE-L and CIDEr.
        sets: Add set F1, precision and recall, of all of a query's predictions against all of its
            references. That is done anyway where those have aliases or an empty answer.
        as_typed: Keep "none" and closing full stops in the references, as ATOMIC-2020 does.
        by: With "relation", also score each relation alone, under `by_relation`.
        top: Score the mean of this many of each query's best predictions.
        out: A file for each query's scores. Its suffix gives the format.
    """
    from ckbc.formats.inputs import Input, options_for
    from ckbc.formats.reading import read_kb, read_predictions
    from ckbc.formats.writing import output_path
    from ckbc.pipeline.jobs.score import score_systems

    given = [predictions] if against is None else [predictions, against]
    target = None if out is None else output_path(out, *given, references, train)
    inputs = [*(Input(one, "predictions") for one in given), Input(references), Input(train)]
    *for_given, for_references, for_train = options_for(options, *inputs)
    systems: list[Any] = [
        read_predictions(path, reading) if (path := path_of(one)) else one
        for one, reading in zip(given, for_given, strict=True)
    ]
    known = None if train is None else read_kb(train, for_train, as_typed).triples
    true = read_kb(references, for_references, as_typed)
    return score_systems(systems, true, known, all_metrics, sets, by, top, target)
