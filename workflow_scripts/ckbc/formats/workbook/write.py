"""Writing a new workbook of one sheet."""

import re
import traceback
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from ckbc.formats.tables.values import Batches, UnwritableError, rows_in, to_json

XLSX_SHEET = "triples"
XLSX_ROWS = 1_048_576
XLSX_COLUMNS = 16_384
XLSX_CELL_CHARACTERS = 32_767
# What XML forbids, and overlapping _xHHHH_ escapes, of which XlsxWriter protects only the first.
NOT_IN_XLSX = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|(?:_x[0-9A-Fa-f]{4}){2}")


def write_xlsx(schema: pa.Schema, batches: Batches, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(schema) > XLSX_COLUMNS:  # XlsxWriter would drop the others in silence.
        raise UnwritableError(
            f"it has {len(schema):,} columns, and xlsx holds at most {XLSX_COLUMNS:,}"
        )
    # XlsxWriter leaves its archive open after a failure, and Python prints a traceback if closing
    # it fails too. In memory it cannot, and packed rows are small.
    archive = BytesIO()
    try:
        with TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as scratch:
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
        raise OSError(cause.errno, cause.strerror or str(cause)) from None
    path.write_bytes(archive.getbuffer())


def _fill_sheet(sheet: Any, names: list[str], bold: Any, batches: Batches) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(names) - 1, width=32)
    for column, name in enumerate(names):
        if fault := xlsx_fault(name):
            raise UnwritableError(f"the header has {fault}")
        sheet.write_string(0, column, name, bold)
    for number, row in enumerate(rows_in(batches), 1):
        if number >= XLSX_ROWS:
            raise UnwritableError(xlsx_row_limit())
        for column, value in enumerate(row):
            if isinstance(value, str | list | dict):
                text = value if isinstance(value, str) else to_json(value)
                if fault := xlsx_fault(text):
                    raise UnwritableError(f"row {number} has {fault}")
                sheet.write_string(number, column, text)
            elif value is not None:
                sheet.write(number, column, value)


def xlsx_row_limit() -> str:
    return f"xlsx holds at most {XLSX_ROWS - 1:,} rows"


def xlsx_fault(text: str) -> str | None:
    # Excel counts an emoji as two characters.
    length = len(text.encode("utf-16-le", "surrogatepass")) // 2
    if length > XLSX_CELL_CHARACTERS:
        return f"a cell of {length:,} characters, and xlsx holds at most {XLSX_CELL_CHARACTERS:,}"
    found = NOT_IN_XLSX.search(text)
    return f"{found[0]!r}, which xlsx cannot hold" if found else None
