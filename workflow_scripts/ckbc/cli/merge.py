"""Write a copy of a knowledge base with a review's changes, in its own layout."""

import logging
from argparse import ArgumentParser, Namespace

from ckbc.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kb", type=shared.path, metavar="KB", help="it is not changed")
    parser.add_argument(
        "changes",
        type=shared.path,
        metavar="CHANGES",
        help="a review store, or a file of triples to add",
    )
    parser.add_argument(
        "--out",
        type=shared.path,
        required=True,
        metavar="FILE",
        help="with KB's suffix, its formatting and other sheets are kept",
    )
    parser.add_argument(
        "--provenance",
        action="store_true",
        help="record where each addition came from, in a column of that name",
    )
    parser.add_argument(
        "--log", type=shared.path, metavar="FILE", help="write a row for each change"
    )
    shared.add_reading_options(parser, "KB")


def main(options: Namespace) -> None:
    from ckbc.api.merging import merge
    from ckbc.kb.merging.changes import ALREADY_THERE

    passed = ("provenance", "log", "columns", "sheet", "encoding", "language", "wide", "split")
    arguments = {name: getattr(options, name) for name in passed}
    merged = merge(options.kb, options.changes, options.out, **arguments)
    for old, new, _ in merged.changes:
        sign = "~" if old and new else "+" if new else "-"
        print(sign, "  ->  ".join(" | ".join(triple) for triple in (old, new) if triple))
    for (old, new, _), reason in merged.skipped:
        if reason != ALREADY_THERE:
            print("!", " | ".join(old or new or ()), f" (skipped: {reason})")
    print(merged.summary())
    logging.getLogger(__name__).info(f"Wrote {options.out}")
