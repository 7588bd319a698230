"""Score predictions against references, matched by query."""

from argparse import ArgumentParser, Namespace

from ckbc.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("predictions", type=shared.path, metavar="PREDICTIONS")
    parser.add_argument(
        "--references", type=shared.path, required=True, metavar="KB", help="the true triples"
    )
    parser.add_argument(
        "--train", type=shared.path, metavar="KB", help="the training triples, for novelty"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    shared.add_reading_options(parser, "PREDICTIONS")


def main(options: Namespace) -> None:
    from ckbc.api import score
    from ckbc.api.scoring import prediction_file

    predictions = prediction_file(options.predictions, shared.reading_options(options))
    metrics = score(predictions, options.references, train=options.train)
    if options.json:
        shared.print_json(metrics)
    else:
        for name, value in metrics.items():
            print(f"{name:15}{value:8}" if name == "queries" else f"{name:15}{value:8.2f}")
