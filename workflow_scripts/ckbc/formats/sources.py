"""Open a file as a grid, by its suffix, and explain why one cannot be opened."""

import gzip
import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

import pyarrow as pa

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError, suggest
from ckbc.formats.parquet.read import parquet_grid
from ckbc.formats.suffixes import (
    FOREIGN_SUFFIXES,
    JSON_LINES_SUFFIXES,
    PARQUET_SUFFIXES,
    RDF_SUFFIXES,
    WORKBOOK_SUFFIXES,
    format_suffix,
    is_packed,
)
from ckbc.formats.tables.grid import Grid, HeaderTest
from ckbc.formats.tables.limits import MAX_WHOLE_BYTES, check_size
from ckbc.formats.text.read import json_grid, json_lines_grid, read_lines, separated_grid

# zipfile raises RuntimeError for a member that seems encrypted, or packed in an unknown way.
DAMAGE = (
    OSError, EOFError, UnicodeError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException
)  # fmt: skip


@contextmanager
def open_grid(
    path: Path, options: ReadOptions, has_header: HeaderTest, columns: int
) -> Iterator[Grid]:
    """Yield a file's cells as a grid. The caller needs at least `columns` cells in a row."""
    source = str(path)
    packed = is_packed(path)
    suffix = format_suffix(path)
    if suffix in FOREIGN_SUFFIXES:
        raise CkbcError(
            f"{path}: {suffix} files are not read. "
            "Unpack it, or save it as CSV, TSV, JSON, Turtle, Parquet or xlsx."
        )
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            check_size(source, path.stat().st_size, path.stat().st_size)
            if packed:
                stream = stack.enter_context(_gunzip(source, stream))
            whole: Path | IO[bytes] = path
            size = path.stat().st_size
            if packed and suffix in PARQUET_SUFFIXES | WORKBOOK_SUFFIXES:
                # These formats are read from their end. A file with no name outlasts no kill.
                whole = copy = stack.enter_context(TemporaryFile())
                shutil.copyfileobj(stream, copy)
                size = copy.tell()
            if suffix in PARQUET_SUFFIXES:
                yield parquet_grid(source, whole, size)
            elif suffix in WORKBOOK_SUFFIXES:
                from ckbc.formats.workbook.read import workbook_grid

                yield workbook_grid(source, whole, size, options, has_header)
            elif suffix in RDF_SUFFIXES:
                from ckbc.formats.rdf.read import rdf_grid

                text = stack.enter_context(io.TextIOWrapper(stream, "utf-8-sig"))
                yield rdf_grid(source, text, suffix, options.language)
            elif suffix == ".json":
                lines = read_lines(source, stream, options.encoding, MAX_WHOLE_BYTES)
                yield json_grid(source, lines)
            elif suffix in JSON_LINES_SUFFIXES:
                yield json_lines_grid(source, read_lines(source, stream, options.encoding))
            else:
                lines = read_lines(source, stream, options.encoding)
                usual = "," if suffix == ".csv" else "\t"
                least = min(columns, 2) if options.wide else columns
                yield separated_grid(source, lines, has_header, least, usual)
    except FileNotFoundError:
        raise CkbcError(f"{path} does not exist. {_path_hint(path)}") from None
    except (IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise CkbcError(
            f"Cannot read {path}: {error.strerror}. Give the path of a file that you may read."
        ) from None
    except DAMAGE as error:
        raise CkbcError(
            f"{path} is cut off, damaged, or not in the format that its name says "
            f"({' '.join(str(error).split())}). Copy or save it again, or correct its suffix."
        ) from error


def _gunzip(source: str, packed: IO[bytes]) -> IO[bytes]:
    """Unpack once in advance, to refuse a damaged or oversized file before any work is done."""
    stream = gzip.GzipFile(fileobj=packed)
    while stream.read(2**20):
        check_size(source, stream.tell(), packed.tell())
    stream.rewind()
    return cast(IO[bytes], stream)


def _path_hint(path: Path) -> str:
    hint = suggest(path.name, [file.name for file in path.parent.glob("*")])
    return hint if hint.endswith("?") else "Check the path."
