"""Grids from text: separated values and JSON."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from ckbc.errors import CkbcError
from ckbc.formats.formulas import unguarded
from ckbc.formats.tables.cells import QUOTED, parse_json
from ckbc.formats.tables.grid import ABSENT, SAMPLE_ROWS, Grid, HeaderTest, Row, option
from ckbc.formats.tables.limits import LONG_CELL, MAX_LINE_CHARACTERS, MAX_WHOLE_BYTES, check_size
from ckbc.formats.tables.vocabulary import is_known_relation

TAB_CELL = re.compile(rf"(?:^|\t)({QUOTED.pattern}(?=\t|$)|[^\t]*)")

Line = tuple[int, str]


def read_lines(
    source: str, stream: IO[bytes], encoding: str | None, longest: int = MAX_LINE_CHARACTERS
) -> Iterator[Line]:
    """Yield the lines that are not blank, with their numbers."""
    fix = f"Save it as UTF-8, or name its encoding (cp1252, utf-16, …) with {option('encoding')}."
    encoding = encoding or "UTF-8"
    number = 0
    try:
        with io.TextIOWrapper(stream, encoding) as text:
            read_line = partial(text.readline, longest + 1)
            for number, line in enumerate(iter(read_line, ""), 1):
                if len(line) > longest:
                    raise CkbcError(
                        f"{source}: line {number} has more than {longest:,} "
                        "characters, the limit. Write one row on each line."
                    )
                if "\0" in line:
                    raise CkbcError(
                        f"{source}: line {number} has a NUL character, so it is damaged or "
                        f"not {encoding} text. {fix}"
                    )
                if not line.isspace():
                    yield number, line.removeprefix("\ufeff")
    except LookupError:
        raise CkbcError(f"{source}: {encoding!r} is not a text encoding. {fix}") from None
    except UnicodeError as error:
        # Text is decoded a block ahead of the line that was last read.
        if isinstance(error, UnicodeDecodeError):
            number += error.object.count(b"\n", 0, error.start)
        raise CkbcError(f"{source}: line {number + 1} is not {encoding} text. {fix}") from None


def separated_grid(
    source: str, lines: Iterator[Line], has_header: HeaderTest, columns: int, usual: str
) -> Grid:
    """Split lines at the separator that fits best; `usual` is the one that the suffix implies."""
    first = list(islice(lines, SAMPLE_ROWS))
    tabs = Counter(line.count("\t") for _, line in first if "\t" in line and '"' not in line)
    usual_tabs = max(tabs, key=tabs.__getitem__, default=0)
    tabbed = 2 * sum("\t" in line for _, line in first) > len(first)

    def split(lines: Iterable[Line], separator: str, inner_lines: list[int]) -> Iterator[Row]:
        if separator == "\t":
            return (Row(number, tuple(_tab_cells(line, usual_tabs))) for number, line in lines)
        return _csv_rows(source, lines, separator, inner_lines)

    def fit(separator: str) -> tuple[int, ...]:
        rows: list[Row] = []
        with suppress(CkbcError):  # A real fault comes again when the file is read.
            rows.extend(split(first, separator, []))
        widths = Counter(len(row.cells) for row in rows if len(row.cells) >= columns > 1)
        # A wide sheet's rows may differ in length, and have another separator in their cells.
        lengths = [len(row.cells) for row in rows] or [0]
        headed = lengths[0] == max(lengths) > 2 and 4 * lengths.count(1) < len(first)
        return (
            has_header(rows),
            separator == "\t" and tabbed,
            sum(len(row.cells) > 1 and any(map(is_known_relation, row.cells)) for row in rows),
            headed and len(rows) > 1,
            max(widths.values(), default=0),
            separator == usual,
        )

    best, inner_lines = max("\t,;|", key=fit), list[int]()
    grid = Grid.of(source, "line", split(chain(first, lines), best, inner_lines))
    return replace(grid, separator=best, inner_lines=inner_lines)


def _tab_cells(line: str, usual_tabs: int) -> list[str]:
    line = line.removesuffix("\n")
    if '"' not in line and "'" not in line:
        return line.split("\t")
    # Only a line with tabs to spare can have one inside quotes.
    cells = TAB_CELL.findall(line) if line.count("\t") > usual_tabs else line.split("\t")
    cells = [cell[1:-1].replace('""', '"') if QUOTED.fullmatch(cell) else cell for cell in cells]
    return list(map(unguarded, cells))


def _csv_rows(
    source: str, lines: Iterable[Line], separator: str, inner_lines: list[int]
) -> Iterator[Row]:
    numbers: list[int] = []  # Of the lines of the row being read.

    def texts() -> Iterator[str]:
        for number, line in lines:
            numbers.append(number)
            yield line

    try:
        for cells in csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True):
            inner_lines += range(numbers[0] + 1, numbers[-1] + 1)
            yield Row(numbers[0], tuple(map(unguarded, cells)))
            numbers.clear()
    except csv.Error as error:
        problem = (
            "has a quote that does not close at the end of its cell. "
            "Enclose the whole cell in quotes, and double those inside it."
        )
        too_long = "field limit" in str(error)
        raise CkbcError(
            f"{source}: line {numbers[0]} {LONG_CELL if too_long else problem}"
        ) from None


def json_lines_grid(source: str, lines: Iterable[Line]) -> Grid:
    return _json_grid(source, "line", ((line[0], _parse(source, [line])) for line in lines))


def json_grid(source: str, lines: Iterator[Line]) -> Grid:
    """Read a grid from an array of records, bare or under a lone key, or else from JSON Lines."""
    whole = list(islice(lines, 2))
    if not whole or (len(whole) > 1 and _is_json(whole[0][1])):
        return json_lines_grid(source, chain(whole, lines))
    size = 0
    for line in lines:
        whole.append(line)
        size += len(line[1])
        check_size(source, size, size, MAX_WHOLE_BYTES)
    document = _parse(source, whole)
    records = records_in(document)
    return _json_grid(source, "record", enumerate([document] if records is None else records, 1))


def records_in(document: Any) -> list[Any] | None:
    """Return a JSON document's array of records, or None if the document is one record itself."""
    records = document
    if isinstance(document, dict) and len(document) == 1:
        [records] = document.values()
    is_array = isinstance(records, list) and not (records and isinstance(records[0], str))
    return records if is_array else None


def _json_grid(source: str, unit: str, records: Iterator[tuple[int, Any]]) -> Grid:
    """Build a grid from records, or from arrays of them, as a chat model writes for many texts."""
    first = list(islice(records, SAMPLE_ROWS))
    records = chain(first, records)
    if not any(record and _is_group(record) for _, record in first):
        return record_grid(source, unit, records)
    flat = (
        (number, record)
        for number, group in records
        for record in (group if _is_group(group) else [group])
    )
    return replace(record_grid(source, unit, flat), grouped=True)


def _is_group(record: Any) -> bool:
    return isinstance(record, list) and all(isinstance(item, list | dict) for item in record)


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return parse_json(text) is not None
    return False


def _parse(source: str, lines: list[Line]) -> Any:
    try:
        return parse_json("".join(text for _, text in lines))
    except (ValueError, RecursionError) as error:
        number, _ = lines[: getattr(error, "lineno", 1)][-1]
        raise CkbcError(
            f"{source}: line {number} is not JSON ({getattr(error, 'msg', 'nested too deeply')}). "
            "Write one whole record on each line or, in a .json file, one array of them all."
        ) from None


def record_grid(source: str, unit: str, records: Iterator[tuple[int, Any]]) -> Grid:
    """Build a grid from numbered records, which are all mappings or all lists."""
    first = list(islice(records, SAMPLE_ROWS))
    keyed = bool(first) and isinstance(first[0][1], dict)
    keys = list({key: 0 for _, record in first if isinstance(record, dict) for key in record})

    def rows() -> Iterator[Row]:
        for number, record in chain(first, records):
            if keyed and isinstance(record, dict):
                yield Row(number, [record.get(key, ABSENT) for key in keys])
            elif not keyed and isinstance(record, list | tuple):
                yield Row(number, record)
            else:
                raise CkbcError(
                    f"{source}: {unit} {number} is not a row of cells like the others. "
                    f"Give every {unit} a subject, a relation and an object, in the same form."
                )

    return Grid.of(source, unit, rows(), keys if keyed else None)
