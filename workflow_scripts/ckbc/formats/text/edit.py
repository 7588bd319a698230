"""Edits of separated values and JSON. A line that is not edited keeps its every character."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from ckbc.errors import CkbcError
from ckbc.formats.formulas import guarded
from ckbc.formats.tables.cells import QUOTED, in_quotes
from ckbc.formats.tables.edits import Cells, Edits
from ckbc.formats.tables.grid import Grid, Row
from ckbc.formats.tables.rows import stored_value
from ckbc.formats.text.read import TAB_CELL, records_in
from ckbc.formats.text.write import tsv_cell

LINE = re.compile(r"[^\r\n]*")
LINE_END = re.compile(r"\r\n|\r|\n")
BOM = "\ufeff"

Rewrite = Callable[[Row, str], tuple[int, str]]
"""From a row and a text that begins with it, to the row's old length and its new text."""


def edit_text(grid: Grid, edits: Edits, source: Path, out: Path, encoding: str | None) -> None:
    encoding = encoding or "utf-8"
    with (
        source.open(encoding=encoding, newline="") as old,
        out.open("w", encoding=encoding, newline="") as new,
    ):
        if old.read(1) == BOM:
            new.write(BOM)
        else:
            old.seek(0)
        try:
            if grid.unit == "line":
                new.writelines(_edit_lines(old, grid, edits))
            else:
                new.write(_edit_json_array(old.read(), edits, grid.names))
        except UnicodeEncodeError as error:
            raise CkbcError(
                f"{grid.source} is in {encoding}, which has no {error.object[error.start]!r}. "
                "Save it as UTF-8, and merge again."
            ) from None


def _edit_lines(lines: Iterator[str], grid: Grid, edits: Edits) -> Iterator[str]:
    """Yield a file's text, with its edited rows rewritten or deleted, and the new lines added."""
    yield from islice(lines, edits.rows[0].number - 1)
    # A row's text runs up to the next row, so it has any empty lines below it.
    counts = (below.number - row.number for row, below in pairwise(edits.rows))
    texts = ("".join(islice(lines, count)) for count in chain(counts, [None]))
    first = next(texts)
    line_end = found[0] if (found := LINE_END.search(first)) else "\n"
    if grid.separator:
        rewrite, appended = _separated(first, edits, grid.separator)
    else:
        rewrite, appended = _json_lines(edits, grid.names)
    for row, text in zip(edits.rows, chain([first], texts), strict=True):
        is_followed = bool(appended) and row is edits.last
        if not (edits.touches(row) or is_followed):
            yield text
            continue
        end, written = rewrite(row, text)
        ending = found[0] if (found := LINE_END.match(text, end)) else ""
        if row.number not in edits.deleted:
            yield written if edits.touches(row) else text[:end]
            yield ending or line_end * is_followed
        if is_followed:
            yield from (line + line_end for line in appended)
        yield text[end + len(ending) :]


def with_lines(text: str, lines: Sequence[str], line_end: str) -> str:
    if lines and text and not text.endswith(("\r", "\n")):
        text += line_end
    return text + "".join(line + line_end for line in lines)


def _separated(first_text: str, edits: Edits, separator: str) -> tuple[Rewrite, list[str]]:
    """Return how to rewrite a row of separated values, and the new lines."""
    cell_pattern = re.compile(rf"{BOM}? *{QUOTED.pattern}|[^{separator}\r\n]*")

    def as_written(row: Row, text: str) -> list[str]:
        if separator == "\t":
            line = next(LINE.finditer(text))[0]
            cells = TAB_CELL.findall(line)
            return cells if len(cells) == len(row.cells) else line.split("\t")
        cells, start = [], 0
        for _ in row.cells:
            cells.append(next(cell_pattern.finditer(text, start))[0])
            start += len(cells[-1]) + 1
        return cells

    def written(value: Any) -> str:
        if separator == "\t":
            return tsv_cell(str(value))
        cell = guarded(str(value))
        return in_quotes(cell) if cell and (all_quoted or re.search(r'[",;|\r\n]', cell)) else cell

    def line(old: list[str], cells: Cells, width: int) -> str:
        old = old + [""] * (max(width, max(cells, default=-1) + 1) - len(old))
        return separator.join(
            written(cells[at]) if at in cells else cell for at, cell in enumerate(old)
        )

    def rewrite(row: Row, text: str) -> tuple[int, str]:
        old = as_written(row, text)
        width = edits.width if edits.new_columns else 0
        return len(separator.join(old)), line(old, edits.cells.get(row.number, {}), width)

    first = edits.rows[0]
    all_quoted = all(map(QUOTED.fullmatch, filter(None, as_written(first, first_text))))
    width = max(edits.width, len(first.cells))
    return rewrite, [line([], cells, width) for cells in edits.appended]


def _json_lines(edits: Edits, names: Sequence[str] | None) -> tuple[Rewrite, list[str]]:
    """Return how to rewrite a line of JSON, and the new lines."""

    def line(record: Any, cells: Cells) -> str:
        return json.dumps(_record(record, cells, edits, names), ensure_ascii=False)

    def rewrite(row: Row, text: str) -> tuple[int, str]:
        old = next(LINE.finditer(text))[0]
        return len(old), line(json.loads(old.removeprefix(BOM)), edits.cells.get(row.number, {}))

    return rewrite, [line(None, cells) for cells in edits.appended]


def _edit_json_array(text: str, edits: Edits, names: Sequence[str] | None) -> str:
    document = json.loads(text)
    if (records := records_in(document)) is None:
        records = document = [document]
    for row in filter(edits.touches, edits.rows):
        cells = edits.cells.get(row.number, {})
        records[row.number - 1] = _record(records[row.number - 1], cells, edits, names)
    end = edits.last.number
    records[end:end] = [_record(None, cells, edits, names) for cells in edits.appended]
    records[:] = [record for number, record in enumerate(records, 1) if number not in edits.deleted]
    indent = found[1] if (found := re.search(r"\n([ \t]+)", text)) else None
    return json.dumps(document, indent=indent, ensure_ascii=False) + "\n"


def _record(old: Any, cells: Cells, edits: Edits, names: Sequence[str] | None) -> Any:
    values = {at: stored_value(cell) for at, cell in cells.items()}
    if names is None:
        old = old or []
        old += [None] * (max(edits.width, len(edits.rows[0].cells)) - len(old))
        return [values.get(at, value) for at, value in enumerate(old)]
    keys = [*names, *edits.new_columns.values()]
    record = dict.fromkeys(keys) if old is None else old | dict.fromkeys(edits.new_columns.values())
    return record | {keys[at]: value for at, value in values.items()}
