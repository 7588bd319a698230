"""`ckbc.fill`: planning what to ask of a knowledge base, and proposing and verifying in blocks."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa

from ckbc.api.arguments import (
    KnowledgeBase,
    Name,
    Wording,
    check_relation,
    checked,
    checked_path,
    checked_query,
    kb_file_of,
    listed,
    read_options,
)
from ckbc.api.recipes import CompleteRecipe, Overlay, fill_overlay
from ckbc.errors import LOADING, CkbcError
from ckbc.kb.reading import read_queries, read_subjects
from ckbc.kb.reading.results import KbFile
from ckbc.kb.schema import RelationKind, common_relations, likely_gaps, relation_kinds
from ckbc.kb.templates import Sentences, with_templates
from ckbc.kb.triples import Query, Triple, distinct_queries, to_triples
from ckbc.kb.writing import check_output_holds, check_output_path, write_table
from ckbc.pipeline.candidates import rows_by_query
from ckbc.pipeline.fill import Filler
from ckbc.progress import counted
from ckbc.resuming import Workplace, folder_beside
from ckbc.retrieval.cases import CASES_TYPE
from ckbc.settings import Device

log = logging.getLogger(__name__)

FILL_SCHEMA = pa.schema(
    [(name, pa.string()) for name in Triple._fields]
    + [("confidence", pa.float64()), ("score", pa.float32()), ("cases", CASES_TYPE)]
)
_QUERIES_PER_BLOCK = 32
Names = Iterable[str] | None


class Overrules(NamedTuple):
    """`ckbc.fill`'s arguments of these names."""

    new: Name | Names = None
    gaps: Name | Iterable[Sequence[str]] | None = None
    relations: Names = None
    one: Names = None
    many: Names = None
    closed: Names = None
    open: Names = None


@dataclass(frozen=True)
class FillPlan:
    triples: list[Triple]
    kinds: dict[str, RelationKind]
    sentences: Sentences
    gaps: list[Query]
    of_new_subjects: list[Query]

    @property
    def queries(self) -> list[Query]:
        return [*self.gaps, *self.of_new_subjects]

    def as_table(self) -> pa.Table:
        columns = [[query[at] for query in self.queries] for at in range(2)]
        return pa.table(columns, pa.schema([(name, pa.string()) for name in Query._fields]))

    def schema(self) -> str:
        from tabulate import tabulate

        rows = [
            [
                name,
                "many" if kind.many else "one",
                f"{'closed' if kind.closed else 'open'}, {len(kind.objects):,}",
                *(
                    sum(q.relation == name for q in own)
                    for own in (self.gaps, self.of_new_subjects)
                ),
                self.sentences.templates[name],
            ]
            for name, kind in self.kinds.items()
        ]
        header = ["Relation", "Objects", "Vocabulary", "Gaps", "New", "Sentence"]
        return tabulate(rows, header, disable_numparse=[0])


def fill(
    kb: KnowledgeBase,
    out: Name | None = None,
    *,
    new: Name | Names = None,
    gaps: Name | Iterable[Sequence[str]] | None = None,
    relations: Names = None,
    one: Names = None,
    many: Names = None,
    closed: Names = None,
    open: Names = None,
    list_gaps: bool = False,
    n: int | None = None,
    min_confidence: float | None = None,
    model: Name | None = None,
    server: str | None = None,
    verifier: Name | None = None,
    retriever: Name | None = None,
    phrases: Mapping[str, str] | None = None,
    templates: Mapping[str, str] | None = None,
    config: Overlay = None,
    device: Device = "auto",
    wide: bool = False,
    split: str | None = None,
) -> pa.Table:
    """Propose and verify objects for a knowledge base's gaps and for new subjects, untrained.

    The table has triples that the knowledge base lacks, each with its `confidence`, and with the
    `score` and `cases` of a completion. The schema that was worked out goes to the `ckbc` logger.

    Args:
        kb: A file, an Arrow table, or (subject, relation, object) rows.
        out: A file, whose suffix gives the format, to write. With one, an interrupted call goes
            on where it stopped when it is made again.
        new: Subjects to add: a list, or a file.
        gaps: The gaps to fill in place of those that it finds: (subject, relation) pairs, or a
            file. With an empty list, only `new` is asked.
        relations: Only these relations, each of which is then asked of each new subject.
        one: Relations that have one object for a subject, whatever the triples suggest.
        many: Likewise, those that have several.
        closed: Likewise, those whose objects come from a small vocabulary.
        open: Likewise, those whose objects do not.
        list_gaps: Generate nothing, and give the subjects and relations that would be asked.
        n: The most objects for a relation that has several.
        min_confidence: Leave a gap empty where nothing reaches this.
        model: As in `load`. So are the arguments after it.
    """
    file = None if out is None else checked_path(out, "out")
    if file:
        given = (path for path in (kb, new, gaps) if isinstance(path, str | PathLike))
        check_output_path(file, *(checked_path(path, "out") for path in given))
    overlay = fill_overlay(config, n, min_confidence)
    CompleteRecipe.of(overlay, model, retriever, server, device)
    read = kb_file_of(kb, read_options(wide=wide, split=split))
    overrules = Overrules(new, gaps, relations, one, many, closed, open)
    plan = plan_for(read, overrules, Wording.given(phrases, templates))
    log.info(plan.schema())
    if list_gaps:
        if file:
            write_table(plan.as_table(), file)
        return plan.as_table()
    options = {"model": model, "server": server, "verifier": verifier, "retriever": retriever}
    return fill_gaps(plan, file, {**options, "config": overlay, "device": device})


def plan_for(read: KbFile, overrules: Overrules, wording: Wording) -> FillPlan:
    triples = list(dict.fromkeys(to_triples(read.triples)))
    kinds = _overruled(relation_kinds(triples, (gap.relation for gap in read.gaps)), overrules)
    only = listed(overrules.relations, "relations")
    for relation in only:
        check_relation(relation, kinds)
    subjects = {one[0].casefold(): one[0] for one in [*read.gaps, *triples][::-1]}

    def as_written(subject: str) -> str:
        return subjects.setdefault(subject.casefold(), subject)

    if overrules.gaps is None:
        gaps = read.gaps if read.wide else likely_gaps(triples)
    else:
        given = (checked_query(*pair, kinds) for pair in _pairs(overrules.gaps))
        gaps = [Query(as_written(subject), relation) for subject, relation in given]
    gaps = [gap for gap in dict.fromkeys(gaps) if not only or gap.relation in only]

    new = overrules.new
    if isinstance(new, str | PathLike):
        stream = read_subjects(path := checked_path(new, "new"))
        new = list(stream)
        log.info(f"{path.name}: {stream.summary()}")
    names = listed(new, "new subjects")
    if old := [name for name in names if name.casefold() in subjects]:
        log.info(
            f"{counted(len(old), 'new subject')}, such as {old[0]!r}, "
            "will be asked only what the knowledge base lacks, since it has them already."
        )
    asked = only or (list(kinds) if read.wide else common_relations(triples))
    taken = {*gaps, *distinct_queries(triples)}
    queries = (Query(as_written(name), relation) for name in names for relation in asked)
    of_new = [query for query in dict.fromkeys(queries) if query not in taken]
    return FillPlan(triples, kinds, wording.of(kinds).guessed(), gaps, of_new)


def fill_gaps(plan: FillPlan, out: Path | None, options: Mapping[str, Any]) -> pa.Table:
    """`options` are those of `ckbc.load`."""
    if not (queries := plan.queries):
        raise CkbcError(
            "The knowledge base has no gap, and there is no new subject. Name subjects with --new, "
            "or queries with --gaps."
        )
    if out:
        check_output_holds(out, chain.from_iterable(queries), 0)
    with LOADING:
        from ckbc.api.opening import ModelOptions, open_model

    wording = Wording.given(templates=plan.sentences.templates)
    own = ModelOptions(**options, wording=wording, relations=tuple(plan.kinds))
    model = open_model(None, plan.triples, None, own)
    settings = model._config.fill
    filler = Filler(plan.triples, plan.kinds, settings)
    by_count: dict[int, list[Query]] = {}
    # One relation's queries stand together, since their prompts and statements start alike.
    for query in sorted((model.check(*one) for one in queries), key=lambda one: one.relation):
        by_count.setdefault(filler.objects_wanted(query.relation), []).append(query)
    for count, asked in by_count.items():
        model._announce(asked, count + settings.spare_objects, filler.own_facts)

    def proposed(block: Sequence[Query]) -> pa.Table:
        parts = [
            model._proposals(asked, count + settings.spare_objects, further=filler.own_facts)
            for count in by_count
            if (asked := [one for one in block if filler.objects_wanted(one.relation) == count])
        ]
        return pa.concat_tables(parts)

    proposing = settings.model_dump(exclude={"min_confidence"})
    sources = (model._sources(), proposing, list(by_count.items()))
    with folder_beside(out, "fill", sources) if out else TemporaryDirectory() as folder:
        in_order = list(chain.from_iterable(by_count.values()))
        blocks = Workplace(Path(folder), sources).in_blocks(
            "Proposing", in_order, _QUERIES_PER_BLOCK, proposed
        )
        table = filler.chosen(model._verified(filler.in_own_words(pa.concat_tables(blocks))))
        rows = rows_by_query(table)
        table = table.take(pa.array(chain(*(rows.get(one, ()) for one in queries)), pa.int64()))
        table = table.select(FILL_SCHEMA.names).cast(FILL_SCHEMA)
        table = with_templates(table, plan.sentences.templates)
        if out:
            write_table(table, out)
    log.info(
        f"{counted(len(table), 'triple')} for {len(rows):,} of {len(queries):,} queries. "
        f"{len(queries) - len(rows):,} stay empty, with nothing at a confidence of "
        f"{settings.min_confidence:g}."
    )
    return table


def _overruled(kinds: dict[str, RelationKind], overrules: Overrules) -> dict[str, RelationKind]:
    for field, opposite in (("many", "one"), ("closed", "open")):
        said, denied = (listed(getattr(overrules, name), name) for name in (field, opposite))
        for relation in [*said, *denied]:
            check_relation(relation, kinds)
            if relation in said and relation in denied:
                raise CkbcError(f"{relation} is given as both {field} and {opposite}. Choose.")
            change: dict[str, Any] = {field: relation in said}
            kinds[relation] = replace(kinds[relation], **change)
    return kinds


def _pairs(gaps: Name | Iterable[Sequence[str]]) -> list[tuple[str, str]]:
    if isinstance(gaps, str | PathLike):
        stream = read_queries(path := checked_path(gaps, "gaps"))
        pairs: list[Any] = list(stream)
        log.info(f"{path.name}: {stream.summary()}")
    elif isinstance(gaps, pa.Table):
        pairs = [(row.get("subject"), row.get("relation")) for row in gaps.to_pylist()]
    else:
        pairs = list(checked(gaps, Iterable, "gaps", "a file, or a list of pairs"))
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise CkbcError(f"A gap is {pair!r}. Give (subject, relation).")
    return pairs
