"""Writing CSV, TSV and JSON Lines."""

import re
import shutil
from codecs import BOM_UTF8
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from ckbc.formats.formulas import guarded
from ckbc.formats.tables.cells import in_quotes
from ckbc.formats.tables.values import Batches, UnwritableError, rows_in, to_json

NOT_IN_TSV = re.compile(r"[\0\n\r]")


def write_jsonl(schema: pa.Schema, batches: Batches, path: Path) -> None:
    names = schema.names
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row in rows_in(batches):
            file.write(to_json(dict(zip(names, row, strict=True))) + "\n")


def write_tsv(schema: pa.Schema, batches: Batches, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("\t".join(map(tsv_cell, schema.names)) + "\n")
        for number, row in enumerate(rows_in(batches), 1):
            line = "\t".join(map(tsv_cell, row))
            if fault := tsv_fault(line):
                raise UnwritableError(f"row {number} has {fault}")
            file.write(line + "\n")


def tsv_fault(text: str) -> str | None:
    found = NOT_IN_TSV.search(text)
    return f"{found[0]!r}, which TSV cannot hold" if found else None


def tsv_cell(value: Any) -> str:
    text = guarded(_text(value))
    return in_quotes(text) if text.startswith('"') or "\t" in text else text


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


def write_csv(schema: pa.Schema, batches: Batches, path: Path) -> None:
    is_ascii = True
    with TemporaryFile(dir=path.parent) as lines, path.open("wb") as file:
        for number, row in enumerate(chain([schema.names], rows_in(batches))):
            line = ",".join(map(_csv_cell, row))
            if fault := csv_fault(line):
                raise UnwritableError(f"row {number} has {fault}")
            is_ascii = is_ascii and line.isascii()
            lines.write(f"{line}\r\n".encode())
        # Excel needs the mark to see UTF-8. Some other programs show it as text.
        file.write(b"" if is_ascii else BOM_UTF8)
        lines.seek(0)
        shutil.copyfileobj(lines, file)


def csv_fault(text: str) -> str | None:
    return r"'\x00', which CSV cannot hold" if "\0" in text else None


def _csv_cell(value: Any) -> str:
    """Format a cell, quoting all text: a spreadsheet may split at semicolons or spaces too."""
    text = _text(value)
    return in_quotes(guarded(text)) if text and not isinstance(value, int | float) else text
