"""Write triples, and any columns beside them, in the format that a path's suffix names."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ckbc.config.options import File, file_path, path_of
from ckbc.errors import CkbcError
from ckbc.files import atomic
from ckbc.formats.outputs import user_output
from ckbc.formats.suffixes import OUTPUT_SUFFIXES, RDF_SUFFIXES
from ckbc.formats.tables.splitter import DEFAULT_JOINER, Splitter
from ckbc.formats.tables.values import Batches, UnwritableError, rows_in
from ckbc.formats.tables.vocabulary import NOT_RELATIONS
from ckbc.formats.text.write import csv_fault, tsv_fault, write_csv, write_jsonl, write_tsv
from ckbc.formats.workbook.write import XLSX_ROWS, write_xlsx, xlsx_fault, xlsx_row_limit
from ckbc.kb.text import name_key
from ckbc.kb.triples import Query, Triple, objects_by_query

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
    place = Path(os.path.realpath(path))  # "new/../kb.csv" is kb.csv once its folder is made.
    if place.is_dir():
        raise CkbcError(f"Cannot write {path}: it is a folder. Choose another name.")
    if place.exists() and any(one and one.exists() and place.samefile(one) for one in inputs):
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


def write_wide(
    triples: Sequence[Triple],
    gaps: Sequence[Query],
    path: Path,
    inapplicable: Set[Query] = frozenset(),
) -> None:
    """Write a row for each subject and a column for each relation, even those with only gaps."""
    objects = objects_by_query(triples)
    subjects, relations = map(
        dict.fromkeys, zip(*objects, *gaps, *sorted(inapplicable), strict=True)
    )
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
        if query in objects:
            return splitter.join(objects[query], DEFAULT_JOINER)
        return "n/a" if query in inapplicable else None

    cells = {
        relation: [cell(Query(subject, relation)) for subject in subjects] for relation in relations
    }
    columns = {"subject": list(subjects), **cells}
    write_table(pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))), path)


def write_batches(schema: pa.Schema, batches: Batches, path: Path) -> None:
    """Write a user's output, in batches as they come. `user_output` says what is kept."""
    check_output_path(path)
    rows = 0

    def counting_rows() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        for batch in batches:
            rows += len(batch)
            yield batch

    with user_output(path, is_empty=lambda: not rows) as partial:
        _write(schema, counting_rows(), partial, path)


def write_own_file(schema: pa.Schema, batches: Batches, path: Path) -> None:
    """Write a file in a folder of our own, such as the workflow's, where nothing need be kept."""
    with atomic(path) as partial:
        _write(schema, batches, partial, path)


def _write(schema: pa.Schema, batches: Batches, partial: Path, path: Path) -> None:
    try:
        _WRITERS[path.suffix.lower()](schema, batches, partial)
    except UnwritableError as error:
        raise _refusal(path, str(error)) from None


def _refusal(path: Path, cause: str) -> CkbcError:
    return CkbcError(f"Cannot write {path}: {cause}. Write a .parquet or .jsonl file instead.")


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
