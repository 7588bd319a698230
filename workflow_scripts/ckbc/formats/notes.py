"""The note that goes with candidates: their wording, and the knowledge base that they are for.

A table and a Parquet file hold it in their metadata. For other formats it is kept in the user's
state folder. It may be passed on with its file, so it names no path, and knows a cell only by keys.
"""

import hashlib
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, field_validator

from ckbc.config.options import Separator, Source, checked, path_of
from ckbc.config.read_options import ReadOptions
from ckbc.config.settings import check_template
from ckbc.errors import CkbcError
from ckbc.files import check_version
from ckbc.formats.state import recall, recall_edited, remember
from ckbc.formats.suffixes import PARQUET_SUFFIXES, format_suffix
from ckbc.formats.tables.row_reader import clean_object
from ckbc.formats.writing import write_table
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import caseless, name_key
from ckbc.kb.triples import Query, Triple, objects_by_query
from ckbc.migrations import NOTE_VERSION, upgrade_note

log = logging.getLogger(__name__)

_METADATA_KEY = b"ckbc"
_SAMPLE_SIZE = 100


class Cell(NamedTuple):
    """What a knowledge base had for a subject and a relation."""

    had_subject: bool
    had_relation: bool
    triples: list[str] | None
    """The key of each."""


FORGOTTEN_CELL = Cell(had_subject=False, had_relation=True, triples=None)
"""For a model's proposal whose note is lost. A model is asked only about relations that exist."""


class KbNote(BaseModel):
    """How a knowledge base was read, and enough to know it again after its owner has edited it."""

    suffix: str
    options: ReadOptions
    subjects: list[str]
    """The keys of a sample."""
    relations: list[str]
    """Likewise."""

    @field_validator("options")
    @classmethod
    def _check_separator(cls, options: ReadOptions) -> ReadOptions:
        checked("split", options.split, Separator | None)
        return options


class Note(BaseModel):
    """What is remembered beside a table of triples."""

    version: int = NOTE_VERSION
    templates: dict[str, str] = {}
    kb: KbNote | None = None
    cells: dict[str, Cell] = {}
    """By `cell_key`. A review's are also by `triple_key`, as its runs may differ on a cell."""
    id: str | None = None
    """Names the run or the review, under which its merges are recorded."""
    of_earlier_runs: list[str] = []
    """The keys of the triples that a review accepted before its latest file of candidates."""

    @field_validator("templates")
    @classmethod
    def _usable_templates(cls, templates: dict[str, str]) -> dict[str, str]:
        usable = {}
        for relation, template in templates.items():
            with suppress(CkbcError):
                check_template(relation, template)
                usable[relation] = template
        return usable


def subject_key(subject: str) -> str:
    """Return a short checksum that a subject's spellings share."""
    return _key(caseless(subject))


def relation_key(relation: str) -> str:
    """Return a short checksum that a relation's spellings share."""
    return _key(name_key(relation))


def cell_key(subject: str, relation: str) -> str:
    """Return the key of a subject's cell for a relation."""
    return _key(caseless(subject), name_key(relation))


def triple_key(triple: Triple) -> str:
    """Return a key that is the same for triples of which a merge would add only one."""
    subject, relation, text = triple
    return _key(caseless(subject), name_key(relation), caseless(clean_object(relation, text)))


def _key(*texts: str) -> str:
    return hashlib.blake2s(json.dumps(texts).encode(), digest_size=8).hexdigest()


def subjects_of(kb: KnowledgeBase) -> list[str]:
    """Return the subjects, with those whose row has only gaps."""
    filled = kb.table["subject"].unique().to_pylist()
    return list(dict.fromkeys([*filled, *(gap.subject for gap in kb.gaps)]))


def cells_in(kb: KnowledgeBase, queries: Iterable[Query]) -> dict[str, Cell]:
    """Return what the knowledge base has for each query, by its `cell_key`."""
    queries = list(queries)
    subjects = {caseless(query.subject) for query in queries}
    subjects.intersection_update(map(caseless, subjects_of(kb)))
    relations = set(map(name_key, kb.relations))
    relations.update(map(name_key, kb.columns))
    cells = {
        cell_key(subject, name): Cell(
            caseless(subject) in subjects, name_key(name) in relations, []
        )
        for subject, name in queries
    }
    known = kb.triples_about(query.subject for query in queries)
    for query, objects in objects_by_query(known).items():
        if (cell := cells.get(key := cell_key(*query))) is not None:
            keys = [triple_key(Triple(*query, text)) for text in objects]
            cells[key] = cell._replace(triples=[*(cell.triples or ()), *keys])
    return cells


def note_on(kb: KnowledgeBase, queries: Iterable[Query]) -> Note:
    """Return the note for candidates that answer these queries of a knowledge base."""
    options = kb.options.model_copy(update={"sheet": kb.sheet or None, "wide": bool(kb.wide)})
    described = describe_kb(kb.path, options, subjects_of(kb), kb.relations)
    cells = cells_in(kb, queries)
    name = _key(*described.subjects, *cells)
    return Note(templates=kb.wording.templates, kb=described, cells=cells, id=name)


def describe_kb(
    path: Path | None, options: ReadOptions, subjects: list[str], relations: list[str]
) -> KbNote:
    """Describe a knowledge base that has these distinct subjects and relations."""

    def sample(names: list[str]) -> list[str]:
        return names[:: len(names) // _SAMPLE_SIZE + 1]

    return KbNote(
        suffix=format_suffix(path) if path else "",
        options=options,
        subjects=list(map(subject_key, sample(subjects))),
        relations=list(map(relation_key, sample(relations))),
    )


def with_note(table: pa.Table, note: Note) -> pa.Table:
    """Put the note in a table's metadata."""
    metadata = {**(table.schema.metadata or {}), _METADATA_KEY: note.model_dump_json()}
    return table.replace_schema_metadata(metadata)


def write_with_note(table: pa.Table, path: Path) -> None:
    """Write a user's output, and keep the table's note for it."""
    write_table(table, path)
    keep_note(table.schema, path)


def keep_note(schema: pa.Schema, path: Path) -> None:
    """Keep the note for a file that was just written, unless it holds that itself."""
    text = (schema.metadata or {}).get(_METADATA_KEY)
    if text and format_suffix(path) not in PARQUET_SUFFIXES:
        remember(path, json.loads(text))


def note_in(source: Source | None) -> Note:
    """Return the note of a file or a table. It is empty where there is none, or a faulty one."""
    path = path_of(source)
    try:
        if (stored := _stored(source, path)) is None:
            return Note()
        version = checked("version", stored["version"], int)
        if version <= NOTE_VERSION:
            return Note.model_validate(upgrade_note(stored))
    except (ValueError, TypeError, LookupError, RecursionError, CkbcError):
        log.warning(f"{path or 'The table'} has a faulty note from ckbc, which is not used.")
        return Note()
    check_version(path or Path("The table"), version, NOTE_VERSION)
    return Note()


def _stored(source: Source | None, path: Path | None) -> Any:
    metadata = source.schema.metadata if isinstance(source, pa.Table) else None
    with suppress(OSError, pa.ArrowException):  # The reader explains a faulty file.
        if path and format_suffix(path) in PARQUET_SUFFIXES:
            metadata = pq.read_schema(path).metadata
        elif path and path.is_file():
            return recall(path) or recall_edited(path)
    return json.loads((metadata or {}).get(_METADATA_KEY, "null"))
