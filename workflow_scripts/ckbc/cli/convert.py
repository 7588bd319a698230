"""Convert a knowledge base to another format, or to a wide sheet."""

import logging
from argparse import ArgumentParser, Namespace

from ckbc.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", type=shared.path, metavar="IN", help="a file in any supported format"
    )
    parser.add_argument(
        "out", type=shared.path, metavar="OUT", help=f"a {shared.OUTPUT_FORMATS} file"
    )
    parser.add_argument(
        "--to-wide",
        action="store_true",
        help="write a row for each subject and a column for each relation",
    )
    shared.add_reading_options(parser, "IN")


def main(options: Namespace) -> None:
    from ckbc.api.arguments import kb_file_of
    from ckbc.kb.triples import to_triples
    from ckbc.kb.writing import check_output_path, write_table, write_wide

    check_output_path(options.out, options.input)
    kb = kb_file_of(options.input, shared.reading_options(options))
    table = kb.triples
    if options.to_wide:
        write_wide(to_triples(table), kb.gaps, options.out)
    else:
        write_table(table, options.out)
    logging.getLogger(__name__).info(f"Wrote {len(table):,} triples to {options.out}")
