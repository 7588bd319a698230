"""A caller's knowledge base, queries, wording and paths, checked before any long work."""

import logging
import re
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from ckbc.errors import CkbcError, excerpt, suggest
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import clean_triples, normalise_space, read_kb
from ckbc.kb.reading.layouts import check_three_columns
from ckbc.kb.reading.results import KbFile
from ckbc.kb.templates import Sentences, phrase_in, phrases_for
from ckbc.kb.triples import Query, Triple, distinct_queries, to_triples
from ckbc.models.folder import DESCRIPTION_FILE

log = logging.getLogger(__name__)

KnowledgeBase: TypeAlias = str | PathLike[str] | pa.Table | Iterable[Sequence[str]]
Name = str | PathLike[str]
FILE_SUFFIX = re.compile(r"\.(txt|[ct]sv|jsonl?|xlsx|parquet|nt|ttl)(\.gz)?$", re.I)
# What Python makes of bytes that are not UTF-8.
_SURROGATE = re.compile("[\ud800-\udfff]")


def checked(value: Any, kind: Any, name: str, wanted: str) -> Any:
    """Refuse an argument of another type than `kind`, and text that is not Unicode."""
    if not isinstance(value, kind):
        raise CkbcError(f"`{name}` is {reprlib.repr(value)}. Give {wanted}.")
    if isinstance(value, str) and _SURROGATE.search(value):
        raise CkbcError(
            f"`{name}`, {excerpt(value)}, is not valid UTF-8. Give it in that encoding."
        )
    return value


def checked_path(path: Name, name: str) -> Path:
    return Path(checked(path, str | PathLike, name, "a path")).expanduser()


def read_options(
    columns: Sequence[str | int] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    language: str = "en",
    wide: bool = False,
    split: str | None = None,
) -> ReadOptions:
    checked(sheet, str | None, "sheet", "a sheet's name")
    checked(encoding, str | None, "encoding", "an encoding's name")
    checked(language, str, "language", "a language's code, such as 'de'")
    checked(wide, bool, "wide", "True or False")
    checked(split, str | None, "split", "what separates a cell's objects, such as ';'")
    if split and '"' in split:
        raise CkbcError("Quotes enclose objects, and cannot separate them. Split at another sign.")
    if columns is not None and not (wide and columns and isinstance(columns, list | tuple)):
        check_three_columns(columns)
    names = None if columns is None else tuple(map(str, columns))
    return ReadOptions(
        columns=names, sheet=sheet, encoding=encoding, language=language, wide=wide, split=split
    )


def kb_file_of(
    kb: KnowledgeBase, options: ReadOptions | None = None, as_typed: bool = False
) -> KbFile:
    """A knowledge base's triples and, if it is a wide sheet, its gaps. What was read is logged."""
    options = options or ReadOptions()
    if isinstance(kb, str | PathLike):
        name, read = Path(kb).name, read_kb(checked_path(kb, "kb"), options, as_typed)
    elif options != ReadOptions(wide=options.wide, split=options.split):
        raise CkbcError(
            "`columns`, `sheet`, `encoding` and `language` are for files. Leave them out here."
        )
    else:
        checked(kb, pa.Table | Iterable, "kb", "a file's path, an Arrow table, or triples")
        name, read = "The triples", clean_triples(kb, as_typed, options)
    notable = read.left_out or (read.wide and not options.wide)
    if notable or isinstance(kb, str | PathLike):
        log.log(logging.WARNING if notable else logging.INFO, f"{name}: {read.summary()}")
    for warning in read.warnings:
        log.warning(f"{name}: {warning}")
    if options.split is not None and not read.wide:
        log.warning(f"{name} is no wide sheet, so its cells were not split.")
    return read


def table_of(
    kb: KnowledgeBase, options: ReadOptions | None = None, as_typed: bool = False
) -> pa.Table:
    return kb_file_of(kb, options, as_typed).triples


def triples_of(
    kb: KnowledgeBase,
    as_typed: bool = False,
    language: str = "en",
    wide: bool = False,
    split: str | None = None,
) -> list[Triple]:
    options = read_options(language=language, wide=wide, split=split)
    return to_triples(table_of(kb, options, as_typed))


def is_knowledge_base(model: KnowledgeBase) -> bool:
    """Rather than a model folder. A path that does not exist is told by its name."""
    if not isinstance(model, str | PathLike):
        checked(model, pa.Table | Iterable, "path", "a model folder, or a knowledge base")
        return True
    path = checked_path(model, "path")
    return not path.is_dir() and (path.exists() or bool(FILE_SUFFIX.search(path.name)))


def checked_query(subject: str, relation: str, relations: Collection[str]) -> Query:
    """The query with its white space as a knowledge base has it."""
    checked(subject, str, "subject", "text")
    checked(relation, str, "relation", "text")
    query = Query(normalise_space(subject), normalise_space(relation))
    if not query.subject:
        raise CkbcError("The subject is empty. Give a word or a phrase.")
    check_relation(query.relation, relations)
    return query


def check_relation(relation: str, relations: Collection[str]) -> None:
    if relation not in relations:
        raise CkbcError(f"There is no relation {relation!r}. {suggest(relation, relations)}")


@dataclass(frozen=True)
class Wording:
    """Relations in words: as phrases, and as sentences."""

    phrases: Mapping[str, str]
    templates: Mapping[str, str]

    @classmethod
    def given(
        cls, phrases: Mapping[str, str] | None = None, templates: Mapping[str, str] | None = None
    ) -> "Wording":
        return cls(_checked_texts(phrases, "phrases"), _checked_texts(templates, "templates"))

    def of(self, relations: Iterable[str], before: "Wording | None" = None) -> "Wording":
        """A phrase for each relation, and the templates that stand. A template implies a phrase."""
        relations, before = set(relations), before or Wording({}, {})
        for relation in self.phrases:
            check_relation(relation, relations)
        Sentences.for_relations(relations, self.templates, {})
        implied = {relation: phrase_in(template) for relation, template in self.templates.items()}
        kept = {name: own for name, own in before.templates.items() if name not in self.phrases}
        phrases = phrases_for(relations, {**before.phrases, **implied, **self.phrases})
        return Wording(phrases, {**kept, **self.templates})

    def sentences(self) -> Sentences:
        return Sentences.for_relations(self.phrases, self.templates, self.phrases)

    def guessed(self) -> Sentences:
        """With whole sentences where a relation has only its name."""
        return Sentences.guessed(self.phrases, self.templates, self.phrases)


def _checked_texts(wording: Mapping[str, str] | None, name: str) -> Mapping[str, str]:
    for words in checked(wording or {}, Mapping, name, "a dict, by relation").values():
        checked(words, str, name, "text for each relation")
    return wording or {}


def chosen_queries(
    triples: Sequence[Triple], subjects: Iterable[str] | None, relations: Iterable[str] | None
) -> list[Query]:
    """The knowledge base's queries, narrowed. Given both lists, each subject with each relation."""
    queries = distinct_queries(triples)
    known_relations = {query.relation for query in queries}
    subjects, relations = listed(subjects, "subjects"), listed(relations, "relations")
    if subjects and relations:
        return [
            checked_query(one, relation, known_relations)
            for one in subjects
            for relation in relations
        ]
    for relation in relations:
        check_relation(relation, known_relations)
    known_subjects, wanted = {query.subject for query in queries}, set(subjects)
    for subject in subjects:
        if subject not in known_subjects:
            raise CkbcError(
                f"There is no subject {subject!r}. {suggest(subject, known_subjects)} To harvest "
                "for a new subject, name the relations too."
            )
    return [
        query
        for query in queries
        if (not wanted or query.subject in wanted)
        and (not relations or query.relation in relations)
    ]


def listed(names: Iterable[str] | None, what: str) -> list[str]:
    if names is None:
        return []
    names = [names] if isinstance(names, str) else checked(names, Iterable, what, "a list of texts")
    distinct = list(
        dict.fromkeys(normalise_space(checked(one, str, what, "texts")) for one in names)
    )
    if not distinct:
        raise CkbcError(f"The list of {what} is empty. Name some, or leave it out to take all.")
    return distinct


@dataclass
class Destination:
    """Where `fit` writes: never over something that it was not asked to replace."""

    path: Path
    overwrite: bool

    def __post_init__(self) -> None:
        self.path = self.path.resolve()
        self.check()

    def check(self) -> None:
        path = self.path
        if not path.exists() or (path.is_dir() and not any(path.iterdir())):
            return
        if not (path / DESCRIPTION_FILE).is_file():
            raise CkbcError(f"{path} exists, and is not a ckbc model. Choose another place.")
        if not self.overwrite:
            raise CkbcError(
                f"There is a model in {path} already. Choose another place, or replace it with "
                "--overwrite (`overwrite=True` in Python)."
            )
