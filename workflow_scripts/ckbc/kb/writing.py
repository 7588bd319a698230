"""Write triples, and any columns beside them, in the format that a path's suffix names."""

import json
import logging
import math
import re
import shutil
import traceback
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ckbc.errors import CkbcError
from ckbc.files import atomic
from ckbc.kb.formulas import FORMULA, SIGNED_NUMBER, guarded
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading.cells import in_quotes
from ckbc.kb.reading.sources import RDF_SUFFIXES, open_grid
from ckbc.kb.reading.vocabulary import NOT_RELATIONS, fold
from ckbc.kb.reading.wide import USUAL_JOINT, Splitter
from ckbc.kb.triples import Query, Triple, objects_by_query

log = logging.getLogger(__name__)

BATCH_ROWS = 65_536
XLSX_SHEET = "triples"
XLSX_ROWS = 1_048_576
XLSX_CELL_CHARACTERS = 32_767
NOT_IN_TSV = re.compile(r"[\0\n\r]")
# What XML forbids, and overlapping _xHHHH_ escapes, of which XlsxWriter protects only the first.
NOT_IN_XLSX = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|(?:_x[0-9A-Fa-f]{4}){2}")

Batches = Iterable[pa.RecordBatch]
_to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class _UnwritableError(Exception):
    """Something that a format cannot hold."""


def check_output_path(path: Path, *inputs: Path | None) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    if path.suffix.lower() not in _WRITERS:
        raise CkbcError(
            f"Cannot tell from its name which format {path} should have. "
            f"End the name with one of: {', '.join(_WRITERS)}."
        )
    check_place(path, *inputs)


def check_place(path: Path, *inputs: Path | None) -> None:
    """As `check_output_path`, whatever the format."""
    if path.is_dir():
        raise CkbcError(f"Cannot write {path}: it is a folder. Choose another name.")
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise CkbcError(f"{path} is also an input, and would be lost. Choose another output file.")


def check_output_holds(path: Path, texts: Iterable[str], most_rows: int) -> None:
    """Refuse what the path's format cannot hold, before the work that would fill it.

    `texts` are the cells that are known in advance, such as the subjects and relations.
    """
    check_output_path(path)
    suffix = path.suffix.lower()
    if suffix == ".xlsx" and most_rows >= XLSX_ROWS:
        raise _refusal(path, f"it may get {most_rows:,} rows, and {_xlsx_row_limit()}")
    if find_fault := {".tsv": _tsv_fault, ".csv": _csv_fault, ".xlsx": xlsx_fault}.get(suffix):
        for text in texts:
            if fault := find_fault(text):
                raise _refusal(path, f"the text {text[:40]!r} has {fault}")


def write_table(table: pa.Table, path: Path) -> None:
    write_batches(table.schema, table.to_batches(BATCH_ROWS), path)


def write_wide(triples: Sequence[Triple], gaps: Sequence[Query], path: Path) -> None:
    """A row for each subject and a column for each relation, also for those that have only gaps."""
    objects = objects_by_query(triples)
    subjects, relations = map(dict.fromkeys, zip(*objects, *gaps, strict=True))
    if path.suffix.lower() in RDF_SUFFIXES:
        raise CkbcError(f"RDF has no wide form. End the name of {path} with .xlsx or .csv.")
    for relation in relations:
        if fold(relation) in {"subject", *NOT_RELATIONS}:
            raise CkbcError(
                f"In a wide sheet, a column named {relation!r} is not read as a relation. "
                "Rename that relation, or keep a row for each triple."
            )
    splitter = Splitter()

    def cell(query: Query) -> str | None:
        return splitter.join(objects[query], USUAL_JOINT) if query in objects else None

    cells = {relation: [cell(Query(one, relation)) for one in subjects] for relation in relations}
    columns = {"subject": list(subjects), **cells}
    write_table(pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))), path)


def write_batches(schema: pa.Schema, batches: Batches, path: Path) -> None:
    """Write batches as they come. The file appears only once it is whole.

    A file of that name with other columns or sheets is no earlier output, and is kept beside it.
    """
    check_output_path(path)
    suffix = path.suffix.lower()
    formulas = 0

    def counting_formulas() -> Iterator[pa.RecordBatch]:
        nonlocal formulas
        for batch in batches:
            formulas += sum(map(_count_formulas, batch.columns))
            yield batch

    try:
        with atomic(path) as partial:
            _WRITERS[suffix](schema, counting_formulas() if suffix == ".tsv" else batches, partial)
            if path.is_file() and path.stat().st_size and not _has_only(path, schema.names):
                log.warning(
                    f"{path} had other columns or sheets than this output. "
                    f"The old file is kept as {keep_copy(path)}."
                )
    except _UnwritableError as error:
        raise _refusal(path, str(error)) from None
    if formulas:
        log.warning(
            f"{path.name} has {formulas:,} {'cell' if formulas == 1 else 'cells'} that a "
            "spreadsheet would run as a formula (beginning with =, +, - or @). For a spreadsheet, "
            "write .xlsx or .csv, where text stays text."
        )


def _refusal(path: Path, cause: str) -> CkbcError:
    return CkbcError(f"Cannot write {path}: {cause}. Write a .parquet or .jsonl file instead.")


def _has_only(path: Path, columns: list[str]) -> bool:
    """Whether a file has these columns, and no other column, title or sheet."""
    if path.suffix.lower() in RDF_SUFFIXES:
        from ckbc.kb.rdf_writing import is_earlier_output

        return is_earlier_output(path, columns)
    try:
        with open_grid(path, ReadOptions(), lambda _: False, len(columns)) as grid:
            header = grid.names or (grid.sample[0].cells if grid.sample else [])
            wider = any(len(row.cells) > len(columns) for row in grid.sample)
    except CkbcError:
        return False
    if path.suffix.lower() == ".xlsx":
        from python_calamine import CalamineWorkbook

        with CalamineWorkbook.from_path(path) as workbook:
            if workbook.sheet_names != [XLSX_SHEET]:
                return False
    return list(header) == columns and not wider


def keep_copy(path: Path) -> Path:
    """Copy kb.xlsx to the first free name of kb.old.xlsx, kb.old2.xlsx and so on."""
    for number in count(1):
        kept = path.with_stem(f"{path.stem}.old{number if number > 1 else ''}")
        with suppress(FileExistsError):
            kept.touch(exist_ok=False)  # Claims the name, against another writer too.
            break
    try:
        with atomic(kept) as partial:
            shutil.copy2(path, partial)
    except BaseException:
        kept.unlink()
        raise
    return kept


def _count_formulas(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type not in (pa.string(), pa.large_string()):
        return 0
    signed = column.filter(pc.match_substring_regex(column, FORMULA))
    return pc.match_substring_regex(signed, SIGNED_NUMBER).false_count


def _write_parquet(schema: pa.Schema, batches: Batches, path: Path) -> None:
    with pq.ParquetWriter(path, schema, write_page_checksum=True) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_jsonl(schema: pa.Schema, batches: Batches, path: Path) -> None:
    names = schema.names
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row in _rows(batches):
            file.write(_to_json(dict(zip(names, row, strict=True))) + "\n")


def _write_tsv(schema: pa.Schema, batches: Batches, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("\t".join(map(tsv_cell, schema.names)) + "\n")
        for number, row in enumerate(_rows(batches), 1):
            line = "\t".join(map(tsv_cell, row))
            if fault := _tsv_fault(line):
                raise _UnwritableError(f"row {number} has {fault}")
            file.write(line + "\n")


def _tsv_fault(text: str) -> str | None:
    found = NOT_IN_TSV.search(text)
    return f"{found[0]!r}, which TSV cannot hold" if found else None


def tsv_cell(value: Any) -> str:
    text = _text(value)
    return in_quotes(text) if text.startswith('"') or "\t" in text else text


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _to_json(value)


def _write_csv(schema: pa.Schema, batches: Batches, path: Path) -> None:
    is_ascii = True
    with TemporaryFile(dir=path.parent) as lines, path.open("wb") as file:
        for number, row in enumerate(chain([schema.names], _rows(batches))):
            line = ",".join(map(_csv_cell, row))
            if fault := _csv_fault(line):
                raise _UnwritableError(f"row {number} has {fault}")
            is_ascii = is_ascii and line.isascii()
            lines.write(f"{line}\r\n".encode())
        # Excel needs the mark to see UTF-8. Some other programs show it as text.
        file.write(b"" if is_ascii else BOM_UTF8)
        lines.seek(0)
        shutil.copyfileobj(lines, file)


def _csv_fault(text: str) -> str | None:
    return r"'\x00', which CSV cannot hold" if "\0" in text else None


def _csv_cell(value: Any) -> str:
    """All text is quoted: a spreadsheet may be set to split at semicolons or spaces too."""
    text = _text(value)
    return in_quotes(guarded(text)) if text and not isinstance(value, int | float) else text


def _write_rdf(schema: pa.Schema, batches: Batches, path: Path) -> None:
    from ckbc.kb.rdf_writing import write_rdf

    write_rdf(schema.names, _rows(batches), path)


def _write_xlsx(schema: pa.Schema, batches: Batches, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # XlsxWriter leaves its archive open after a failure, and Python prints a traceback if closing
    # it fails too. In memory it cannot, and packed rows are small.
    archive = BytesIO()
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
            book = Workbook(archive, options)
            sheet = book.add_worksheet(XLSX_SHEET)
            try:
                _fill_sheet(sheet, schema.names, book.add_format({"bold": True}), batches)
                book.close()
            finally:
                with suppress(OSError):
                    sheet.row_data_fh.close()
    except (FileCreateError, OSError) as error:
        cause = error.args[0] if isinstance(error, FileCreateError) else error
        traceback.clear_frames(cause.__traceback__)  # Closes the archive while its buffer is open.
        raise OSError(
            cause.errno, f"{cause.strerror or cause}, while making its parts in {gettempdir()}"
        ) from None
    path.write_bytes(archive.getbuffer())


def _fill_sheet(sheet: Any, names: list[str], bold: Any, batches: Batches) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(names) - 1, width=32)
    for column, name in enumerate(names):
        sheet.write_string(0, column, name, bold)
    for number, row in enumerate(_rows(batches), 1):
        if number >= XLSX_ROWS:
            raise _UnwritableError(_xlsx_row_limit())
        for column, value in enumerate(row):
            if isinstance(value, str | list | dict):
                text = value if isinstance(value, str) else _to_json(value)
                if fault := xlsx_fault(text):
                    raise _UnwritableError(f"row {number} has {fault}")
                sheet.write_string(number, column, text)
            elif value is not None:
                sheet.write(number, column, value)


def _xlsx_row_limit() -> str:
    return f"xlsx holds at most {XLSX_ROWS - 1:,} rows"


def xlsx_fault(text: str) -> str | None:
    # Excel counts an emoji as two characters.
    length = len(text.encode("utf-16-le", "surrogatepass")) // 2
    if length > XLSX_CELL_CHARACTERS:
        return f"a cell of {length:,} characters, and xlsx holds at most {XLSX_CELL_CHARACTERS:,}"
    found = NOT_IN_XLSX.search(text)
    return f"{found[0]!r}, which xlsx cannot hold" if found else None


def _rows(batches: Batches) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: pa.Array) -> list[Any]:
    values = column.to_pylist()
    if _is_written_as_text(column.type):
        return [None if value is None else str(value) for value in values]
    if not pa.types.is_floating(column.type):
        return values
    # Neither JSON nor xlsx has numbers for "nan" and "-inf".
    return [value if value is None or math.isfinite(value) else str(value) for value in values]


def _is_written_as_text(kind: pa.DataType) -> bool:
    """Dates, decimals, bytes and the like, which only Parquet stores as such."""
    return not (
        pa.types.is_nested(kind)
        or pa.types.is_integer(kind)
        or pa.types.is_floating(kind)
        or kind in (pa.string(), pa.large_string(), pa.bool_())
    )


_WRITERS: dict[str, Callable[[pa.Schema, Batches, Path], None]] = {
    ".parquet": _write_parquet,
    ".tsv": _write_tsv,
    ".jsonl": _write_jsonl,
    ".xlsx": _write_xlsx,
    ".csv": _write_csv,
    ".nt": _write_rdf,
    ".ttl": _write_rdf,
}
