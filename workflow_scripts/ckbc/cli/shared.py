"""Options and output that several commands have."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ckbc.kb.read_options import ReadOptions

OUTPUT_FORMATS = ".parquet, .xlsx, .csv, .tsv, .jsonl, .nt or .ttl"


def add_reading_options(parser: ArgumentParser, file: str) -> None:
    group = parser.add_argument_group(f"reading {file}, where its layout is not recognised")
    group.add_argument(
        "--columns",
        type=comma_separated,
        metavar="S,R,O",
        help="the subject, relation and object columns, by name or counted from 1; of a wide "
        "sheet, the subject's column and then any relations'",
    )
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument("--encoding", help="the text encoding, if it is not UTF-8")
    parser.add_argument(
        "--language",
        default="en",
        metavar="CODE",
        help="the language to take from a knowledge base in ConceptNet's or RDF's form (en)",
    )
    group = parser.add_argument_group("a knowledge base as a wide sheet")
    group.add_argument(
        "--wide",
        action="store_true",
        help="it has a row for each subject and a column for each relation",
    )
    group.add_argument(
        "--split",
        type=lambda text: text.replace(r"\n", "\n"),
        metavar="SIGN",
        help="what separates the objects in a cell (semicolons and line breaks)",
    )


def reading_options(options: Namespace) -> "ReadOptions":
    """All that was given. Readers of queries, subjects and candidates ignore `wide` and `split`."""
    from ckbc.api.arguments import read_options

    given = (options.columns, options.sheet, options.encoding, options.language)
    return read_options(*given, options.wide, options.split)


def kb_options(options: Namespace, file: Path | None) -> "ReadOptions":
    """For a knowledge base beside the `file` that --columns, --sheet and --encoding are about.

    A --sheet is the knowledge base's where that file is no workbook.
    """
    from ckbc.api.arguments import read_options
    from ckbc.kb.reading.sources import WORKBOOK_SUFFIXES, format_suffix

    sheet = None if file and format_suffix(file) in WORKBOOK_SUFFIXES else options.sheet
    return read_options(None, sheet, None, options.language, options.wide, options.split)


def beside_a_kb(options: Namespace, file: Path) -> "ReadOptions":
    """For that `file`: what `kb_options` leaves."""
    taken = {"sheet": None} if kb_options(options, file).sheet else {}
    return reading_options(options).model_copy(update={"wide": False, "split": None, **taken})


def add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")


def add_retriever_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--retriever", help="a sentence-transformers model (hub name or folder), or `dpr`"
    )


def add_config_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=path, metavar="YAML", help="settings to lay over config.yaml"
    )


def add_server_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        help="an OpenAI-compatible address that has --model; it is sent your triples as cases, "
        "and any key in $CKBC_API_KEY",
    )


def add_verifier_option(parser: ArgumentParser) -> None:
    parser.add_argument("--verifier", metavar="MODEL", help="another causal model to verify with")


def add_verifying_options(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--verify", action="store_true", help="choose by confidence, the chance of being true"
    )
    parser.add_argument(
        "--min-confidence",
        type=float,
        metavar="P",
        help=f"keep only those that reach this ({default}); it implies --verify",
    )
    add_verifier_option(parser)


def add_wording_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("relations whose names do not read well; may be repeated")
    group.add_argument(
        "--phrase",
        type=_for_relation("WORDS", "loc=is found in"),
        action="append",
        default=[],
        metavar="RELATION=WORDS",
        help="the words between subject and object",
    )
    group.add_argument(
        "--template",
        type=_for_relation("SENTENCE", "Eats={subject} likes to eat {object}"),
        action="append",
        default=[],
        metavar="RELATION=SENTENCE",
        help="or a sentence with {subject}, ending in {object}",
    )


def wording(options: Namespace) -> dict[str, Any]:
    """As the API's keyword arguments."""
    return {"phrases": dict(options.phrase), "templates": dict(options.template)}


def _for_relation(what: str, example: str) -> Callable[[str], tuple[str, str]]:
    def parse(text: str) -> tuple[str, str]:
        relation, _, words = text.partition("=")
        if not words.strip():
            raise ArgumentTypeError(f"give RELATION={what}, such as {example!r}, not {text!r}")
        return relation.strip(), words.strip()

    return parse


def path(text: str) -> Path:
    """The shell leaves the tilde in `--out=~/x`."""
    return Path(text).expanduser()


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def positive_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"give a whole number above 0, not {text!r}")
    return int(text)


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]], decimals: int = 2) -> None:
    from tabulate import tabulate

    # Text stays as it is, even where it looks like a number.
    texts = [place for place in range(len(header)) if any(isinstance(r[place], str) for r in rows)]
    print(tabulate(rows, header, floatfmt=f".{decimals}f", missingval="-", disable_numparse=texts))
