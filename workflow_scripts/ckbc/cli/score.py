"""Score one system's predictions against references, or compare two."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ckbc.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("predictions", type=shared.path, metavar="PREDICTIONS")
    parser.add_argument(
        "against",
        type=shared.path,
        nargs="?",
        metavar="OTHERS",
        help="a second system's: gives both, and first minus second with a 95%% interval",
    )
    parser.add_argument(
        "--references", type=shared.path, required=True, metavar="KB", help="the true triples"
    )
    parser.add_argument(
        "--train", type=shared.path, metavar="KB", help="the training triples, for novelty"
    )
    parser.add_argument(
        "--all-metrics",
        action="store_true",
        help="add the ATOMIC-2020 paper's BLEU-1 to 4, ROUGE-L and CIDEr",
    )
    parser.add_argument(
        "--as-typed",
        action="store_true",
        help='keep "none" and closing stops in the references, as that paper does',
    )
    parser.add_argument("--by", choices=["relation"], help="also give each relation's scores")
    parser.add_argument(
        "--top",
        type=shared.positive_count,
        default=1,
        metavar="K",
        help="score the mean of each query's first K generations",
    )
    parser.add_argument("--out", type=shared.path, metavar="FILE", help="write each query's scores")
    parser.add_argument("--json", action="store_true", help="print a JSON object")
    shared.add_reading_options(parser, "PREDICTIONS and OTHERS")


def main(options: Namespace) -> None:
    from ckbc.api import score
    from ckbc.api.scoring import prediction_file
    from ckbc.kb.writing import check_output_path

    if options.out:
        check_output_path(options.out, options.predictions, options.against)
    first, second = (
        file and prediction_file(file, shared.reading_options(options))
        for file in (options.predictions, options.against)
    )
    passed = ("train", "all_metrics", "as_typed", "by", "top", "out", "language", "wide", "split")
    arguments = {name: getattr(options, name) for name in passed}
    scores = score(first, options.references, against=second, **arguments)
    if options.json:
        shared.print_json(scores)
        return
    relations = scores.pop("by_relation", {})
    if options.against:
        _print_comparisons({"(all)": scores, **relations}, named=bool(relations))
    elif relations:
        rows = [[name, *map(own.get, scores)] for name, own in relations.items()]
        shared.print_table(["relation", *scores], [*rows, ["(all)", *scores.values()]])
    else:
        for name, value in scores.items():
            print(f"{name:15}{_text(value):>8}")


def _print_comparisons(groups: dict[str, dict[str, Any]], named: bool) -> None:
    from tabulate import tabulate

    rows = []
    for group, scores in groups.items():
        for metric in scores["first"] | scores["second"]:
            row = [
                group,
                metric,
                *(_text(scores[side].get(metric)) for side in ("first", "second")),
            ]
            if gap := scores["difference"].get(metric):
                row += [f"{gap['value']:+z.2f}", f"{gap['low']:+z.2f} to {gap['high']:+z.2f}"]
            rows.append(row)
    header = ["relation", "metric", "first", "second", "difference", "95% interval"]
    sides = ["left", "left", "right", "right", "right", "right"]
    shown = slice(0 if named else 1, None)
    rows = [row[shown] for row in rows]
    print(tabulate(rows, header[shown], colalign=sides[shown], disable_numparse=True))


def _text(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"
