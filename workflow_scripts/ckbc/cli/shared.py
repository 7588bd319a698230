"""Options and output that several commands have."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ckbc.errors import CkbcError

if TYPE_CHECKING:
    from ckbc.kb.read_options import ReadOptions


def add_reading_options(parser: ArgumentParser, file: str) -> None:
    group = parser.add_argument_group(f"reading {file}, where its layout is not recognised")
    group.add_argument(
        "--columns",
        type=comma_separated,
        metavar="S,R,O",
        help="the subject, relation and object columns, by name or counted from 1",
    )
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument("--encoding", help="the text encoding, if it is not UTF-8")


def reading_options(options: Namespace) -> "ReadOptions":
    from ckbc.completion.inputs import read_options

    return read_options(options.columns, options.sheet, options.encoding)


def add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")


def add_retriever_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--retriever", help="a sentence-transformers model (hub name or folder), or `dpr`"
    )


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def positive_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"give a whole number above 0, not {text!r}")
    return int(text)


def check_output(out: Path, *inputs: Path | None) -> None:
    from ckbc.kb.writing import check_output_path

    check_output_path(out)
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise CkbcError(f"{out} is also an input, and would be lost. Choose another output file.")


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]], decimals: int = 2) -> None:
    from tabulate import tabulate

    # Text stays as it is, even where it looks like a number.
    texts = [place for place in range(len(header)) if any(isinstance(r[place], str) for r in rows)]
    print(tabulate(rows, header, floatfmt=f".{decimals}f", missingval="-", disable_numparse=texts))
