"""Edits of separated values and JSON. A line that is not edited keeps its every character."""

import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ckbc.errors import CkbcError
from ckbc.formats.formulas import guarded
from ckbc.formats.tables.cells import QUOTED, in_quotes
from ckbc.formats.tables.edits import Cells, Edits
from ckbc.formats.tables.grid import Grid, Row
from ckbc.formats.tables.rows import stored_value
from ckbc.formats.text.read import TAB_CELL
from ckbc.formats.text.write import tsv_cell

LINE = re.compile(r"[^\r\n]*")
LINE_END = re.compile(r"\r\n|\r|\n")
BLOCK = 2**20
BOM = "\ufeff"


def edit_text(grid: Grid, edits: Edits, source: Path, out: Path, encoding: str | None) -> None:
    encoding = encoding or "utf-8"
    text = source.read_bytes().decode(encoding)
    mark, text = BOM * text.startswith(BOM), text.removeprefix(BOM)
    pieces: Iterable[str]
    if grid.separator:
        pieces = _edit_separated(text, edits, grid.separator)
    elif grid.unit == "line":
        pieces = _edit_json_lines(text, edits, grid.names)
    else:
        pieces = [_edit_json_array(text, edits, grid.names)]
    try:
        with out.open("w", encoding=encoding, newline="") as file:
            file.writelines(chain([mark], pieces))
    except UnicodeEncodeError as error:
        raise CkbcError(
            f"{grid.source} is in {encoding}, which has no {error.object[error.start]!r}. "
            "Save it as UTF-8, and merge again."
        ) from None


def _line_starts(text: str) -> Sequence[int]:
    """Return the offset at which each line starts, indexed by line number from 1."""
    starts = array("q", [0, 0])
    starts.extend(found.end() for found in LINE_END.finditer(text))
    starts.append(len(text))
    return starts


def _spliced(
    text: str, edits: Edits, rewrite: Callable[[Row, int], tuple[int, str]], appended: list[str]
) -> Iterator[str]:
    """Yield the text in pieces, with its edited rows rewritten or deleted, and the new lines added.

    `rewrite` takes a row and where it starts, and gives its old length and its new text.
    """
    line_end = found[0] if (found := LINE_END.search(text)) else "\n"
    starts, done = _line_starts(text), 0
    for row in edits.rows:
        is_followed = bool(appended) and row is edits.last
        if not (edits.touches(row) or is_followed):
            continue
        start = starts[row.number]
        length, written = rewrite(row, start)
        yield from _in_blocks(text, done, start)
        end = start + length
        ending = found[0] if (found := LINE_END.match(text, end)) else ""
        done = end + len(ending)
        if row.number not in edits.deleted:
            yield written if edits.touches(row) else text[start:end]
            yield ending or line_end * is_followed
        if is_followed:
            yield from (line + line_end for line in appended)
    yield from _in_blocks(text, done, len(text))


def _in_blocks(text: str, start: int, end: int) -> Iterator[str]:
    """Yield a part of a text without copying all of it at once."""
    return (text[at : min(at + BLOCK, end)] for at in range(start, end, BLOCK))


def with_lines(text: str, lines: Sequence[str], line_end: str) -> str:
    if lines and text and not text.endswith(("\r", "\n")):
        text += line_end
    return text + "".join(line + line_end for line in lines)


def _edit_separated(text: str, edits: Edits, separator: str) -> Iterator[str]:
    cell_pattern = re.compile(rf"{BOM}? *{QUOTED.pattern}|[^{separator}\r\n]*")

    def as_written(row: Row, start: int) -> list[str]:
        if separator == "\t":
            line = LINE.findall(text[start : starts[row.number + 1]])[0]
            cells = TAB_CELL.findall(line)
            return cells if len(cells) == len(row.cells) else line.split("\t")
        cells = []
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

    def rewrite(row: Row, start: int) -> tuple[int, str]:
        old = as_written(row, start)
        width = edits.width if edits.new_columns else 0
        return len(separator.join(old)), line(old, edits.cells.get(row.number, {}), width)

    starts, first = _line_starts(text), edits.rows[0]
    all_quoted = all(map(QUOTED.fullmatch, filter(None, as_written(first, starts[first.number]))))
    width = max(edits.width, len(first.cells))
    return _spliced(text, edits, rewrite, [line([], cells, width) for cells in edits.appended])


def _edit_json_lines(text: str, edits: Edits, names: Sequence[str] | None) -> Iterator[str]:
    def line(record: Any, cells: Cells) -> str:
        return json.dumps(_record(record, cells, edits, names), ensure_ascii=False)

    def rewrite(row: Row, start: int) -> tuple[int, str]:
        old = next(LINE.finditer(text, start))[0]
        return len(old), line(json.loads(old.removeprefix(BOM)), edits.cells.get(row.number, {}))

    return _spliced(text, edits, rewrite, [line(None, cells) for cells in edits.appended])


def _edit_json_array(text: str, edits: Edits, names: Sequence[str] | None) -> str:
    records = document = json.loads(text)
    if isinstance(document, dict) and len(document) == 1:
        [records] = document.values()
    if not isinstance(records, list) or isinstance(records[0], str):  # A lone record.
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
