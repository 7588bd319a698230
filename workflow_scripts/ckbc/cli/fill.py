"""Fill a knowledge base's gaps and add new subjects, proposed and verified with no training."""

import logging
import shlex
from argparse import ArgumentParser, Namespace

from ckbc.cli import shared
from ckbc.errors import CkbcError

log = logging.getLogger(__name__)

_KINDS = {
    "one": "a subject has one object",
    "many": "a subject can have several",
    "closed": "the objects come from a small vocabulary",
    "open": "they do not",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kb", type=shared.path, metavar="KB", help="a file in any supported format")
    parser.add_argument("--new", type=shared.path, metavar="FILE", help="subjects to add")
    parser.add_argument(
        "--out", type=shared.path, metavar="FILE", help=f"write {shared.OUTPUT_FORMATS}"
    )
    parser.add_argument(
        "--list-gaps",
        action="store_true",
        help="generate nothing: print what would be asked, or write it to --out",
    )
    parser.add_argument(
        "-n", type=shared.positive_count, help="the most objects of a relation that has several (3)"
    )
    parser.add_argument(
        "--min-confidence",
        type=float,
        metavar="P",
        help="leave a gap empty where nothing is this likely to be true (0.6)",
    )
    group = parser.add_argument_group("overruling the schema that it works out")
    gaps = group.add_mutually_exclusive_group()
    gaps.add_argument(
        "--gaps", type=shared.path, metavar="FILE", help="these subjects and relations are the gaps"
    )
    gaps.add_argument(
        "--no-gaps", action="store_const", const=[], dest="gaps", help="ask only the new subjects"
    )
    names = {"relations": "ask only these, and each of them of each new subject", **_KINDS}
    for name, meaning in names.items():
        group.add_argument(
            f"--{name}", type=shared.comma_separated, action="extend", metavar="R1,R2", help=meaning
        )
    parser.add_argument(
        "--model", help="a causal model (hub name or folder); by default SmolLM2-1.7B-Instruct"
    )
    shared.add_server_option(parser)
    shared.add_verifier_option(parser)
    shared.add_retriever_option(parser)
    shared.add_config_option(parser)
    shared.add_device_option(parser)
    shared.add_wording_options(parser)
    shared.add_reading_options(parser, "KB")


def main(options: Namespace) -> None:
    from ckbc.api.arguments import Wording, kb_file_of
    from ckbc.api.filling import Overrules, fill_gaps, plan_for
    from ckbc.api.recipes import fill_overlay
    from ckbc.kb.writing import check_output_path, write_table

    if not options.out and not options.list_gaps:
        raise CkbcError("Name a file for the new triples with --out, or give --list-gaps.")
    if options.out:
        check_output_path(options.out, options.kb, options.new, options.gaps or None)
    overlay = fill_overlay(options.config, options.n, options.min_confidence)
    read = kb_file_of(options.kb, shared.reading_options(options))
    overrules = Overrules(*(getattr(options, name) for name in Overrules._fields))
    plan = plan_for(read, overrules, Wording.given(**shared.wording(options)))
    print(plan.schema(), flush=True)
    if options.list_gaps and options.out:
        write_table(plan.as_table(), options.out)
        log.info(f"Wrote {options.out}. Edit it, and give it back with --gaps.")
    elif options.list_gaps and plan.queries:
        print()
        shared.print_table(["subject", "relation"], plan.queries)
    elif not options.list_gaps:
        from ckbc.devices import prepare_process

        prepare_process()
        passed = ("model", "server", "verifier", "retriever", "device")
        chosen = {name: getattr(options, name) for name in passed}
        if len(fill_gaps(plan, options.out, {**chosen, "config": overlay})):
            files = shlex.join([str(options.out), "--kb", str(options.kb)])
            log.info(f"Wrote {options.out}. Next:\n  ckbc review revise {files} --precision 0.9")
        else:
            log.info(f"Wrote {options.out}, which is empty. A lower --min-confidence keeps more.")
