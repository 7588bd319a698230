"""Generate objects for one query, or for a file of them. With --out, an interrupted run goes on."""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from ckbc.cli import shared
from ckbc.errors import CkbcError

if TYPE_CHECKING:
    from ckbc.api.model import Completion
    from ckbc.kb.read_options import ReadOptions

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=shared.path,
        metavar="KB|MODEL",
        help="a knowledge base, to answer from with no training; or a folder from `ckbc fit`",
    )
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
        help="up to this many different objects for each",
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
        "--out", type=shared.path, metavar="FILE", help=f"write {shared.OUTPUT_FORMATS}"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    parser.add_argument(
        "--model",
        help="for KB: a language model (hub name or folder); by default SmolLM2-1.7B-Instruct",
    )
    shared.add_server_option(parser)
    shared.add_retriever_option(parser)
    shared.add_config_option(parser)
    shared.add_device_option(parser)
    shared.add_verifying_options(parser, "0")
    shared.add_wording_options(parser)
    shared.add_reading_options(parser, "KB, or else the --queries file, or else the case base")


def main(options: Namespace) -> None:
    from ckbc.api.arguments import Wording, checked_query, is_knowledge_base, read_options, table_of
    from ckbc.kb.triples import to_triples
    from ckbc.models.folder import ModelFolder
    from ckbc.pipeline.retain import read_retained

    _check_usage(options)
    reading, kb, case_base = shared.reading_options(options), None, None
    plainly = read_options(language=options.language, wide=options.wide, split=options.split)
    if is_knowledge_base(options.source):
        kb, reading = to_triples(table_of(options.source, reading)), plainly
    else:
        ModelFolder.open(options.source)
    if options.case_base:
        case_base = to_triples(table_of(options.case_base, plainly if options.queries else reading))
    asked = None
    if kb:  # A mistake is told before gigabytes are downloaded.
        others = case_base or to_triples(read_retained(options.source))
        relations = dict.fromkeys(sorted({triple.relation for triple in [*kb, *others]}))
        asked = [checked_query(*one, relations) for one in _queries(options, relations, reading)]

    from ckbc.api.model import Limits, completions_with_progress, write_completions
    from ckbc.api.opening import ModelOptions, open_model
    from ckbc.devices import prepare_process

    prepare_process()
    passed = (options.device, options.model, options.server, options.retriever, options.config)
    wording = Wording.given(**shared.wording(options))
    verify = options.verify or bool(options.verifier)
    limits = Limits(options.n, options.min_score, verify, options.min_confidence).checked()
    model = open_model(
        options.source, kb, case_base, ModelOptions(*passed, wording, options.verifier)
    )
    # Every query is checked first, so that a bad last line does not cost hours of work.
    pairs = asked or _queries(options, model.relations, reading)
    queries = list(dict.fromkeys(model.check(*query) for query in pairs))
    if options.out:
        answered = write_completions(model, queries, options.out, limits)
        log.info(f"Wrote {options.out}")
    else:
        answers = completions_with_progress(model, queries, limits)
        answered = (_print_json if options.json else _print_text)(filter(None, answers))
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

        check_output_path(options.out, options.source, options.queries, options.case_base)


def _queries(
    options: Namespace, known: Collection[str], reading: "ReadOptions"
) -> Iterator[tuple[str, str]]:
    from ckbc.kb.reading import read_queries, read_subjects

    relations = options.relations or [options.relation]
    if relations == ["all"] and "all" not in known:
        relations = list(known)
    if not options.queries:
        yield from ((options.subject, relation) for relation in relations)
        return
    if options.relations:
        subjects = read_subjects(options.queries, reading)
        yield from ((subject, relation) for subject in subjects for relation in relations)
        summary = subjects.summary()
    else:
        queries = read_queries(options.queries, reading)
        yield from queries
        summary = queries.summary()
    log.info(f"{options.queries.name}: {summary}. A repeated one is asked once.")


def _print_json(answers: Iterable[list["Completion"]]) -> int:
    separator, count = "", 0
    print("[", end="")
    for completions in answers:
        count += 1
        for completion in completions:
            row = completion._asdict() | {"cases": [case._asdict() for case in completion.cases]}
            row |= {"cut_off": True} if completion.cut_off else {}
            row |= {} if completion.confidence is None else {"confidence": completion.confidence}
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
            marks = {"  (known)": completion.known, "  (cut off)": completion.cut_off}
            score = "" if completion.score is None else f"{completion.score:z.2f}"
            if completion.confidence is not None:
                score = f"{completion.confidence:.0%}"
            print(f"  {score:>6}  {completion.object}", *filter(marks.get, marks), sep="")
        for case in first.cases:
            similarity = "" if case.similarity is None else f"  ({case.similarity:.2f})"
            print(f"    case: {case.subject} | {case.relation} | {case.object}{similarity}")
    return count
