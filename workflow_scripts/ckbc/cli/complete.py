"""Generate objects for one query, or for a file of them."""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from ckbc.cli import shared
from ckbc.errors import CkbcError
from ckbc.progress import Progress

if TYPE_CHECKING:
    from ckbc.api.model import Completion, Model

log = logging.getLogger(__name__)

_ROWS_PER_BATCH = 4096


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a folder from `ckbc fit`")
    parser.add_argument("subject", nargs="?", metavar="SUBJECT")
    parser.add_argument("relation", nargs="?", metavar="RELATION")
    parser.add_argument(
        "--queries", type=Path, metavar="FILE", help="subjects and relations to ask"
    )
    parser.add_argument(
        "--relations",
        type=shared.comma_separated,
        metavar="R1,R2",
        help="ask these relations, or `all`, for SUBJECT or each subject in FILE",
    )
    parser.add_argument(
        "-n",
        type=shared.positive_count,
        default=1,
        help="up to this many distinct objects for each",
    )
    parser.add_argument(
        "--min-score",
        type=float,
        help="leave out objects below this mean log-probability, such as -1.5",
    )
    parser.add_argument(
        "--case-base", type=Path, metavar="KB", help="take the cases from this file"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write .parquet, .tsv, .jsonl or .xlsx"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    shared.add_device_option(parser)
    shared.add_reading_options(parser, "the --queries file, or without one the case base")


def main(options: Namespace) -> None:
    from ckbc.api import load
    from ckbc.api.arguments import table_of
    from ckbc.models.folder import ModelFolder

    _check_usage(options)
    ModelFolder.open(options.model)
    case_base = options.case_base
    if case_base and not options.queries:
        case_base = table_of(case_base, shared.reading_options(options))

    from ckbc.devices import prepare_process

    prepare_process()
    model = load(options.model, case_base=case_base, device=options.device)
    # Every query is checked first, so that a bad last line does not cost hours of work.
    queries = list(dict.fromkeys(model.check(*query) for query in _queries(options, model)))
    answers = model.complete_many(queries, n=options.n, min_score=options.min_score)
    answers = _with_progress(answers, len(queries))
    if options.out:
        _write(chain.from_iterable(answers), options.out)
    elif options.json:
        _print_json(chain.from_iterable(answers))
    else:
        for completions in filter(None, answers):
            _print_text(completions)


def _check_usage(options: Namespace) -> None:
    if (options.subject is None) == (options.queries is None):
        raise CkbcError("Give either SUBJECT and RELATION, or --queries FILE.")
    if options.subject is not None and (options.relation is None) == (options.relations is None):
        raise CkbcError("After SUBJECT, give either RELATION or --relations.")
    if options.min_score is not None and not options.min_score <= 0:
        raise CkbcError("Scores are log-probabilities, and never above 0. Try --min-score -1.5.")
    if options.out and options.json:
        raise CkbcError("--json prints, and --out writes. For JSON in a file use --out NAME.jsonl.")
    if options.out:
        from ckbc.kb.writing import check_output_path

        check_output_path(options.out, options.queries, options.case_base)


def _queries(options: Namespace, model: "Model") -> Iterator[tuple[str, str]]:
    from ckbc.kb.reading import read_queries, read_subjects

    relations = options.relations or [options.relation]
    if relations == ["all"] and "all" not in model.relations:
        relations = model.relations
    if not options.queries:
        yield from ((options.subject, relation) for relation in relations)
        return
    if options.relations:
        subjects = read_subjects(options.queries, shared.reading_options(options))
        yield from ((subject, relation) for subject in subjects for relation in relations)
        summary = subjects.summary()
    else:
        queries = read_queries(options.queries, shared.reading_options(options))
        yield from queries
        summary = queries.summary()
    log.info(f"{options.queries.name}: {summary}. A repeated one is asked once.")


def _with_progress(
    answers: Iterable[list["Completion"]], total: int
) -> Iterator[list["Completion"]]:
    progress, unanswered = Progress("Completing", total), 0
    for completions in answers:
        if not completions:
            unanswered += 1
        progress.advance(1)
        yield completions
    if unanswered:
        log.warning(f"For {unanswered:,} of {total:,} queries no object is left to give.")


def _write(completions: Iterator["Completion"], out: Path) -> None:
    import pyarrow as pa

    from ckbc.api.model import COMPLETION_SCHEMA
    from ckbc.kb.writing import write_batches

    blocks = iter(lambda: [row._asdict() for row in islice(completions, _ROWS_PER_BATCH)], [])
    batches = (pa.RecordBatch.from_pylist(rows, COMPLETION_SCHEMA) for rows in blocks)
    write_batches(COMPLETION_SCHEMA, batches, out)
    log.info(f"Wrote {out}")


def _print_json(completions: Iterable["Completion"]) -> None:
    print("[", end="")
    for number, completion in enumerate(completions):
        row = completion._asdict() | {"cases": [case._asdict() for case in completion.cases]}
        print("," if number else "", json.dumps(row, ensure_ascii=False), sep="\n", end="")
    print("\n]")


def _print_text(completions: list["Completion"]) -> None:
    first = completions[0]
    print(f"{first.subject} | {first.relation}")
    for completion in completions:
        mark = "  (known)" if completion.known else ""
        print(f"  {completion.score:6.2f}  {completion.object}{mark}")
    for case in first.cases:
        similarity = "" if case.similarity is None else f"  ({case.similarity:.2f})"
        print(f"    case: {case.subject} | {case.relation} | {case.object}{similarity}")
