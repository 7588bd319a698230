"""Write triples, and any columns beside them, in the format that a path's suffix names."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.config.options import File, file_path, path_of
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.files import atomic, numbered
from ckbc.formats.formulas import count_formulas
from ckbc.formats.sources import open_grid
from ckbc.formats.suffixes import OUTPUT_SUFFIXES, RDF_SUFFIXES
from ckbc.formats.tables.values import Batches, UnwritableError, rows_in
from ckbc.formats.tables.vocabulary import NOT_RELATIONS
from ckbc.formats.tables.wide import USUAL_JOINT, Splitter
from ckbc.formats.text.write import csv_fault, tsv_fault, write_csv, write_jsonl, write_tsv
from ckbc.formats.workbook.write import (
    XLSX_ROWS,
    XLSX_SHEET,
    write_xlsx,
    xlsx_fault,
    xlsx_row_limit,
)
from ckbc.kb.text import name_key
from ckbc.kb.triples import Query, Triple, objects_by_query

log = logging.getLogger(__name__)

BATCH_ROWS = 65_536


def output_path(out: File, *inputs: object) -> Path:
    """Return a caller's output file, unless it cannot be written or is one of their `inputs`."""
    check_output_path(path := file_path(out), *map(path_of, inputs))
    return path


def check_output_path(path: Path, *inputs: Path | None) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise CkbcError(
            f"Cannot tell from its name which format {path} should have. "
            f"End the name with one of: {', '.join(OUTPUT_SUFFIXES)}."
        )
    check_place(path, *inputs)


def check_place(path: Path, *inputs: Path | None) -> None:
    """Refuse a path that is a folder or one of the inputs, whatever its format."""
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
        raise _refusal(path, f"it may get {most_rows:,} rows, and {xlsx_row_limit()}")
    if find_fault := {".tsv": tsv_fault, ".csv": csv_fault, ".xlsx": xlsx_fault}.get(suffix):
        for text in texts:
            if fault := find_fault(text):
                raise _refusal(path, f"the text {text[:40]!r} has {fault}")


def write_table(table: pa.Table, path: Path) -> None:
    write_batches(table.schema, table.to_batches(BATCH_ROWS), path)


def write_wide(triples: Sequence[Triple], gaps: Sequence[Query], path: Path) -> None:
    """Write a row for each subject and a column for each relation, even those with only gaps."""
    objects = objects_by_query(triples)
    subjects, relations = map(dict.fromkeys, zip(*objects, *gaps, strict=True))
    if path.suffix.lower() in RDF_SUFFIXES:
        raise CkbcError(f"RDF has no wide form. End the name of {path} with .xlsx or .csv.")
    for relation in relations:
        if name_key(relation) in {"subject", *NOT_RELATIONS}:
            raise CkbcError(
                f"In a wide sheet, a column named {relation!r} is not read as a relation. "
                "Rename that relation, or keep a row for each triple."
            )
    splitter = Splitter()

    def cell(query: Query) -> str | None:
        return splitter.join(objects[query], USUAL_JOINT) if query in objects else None

    cells = {
        relation: [cell(Query(subject, relation)) for subject in subjects] for relation in relations
    }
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
            formulas += sum(map(count_formulas, batch.columns))
            yield batch

    try:
        with atomic(path) as partial:
            _WRITERS[suffix](schema, counting_formulas() if suffix == ".tsv" else batches, partial)
            if path.is_file() and path.stat().st_size and not _has_only(path, schema.names):
                log.warning(
                    f"{path} had other columns or sheets than this output. "
                    f"The old file is kept as {keep_copy(path)}."
                )
    except UnwritableError as error:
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
    """Return whether a file has these columns, and no other column, title or sheet."""
    if path.suffix.lower() in RDF_SUFFIXES:
        from ckbc.formats.rdf.write import is_earlier_output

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
    for kept in map(path.with_stem, numbered(f"{path.stem}.old")):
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


def _write_parquet(schema: pa.Schema, batches: Batches, path: Path) -> None:
    with pq.ParquetWriter(path, schema, write_page_checksum=True) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_rdf(schema: pa.Schema, batches: Batches, path: Path) -> None:
    from ckbc.formats.rdf.write import write_rdf

    write_rdf(schema.names, rows_in(batches), path)


_WRITERS: dict[str, Callable[[pa.Schema, Batches, Path], None]] = {
    ".parquet": _write_parquet,
    ".tsv": write_tsv,
    ".jsonl": write_jsonl,
    ".xlsx": write_xlsx,
    ".csv": write_csv,
    ".nt": _write_rdf,
    ".ttl": _write_rdf,
}
