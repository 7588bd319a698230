"""Generate objects for one query, or for a file of them. With --out, an interrupted run goes on."""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from ckbc.cli import shared
from ckbc.errors import CkbcError
from ckbc.progress import Progress

if TYPE_CHECKING:
    from ckbc.api.model import Completion, Model

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=shared.path, metavar="MODEL", help="a folder from `ckbc fit`")
    parser.add_argument("subject", nargs="?", metavar="SUBJECT")
    parser.add_argument("relation", nargs="?", metavar="RELATION")
    parser.add_argument(
        "--queries", type=shared.path, metavar="FILE", help="subjects and relations to ask"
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
        "--case-base", type=shared.path, metavar="KB", help="take the cases from this file"
    )
    parser.add_argument(
        "--out", type=shared.path, metavar="FILE", help="write .parquet, .tsv, .jsonl or .xlsx"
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

    from ckbc.api.model import write_completions
    from ckbc.devices import prepare_process

    prepare_process()
    model = load(options.model, case_base=case_base, device=options.device)
    # Every query is checked first, so that a bad last line does not cost hours of work.
    queries = list(dict.fromkeys(model.check(*query) for query in _queries(options, model)))
    if options.out:
        answered = write_completions(model, queries, options.out, options.n, options.min_score)
        log.info(f"Wrote {options.out}")
    else:
        answers = _answers(model, queries, options)
        answered = _print_json(answers) if options.json else _print_text(answers)
    if answered < len(queries):
        unanswered = len(queries) - answered
        log.warning(f"For {unanswered:,} of {len(queries):,} queries no object is left to give.")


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


def _answers(
    model: "Model", queries: Sequence[tuple[str, str]], options: Namespace
) -> Iterator[list["Completion"]]:
    """Those that are not empty."""
    from ckbc.api.model import QUERIES_PER_BLOCK

    progress = Progress("Completing", len(queries))
    for start in range(0, len(queries), QUERIES_PER_BLOCK):
        block = queries[start : start + QUERIES_PER_BLOCK]
        yield from filter(
            None, model.complete_many(block, n=options.n, min_score=options.min_score)
        )
        progress.advance(len(block))


def _print_json(answers: Iterable[list["Completion"]]) -> int:
    separator, count = "", 0
    print("[", end="")
    for completions in answers:
        count += 1
        for completion in completions:
            row = completion._asdict() | {"cases": [case._asdict() for case in completion.cases]}
            print(separator, json.dumps(row, ensure_ascii=False), sep="\n", end="")
            separator = ","
    print("\n]")
    return count


def _print_text(answers: Iterable[list["Completion"]]) -> int:
    count = 0
    for completions in answers:
        count += 1
        first = completions[0]
        print(f"{first.subject} | {first.relation}")
        for completion in completions:
            mark = "  (known)" if completion.known else ""
            print(f"  {completion.score:6.2f}  {completion.object}{mark}")
        for case in first.cases:
            similarity = "" if case.similarity is None else f"  ({case.similarity:.2f})"
            print(f"    case: {case.subject} | {case.relation} | {case.object}{similarity}")
    return count
