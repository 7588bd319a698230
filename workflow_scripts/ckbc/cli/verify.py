"""Give triples a confidence, the chance of being true. Without --kb, find a KB's errors."""

import logging
import shlex
from argparse import ArgumentParser, Namespace

from ckbc.cli import shared

log = logging.getLogger(__name__)

_SHOWN = ["confidence", "subject", "relation", "object"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", type=shared.path, metavar="FILE", help="triples in any supported format"
    )
    parser.add_argument(
        "--kb", type=shared.path, help="a knowledge base to learn from; by default FILE itself"
    )
    parser.add_argument(
        "--labelled",
        type=shared.path,
        metavar="FILE",
        help="learn from these too: triples with a `label` column, or a review store",
    )
    parser.add_argument(
        "--out", type=shared.path, metavar="FILE", help=f"write {shared.OUTPUT_FORMATS}"
    )
    parser.add_argument(
        "--show",
        type=shared.positive_count,
        metavar="N",
        help="print the N least likely; by default 20, but none with both --kb and --out",
    )
    parser.add_argument(
        "--model", help="a causal model (hub name or folder); by default SmolLM2-1.7B-Instruct"
    )
    shared.add_server_option(parser)
    parser.add_argument("--seed", type=int, help="picks the triples to learn from")
    shared.add_config_option(parser)
    shared.add_device_option(parser)
    shared.add_wording_options(parser)
    shared.add_reading_options(parser, "FILE")


def main(options: Namespace) -> None:
    from ckbc.api.arguments import Wording, table_of
    from ckbc.api.recipes import VerifyRecipe
    from ckbc.api.verifying import verify_rows
    from ckbc.kb.triples import to_triples
    from ckbc.kb.writing import check_output_path

    if options.out:
        check_output_path(options.out, options.file, options.kb, options.labelled)
    recipe = VerifyRecipe.of(
        options.config,
        options.model,
        options.server,
        options.device,
        options.seed,
        whole_process=True,
    )
    reading, kb = shared.reading_options(options), None
    if options.kb:
        kb = to_triples(table_of(options.kb, shared.kb_options(options, options.file)))
        reading = shared.beside_a_kb(options, options.file)
    wording = Wording.given(**shared.wording(options))
    table, held_out = verify_rows(
        options.file, reading, kb, options.labelled, wording, recipe, options.out
    )
    if held_out:
        keys = ("auc", "f1", "calibration_error")
        rows = [[name, *map(own.get, keys)] for name, own in held_out.items()]
        shared.print_table(["On the labelled triples", "AUC", "F1", "Calibration error"], rows, 1)
    if options.show or not (options.kb and options.out):
        least_likely = table.select(_SHOWN).sort_by("confidence").slice(0, options.show or 20)
        print(end="\n" if held_out else "")
        shared.print_table(_SHOWN, [list(row.values()) for row in least_likely.to_pylist()])
    if options.out:
        job = ["--kb", str(options.kb)] if options.kb else ["--audit"]
        command = shlex.join(["ckbc", "review", "revise", str(options.out), *job])
        log.info(f"Wrote {options.out}. To go through it:\n  {command}")
