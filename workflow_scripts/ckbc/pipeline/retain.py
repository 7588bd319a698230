"""Retaining: triples that join a model's case base after training.

They lie in a file of their own, in the model folder or beside the knowledge base, which never
change. Each row names the review that accepted it, and one review's rows can be taken out without
the others.
"""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock

from ckbc.errors import CkbcError
from ckbc.files import as_private_as, check_version, remove
from ckbc.kb.triples import TRIPLE_SCHEMA, Triple, to_triples, write_parquet
from ckbc.models.folder import RETAINED_FILE, ModelFolder
from ckbc.pipeline.retrieve import Searcher
from ckbc.retrieval.cases import case_base_of

FORMAT_VERSION = 1


def retained_file(model: Path) -> Path:
    """Return the file of retained triples. `model`, here and below, is a model folder or a KB."""
    return model / RETAINED_FILE if model.is_dir() else Path(f"{model}.{RETAINED_FILE}")


def read_retained(model: Path | None) -> pa.Table:
    """Return the retained triples, each with its review and any vector."""
    if not model or not (path := retained_file(model)).exists():
        return TRIPLE_SCHEMA.append(pa.field("review", pa.string())).empty_table()
    try:
        table = pq.read_table(path)
        version = int(table.schema.metadata[b"format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CkbcError(f"{path} is damaged. Delete it, and retain the triples again.") from error
    check_version(path, version, FORMAT_VERSION)
    return table


def with_retained(case_base: pa.Table, retained: pa.Table) -> pa.Table:
    """Return the case base with the retained triples, each once, in the order of `case_base_of`."""
    if not len(retained):
        return case_base
    both = pa.concat_tables([case_base, retained.select(case_base.column_names)])
    rows = {triple: row for row, triple in enumerate(to_triples(both))}
    return both.take([rows[triple] for triple in to_triples(case_base_of(rows))])


def retained_by(model: Path, review: str) -> set[Triple]:
    retained = read_retained(model)
    return set(to_triples(retained.filter(pc.field("review") == review)))


def retain(model: Path, review: str, triples: Collection[Triple], device: str) -> None:
    """Make these the triples that the model has from this review; none takes them all out."""
    parts, path = [], retained_file(model)
    if triples:
        rows = (
            _rows(ModelFolder.open(model), triples, device)
            if model.is_dir()
            else case_base_of(triples)
        )
        parts.append(rows.append_column("review", pa.repeat(review, len(rows))))
    try:
        with FileLock(path.with_name(f".{path.stem}.lock")), as_private_as(model, path):
            others = read_retained(model).filter(pc.field("review") != review)
            if len(others):
                parts.append(others)
            if parts:
                version = {"format_version": str(FORMAT_VERSION)}
                write_parquet(pa.concat_tables(parts).replace_schema_metadata(version), path)
            else:
                remove(path)
    except OSError as error:
        raise CkbcError(
            f"Cannot write in {path.parent}: {error.strerror}. Use your own copy of {model.name}."
        ) from error


def _rows(folder: ModelFolder, triples: Collection[Triple], device: str) -> pa.Table:
    description = folder.description
    if description.settings.cases.count == 0:
        raise CkbcError(
            f"The model in {folder.path} is never shown cases, so retaining would change nothing. "
            "Export the triples, and fit a model on them and your knowledge base."
        )
    if not description.retriever:
        return case_base_of(triples)
    phrases = description.wording.including(triple.relation for triple in triples).phrases
    return Searcher(folder.retriever(), phrases, device).case_base(triples)
