"""Train a model on a knowledge base. After an interruption, the same command goes on."""

import logging
import shlex
from argparse import ArgumentParser, Namespace

from ckbc.cli import shared

_COLUMNS = {
    "trained_on": "trained on",
    "queries": "held-out queries",
    "bleu2": "BLEU-2",
    "copy_bleu2": "by copying",
    "exact": "exact %",
    "copy_exact": "by copying",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kb", type=shared.path, metavar="KB", help="a file in any supported format")
    parser.add_argument(
        "--out", type=shared.path, required=True, metavar="MODEL", help="the folder to write"
    )
    parser.add_argument(
        "--minutes", type=float, help="a time budget; training ends early to keep it"
    )
    parser.add_argument(
        "--model", help="a causal or encoder-decoder model (hub name or folder); by default SmolLM2"
    )
    shared.add_retriever_option(parser)
    parser.add_argument(
        "--lora",
        action="store_true",
        help="train small adapters on a frozen model, by default SmolLM2-1.7B-Instruct",
    )
    parser.add_argument("--seed", type=int, help="picks the held-out subjects and the data order")
    shared.add_config_option(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace a model that is there")
    shared.add_device_option(parser)
    shared.add_wording_options(parser)
    shared.add_reading_options(parser, "KB")


def main(options: Namespace) -> None:
    from ckbc.api import fit
    from ckbc.api.arguments import Destination, table_of

    Destination(options.out, options.overwrite)
    table = table_of(options.kb, shared.reading_options(options))

    from ckbc.devices import prepare_process

    prepare_process()
    passed = ("model", "retriever", "minutes", "seed", "config", "device", "overwrite", "lora")
    arguments = {name: getattr(options, name) for name in passed}
    model = fit(table, options.out, **shared.wording(options), **arguments)
    shared.print_table(
        ["relation", *_COLUMNS.values()],
        [[row["relation"] or "(all)", *map(row.get, _COLUMNS)] for row in model.held_out],
        decimals=1,
    )
    example = shlex.join(
        [str(options.out), *(table[name][0].as_py() for name in ("subject", "relation"))]
    )
    logging.getLogger(__name__).info(
        "\nTrust a relation where the model beats copying the nearest case's object, on more than "
        f"a few queries. Try it:\n  ckbc complete {example} -n 5"
    )
