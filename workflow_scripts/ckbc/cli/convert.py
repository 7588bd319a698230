"""Convert a knowledge base to Parquet, TSV, JSON Lines or xlsx."""

import logging
from argparse import ArgumentParser, Namespace

from ckbc.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", type=shared.path, metavar="IN", help="a file in any supported format"
    )
    parser.add_argument(
        "out", type=shared.path, metavar="OUT", help="a .parquet, .tsv, .jsonl or .xlsx file"
    )
    shared.add_reading_options(parser, "IN")


def main(options: Namespace) -> None:
    from ckbc.api.arguments import table_of
    from ckbc.kb.writing import check_output_path, write_table

    check_output_path(options.out, options.input)
    table = table_of(options.input, shared.reading_options(options))
    write_table(table, options.out)
    logging.getLogger(__name__).info(f"Wrote {len(table):,} triples to {options.out}")
