"""Find many new triples for a knowledge base. After an interruption, the same command goes on."""

import logging
import os
import re
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ckbc.cli import shared
from ckbc.errors import CkbcError

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kb", type=shared.path, metavar="KB", help="a file in any supported format")
    parser.add_argument(
        "--out",
        type=shared.path,
        required=True,
        metavar="FILE",
        help=f"write {shared.OUTPUT_FORMATS}",
    )
    parser.add_argument(
        "--subjects", metavar="S1,S2", help="only these subjects, or those in this file"
    )
    parser.add_argument(
        "--relations",
        type=shared.comma_separated,
        metavar="R1,R2",
        help="only these relations; with --subjects, each is asked of each subject",
    )
    parser.add_argument(
        "--keep", type=float, metavar="SHARE", help="keep this best-scored share, such as 0.3"
    )
    parser.add_argument("--min-score", type=float, help="or keep what scores at least this, 0 to 1")
    parser.add_argument("--model", help="a causal language model (hub name or folder)")
    shared.add_server_option(parser)
    shared.add_retriever_option(parser)
    parser.add_argument("--seed", type=int, help="picks the contexts and the data order")
    shared.add_config_option(parser)
    shared.add_device_option(parser)
    shared.add_verifying_options(parser, "0.5")
    shared.add_wording_options(parser)
    shared.add_reading_options(parser, "KB")


def main(options: Namespace) -> None:
    from ckbc.api import harvest
    from ckbc.api.arguments import FILE_SUFFIX, table_of
    from ckbc.kb.reading import read_subjects
    from ckbc.kb.writing import check_output_path

    subjects = None if options.subjects is None else shared.comma_separated(options.subjects)
    # Unlike Path's, this test takes a list too long for a file's name.
    named = os.path.expanduser(options.subjects or "")  # noqa: PTH111
    subjects_file = Path(named) if os.path.isfile(named) else None  # noqa: PTH113
    check_output_path(options.out, options.kb, subjects_file)
    if subjects_file:
        listed = read_subjects(subjects_file)
        subjects = list(listed)
        log.info(f"{subjects_file.name}: {listed.summary()}")
    table = table_of(options.kb, shared.reading_options(options))

    like_a_file = re.match(r"\.{0,2}/", named) or ("," not in named and FILE_SUFFIX.search(named))
    if not subjects_file and like_a_file and named not in table["subject"].to_pylist():
        raise CkbcError(
            f"There is no file {named}. Check the path; a new subject of that name can be given in "
            "a file."
        )

    from ckbc.devices import prepare_process

    prepare_process()
    passed = ("relations", "keep", "min_score", "model", "retriever", "seed", "config", "device")
    verifying = ("verify", "min_confidence", "verifier")
    arguments = {name: getattr(options, name) for name in (*passed, *verifying)}
    harvest(
        table,
        options.out,
        subjects=subjects,
        server=options.server,
        **shared.wording(options),
        **arguments,
    )
    log.info(
        f"Wrote {options.out}, best first. Many will be wrong, so review them:\n"
        f"  ckbc review revise {shlex.join([str(options.out), '--kb', str(options.kb)])}"
    )
