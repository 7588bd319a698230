"""Reading a knowledge base again as it was read before, though its owner may have edited it."""

import logging
from contextlib import suppress
from pathlib import Path

from ckbc.config.options import Source, path_of
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.notes import KbNote, describe_kb, relation_key, subject_key
from ckbc.formats.reading import open_rows, read_kb
from ckbc.formats.suffixes import format_suffix
from ckbc.formats.tables.layouts import Request
from ckbc.formats.tables.row_reader import ReadReport
from ckbc.formats.tables.rows import Rows
from ckbc.kb.knowledge_base import KnowledgeBase

log = logging.getLogger(__name__)

# The owner may have renamed a sheet or a column, or saved the file anew. The rest still holds.
_MAY_BE_OUTDATED = ((), ("sheet",), ("columns",), ("encoding",), ("sheet", "columns"))


def read_as_before(source: Source, given: ReadOptions, noted: KbNote | None) -> KnowledgeBase:
    """Read a knowledge base with the given options and, if it is the noted one, with its own."""
    path = path_of(source)
    if path and noted and format_suffix(path) == noted.suffix:
        given = _recalled_options(path, given, noted)
    return read_kb(source, given)


def describe_rows(source: Source, options: ReadOptions, rows: Rows) -> KbNote | None:
    """Describe the knowledge base whose rows an audit has read, if it is a file."""
    if not (path := path_of(source)):
        return None
    with open_rows(path, options, Request.for_kb(options), "triple", ReadReport()) as reader:
        found = {"sheet": reader.grid.sheet or None, "wide": bool(reader.layout.wide)}
    subjects, relations = (rows.table[at].unique().to_pylist() for at in range(2))
    return describe_kb(path, options.model_copy(update=found), subjects, relations)


def _recalled_options(path: Path, given: ReadOptions, noted: KbNote) -> ReadOptions:
    said = given.model_dump()  # Options at their defaults are left out.
    if "language" in given.model_fields_set:
        said["language"] = given.language
    recalled = {
        name: value for name, value in noted.options.model_dump().items() if name not in said
    }
    if "encoding" in recalled and _is_plainly_utf8(path):
        del recalled["encoding"]
    for outdated in _MAY_BE_OUTDATED:
        kept = {name: value for name, value in recalled.items() if name not in outdated}
        if kept and recalled.keys() >= set(outdated):
            with suppress(CkbcError, ValueError):
                options = ReadOptions.model_validate(kept | said)
                if _is_recognised(path, options, noted):
                    told = ", ".join(f"{name}={value!r}" for name, value in kept.items())
                    log.info(f"{path.name} is read as before, with {told}.")
                    return options
    return given


def _is_plainly_utf8(path: Path) -> bool:
    """Return whether the file was saved anew as UTF-8, which a legacy encoding would garble."""
    with suppress(OSError, UnicodeDecodeError):
        return not path.read_text(encoding="utf-8").isascii()
    return False


def _is_recognised(path: Path, options: ReadOptions, noted: KbNote) -> bool:
    """Return whether, read so, the file has a subject and a relation of the noted one."""
    subjects, relations = set(noted.subjects), set(noted.relations)
    has_subject = has_relation = False
    with open_rows(path, options, Request.for_kb(options), "triple", ReadReport()) as reader:
        for _, entry in reader.entries():
            has_subject = has_subject or subject_key(entry.subject) in subjects
            has_relation = has_relation or relation_key(entry.relation) in relations
            if has_subject and has_relation:
                return True
    return False
