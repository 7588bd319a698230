"""A caller's knowledge base, queries, paths and settings, checked before any long work."""

import logging
import math
import os
import re
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, SupportsFloat, TypeAlias

import pyarrow as pa

from ckbc.errors import CkbcError, excerpt, suggest
from ckbc.experiments.config import (
    check_config,
    default_config,
    harvest_overlaid,
    merged,
    overlaid,
    read_overlay,
)
from ckbc.experiments.schema import Config, ModelEntry, RetrieverEntry
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import clean_table, clean_triples, normalise_space, read_kb
from ckbc.kb.templates import phrases_for
from ckbc.kb.triples import Query, Triple, distinct_queries, to_triples
from ckbc.models.folder import DESCRIPTION_FILE
from ckbc.settings import HarvestSettings, RunSettings

log = logging.getLogger(__name__)

KnowledgeBase: TypeAlias = str | PathLike[str] | pa.Table | Iterable[Sequence[str]]
Name = str | PathLike[str]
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


def checked_wording(wording: Mapping[str, str] | None, name: str) -> Mapping[str, str]:
    for words in checked(wording or {}, Mapping, name, "a dict, by relation").values():
        checked(words, str, name, "text for each relation")
    return wording or {}


def read_options(
    columns: Sequence[str | int] | None, sheet: str | None, encoding: str | None
) -> ReadOptions:
    checked(sheet, str | None, "sheet", "a sheet's name")
    checked(encoding, str | None, "encoding", "an encoding's name")
    if columns is None:
        return ReadOptions(sheet=sheet, encoding=encoding)
    if isinstance(columns, str) or not isinstance(columns, Collection) or len(columns) != 3:
        raise CkbcError(f"Name three columns, for subject, relation and object, not {columns!r}.")
    subject, relation, object_ = map(str, columns)
    return ReadOptions(columns=(subject, relation, object_), sheet=sheet, encoding=encoding)


def table_of(kb: KnowledgeBase, options: ReadOptions | None = None) -> pa.Table:
    if isinstance(kb, str | PathLike):
        name, read = Path(kb).name, read_kb(checked_path(kb, "kb"), options or ReadOptions())
    elif options and options != ReadOptions():
        raise CkbcError("`columns`, `sheet` and `encoding` are for files. Leave them out here.")
    else:
        checked(kb, pa.Table | Iterable, "kb", "a file's path, an Arrow table, or triples")
        name, read = (
            "The triples",
            clean_table(kb) if isinstance(kb, pa.Table) else clean_triples(kb),
        )
    if read.left_out or isinstance(kb, str | PathLike):
        log.log(logging.WARNING if read.left_out else logging.INFO, f"{name}: {read.summary()}")
    for warning in read.warnings:
        log.warning(f"{name}: {warning}")
    return read.triples


def triples_of(kb: KnowledgeBase) -> list[Triple]:
    return to_triples(table_of(kb))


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


def checked_phrases(triples: Sequence[Triple], given: Mapping[str, str]) -> dict[str, str]:
    relations = {triple.relation for triple in triples}
    for relation in given:
        check_relation(relation, relations)
    return phrases_for(relations, given)


def chosen_queries(
    triples: Sequence[Triple], subjects: Iterable[str] | None, relations: Iterable[str] | None
) -> list[Query]:
    """The knowledge base's queries, narrowed. Given both lists, each subject with each relation."""
    queries = distinct_queries(triples)
    known_relations = {query.relation for query in queries}
    subjects, relations = _listed(subjects, "subjects"), _listed(relations, "relations")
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


def _listed(names: Iterable[str] | None, what: str) -> list[str]:
    if names is None:
        return []
    names = [names] if isinstance(names, str) else checked(names, Iterable, what, "a list of texts")
    listed = list(dict.fromkeys(normalise_space(checked(one, str, what, "texts")) for one in names))
    if not listed:
        raise CkbcError(f"The list of {what} is empty. Name some, or leave it out to take all.")
    return listed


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


@dataclass(frozen=True)
class FitRecipe:
    config: Config
    model: ModelEntry
    retriever: RetrieverEntry
    settings: RunSettings
    seconds: float
    """The time budget; infinite if there is none."""

    @classmethod
    def of(
        cls,
        overlay: Mapping[str, Any] | Name | None = None,
        model: Name | None = None,
        retriever: Name | None = None,
        seed: int | None = None,
        device: str = "auto",
        minutes: float | None = None,
    ) -> "FitRecipe":
        checked(minutes, SupportsFloat | None, "minutes", "a number")
        if minutes is not None and not minutes > 0:
            raise CkbcError(f"The time budget is {minutes:g} minutes. Give a number above 0.")
        config = config_with(
            overlay, {"device": device, "fit": {} if seed is None else {"seed": seed}}
        )
        generator = model_entry(config, model or config.fit.model)
        settings = overlaid(config, generator, config.variants[config.fit.variant], config.fit)
        if settings.decoding.method != "generate" or settings.cases.source == "learned":
            raise CkbcError(
                f"`fit` trains a generator and no retriever, so it cannot do the variant "
                f"{config.fit.variant!r}. Name another, or run this one in the workflow."
            )
        encoder = retriever_entry(config, retriever or settings.cases.retriever)
        seconds = math.inf if minutes is None else 60 * minutes
        return cls(config, generator, encoder, settings.effective(), seconds)


@dataclass(frozen=True)
class HarvestRecipe:
    config: Config
    model: ModelEntry
    retriever: RetrieverEntry
    settings: HarvestSettings

    @classmethod
    def of(
        cls,
        overlay: Mapping[str, Any] | Name | None,
        model: Name | None,
        retriever: Name | None,
        keep: float | None,
        min_score: float | None,
        seed: int | None,
        device: str,
    ) -> "HarvestRecipe":
        checked(keep, SupportsFloat | None, "keep", "a number")
        checked(min_score, SupportsFloat | None, "min_score", "a number")
        if keep is not None and min_score is not None:
            raise CkbcError("Both the share to keep and the least score are given. Give one.")
        if keep is not None and not 0 < keep <= 1:
            raise CkbcError(
                f"Cannot keep a share of {keep:g}. Give one above 0, up to 1, such as 0.5."
            )
        if min_score is not None and not 0 <= min_score <= 1:
            raise CkbcError(
                f"A harvest's scores lie between 0 and 1, and {min_score:g} does not. Try 0.05."
            )
        limit = {"min_score": min_score} if keep is None else {"keep": keep, "min_score": None}
        given: dict[str, Any] = {} if seed is None else {"seed": seed}
        if (keep, min_score) != (None, None):
            given["command"] = {"filter": limit}
        config = config_with(overlay, {"device": device, "harvest": given})
        settings = harvest_overlaid(config, config.harvest.command)
        return cls(
            config,
            model_entry(config, model or config.harvest.command.model),
            retriever_entry(config, retriever or settings.contexts.retriever),
            settings,
        )


def config_with(overlay: Mapping[str, Any] | Name | None, given: Mapping[str, Any]) -> Config:
    """config.yaml, under the caller's config, under the caller's arguments."""
    if isinstance(overlay, str | PathLike):
        overlay = read_overlay(checked_path(overlay, "config"))
    checked(overlay, Mapping | None, "config", "a dict of settings, or a YAML file's path")
    return check_config(merged(merged(default_config(), overlay or {}), given))


def model_entry(config: Config, given: Name) -> ModelEntry:
    name = os.fspath(checked(given, str | PathLike, "model", "a model's name or folder"))
    return config.models.get(name) or ModelEntry(name=name)


def retriever_entry(config: Config, given: Name) -> RetrieverEntry:
    name = os.fspath(checked(given, str | PathLike, "retriever", "an encoder's name or folder"))
    return config.retrievers.get(name) or RetrieverEntry(kind="sentence_transformer", name=name)
