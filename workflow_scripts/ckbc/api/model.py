"""The public ways to ask a model for objects, and to train one."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import Field

from ckbc.api.options import Asking
from ckbc.config.options import (
    Answering,
    Confidence,
    File,
    Fitting,
    Flag,
    Names,
    Number,
    ObjectCount,
    Pair,
    Retrieving,
    Rows,
    Source,
    Text,
    checked,
    file_path,
    path_of,
    public,
)
from ckbc.errors import LOADING, CkbcError
from ckbc.formats.outputs import writes_from

if TYPE_CHECKING:
    from ckbc.config.read_options import ReadOptions
    from ckbc.kb.knowledge_base import KnowledgeBase
    from ckbc.kb.triples import Query
    from ckbc.models.folder import ModelFolder
    from ckbc.pipeline.engine import Engine
    from ckbc.pipeline.jobs.complete import Completion
    from ckbc.retrieval.cases import Case

LogProbability = Annotated[float, Field(le=0)]


class Model:
    """A language model with its cases, as `ckbc.load` and `ckbc.fit` return it.

    The weights and the cases load at the first completion. Threads may share a model, which then
    serves one of them at a time.

    ```python
    model = ckbc.load("my-model")
    print(model.complete("whisk", "UsedFor")[0].object)
    ```
    """

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    @property
    def path(self) -> Path:
        """The model folder, or the knowledge base's file."""
        return self._engine.folder.path

    @property
    def relations(self) -> list[str]:
        """The relations that can be asked."""
        return list(self._engine.wording.phrases)

    @property
    def held_out(self) -> list[dict[str, Any]]:
        """The scores from `fit` on held-out subjects: a row for each relation, then one for all."""
        return self._engine.folder.description.held_out

    @public
    def complete(
        self,
        subject: Text,
        relation: Text,
        *,
        n: ObjectCount = 1,
        min_score: float | None = None,
        verify: Flag = False,
        min_confidence: Confidence | None = None,
    ) -> "list[Completion]":
        """Return different objects for a subject and a relation, best first.

        The list is empty if no object reaches `min_score` or `min_confidence`.

        Example:
            [best, *others] = model.complete("whisk", "UsedFor", n=3)

        Args:
            subject: The subject to ask about.
            relation: One of `relations`.
            n: The most objects to return.
            min_score: Leave out objects below this mean log-probability, such as -1.5.
            verify: Give each object a `confidence`, its chance of being true, and rank by that.
            min_confidence: The least confidence to keep. It implies `verify`.
        """
        answers = self.complete_many(
            [(subject, relation)],
            n=n,
            min_score=min_score,
            verify=verify,
            min_confidence=min_confidence,
        )
        return next(answers)

    @public
    def complete_many(
        self,
        queries: Rows,
        *,
        n: ObjectCount = 1,
        min_score: float | None = None,
        verify: Flag = False,
        min_confidence: Confidence | None = None,
    ) -> "Iterator[list[Completion]]":
        """Yield what `complete` gives for each (subject, relation) in `queries`, in batches.

        The other arguments are those of `complete`.

        Example:
            whisk, owl = model.complete_many([("whisk", "UsedFor"), ("owl", "CapableOf")])
        """
        from ckbc.pipeline.engine import Limits
        from ckbc.pipeline.jobs.complete import QUERIES_PER_BLOCK, complete_block

        limits = Limits(n, min_score, verify, min_confidence)
        asked = (self._engine.check(*checked("query", pair, Pair)) for pair in queries)
        while block := list(islice(asked, QUERIES_PER_BLOCK)):
            yield from complete_block(self._engine, block, limits)

    @public
    def check(self, subject: Text, relation: Text) -> "Query":
        """Return the query as it would be asked, or raise a `CkbcError` if it cannot be.

        Example:
            subject, relation = model.check(" whisk ", "UsedFor")
        """
        return self._engine.check(subject, relation)


@public
def load(path: Source, *, case_base: Source | None = None, **options: Unpack[Answering]) -> Model:
    """Open a model folder, or an untrained model that takes its cases from a knowledge base.

    The untrained model is by default SmolLM2-1.7B-Instruct, 3.4 GB. A model folder has a model, a
    retriever and settings of its own.

    Example:
        model = ckbc.load("kb.xlsx", model="smollm2_360m_instruct")

    Args:
        path: A folder that `fit` or the workflow wrote, or a knowledge base to take cases from.
        case_base: Take cases from this knowledge base instead. A folder is not changed.
    """
    from ckbc.formats.inputs import Input, names_a_kb, options_for
    from ckbc.formats.reading import read_kb
    from ckbc.pipeline.engine import open_engine

    kb = path if names_a_kb(path) else None
    for_kb, for_cases = options_for(options, Input(kb), Input(case_base))
    source = _open_source(path, for_kb)
    cases = None if case_base is None else read_kb(case_base, for_cases).triples
    return Model(open_engine(source, options, cases))


@public
@writes_from("source", "queries", "case_base")
def complete(
    source: Source,
    subject: Text | None = None,
    relation: Text | None = None,
    *,
    queries: File | None = None,
    relations: Names | None = None,
    n: ObjectCount = 1,
    min_score: LogProbability | None = None,
    verify: Flag = False,
    min_confidence: Confidence | None = None,
    case_base: Source | None = None,
    out: File | None = None,
    **options: Unpack[Asking],
) -> "Iterator[list[Completion]] | None":
    """Generate objects for one query, or for a file of them.

    The model is shown the most similar triples as cases. With a knowledge base as the source, the
    default model is SmolLM2-1.7B-Instruct.

    Returns:
        An iterator over each query's completions or, with `out`, nothing.

    Example:
        ckbc.complete("kb.xlsx", queries="queries.csv", n=3, out="new.xlsx")

    Args:
        source: A knowledge base, to answer from with no training, or a folder from `fit`.
        subject: The subject to ask about.
        relation: The relation to ask.
        queries: A file of subjects and relations to ask instead.
        relations: Ask these relations, or `all`, of the subject or of each subject in the file.
        n: Up to this many different objects for each query.
        min_score: Leave out objects below this mean log-probability, such as -1.5.
        verify: Give each object a `confidence`, its chance of being true, and rank by that.
        min_confidence: The least confidence to keep. It implies `verify`.
        case_base: Take the cases from this knowledge base.
        out: The file to write. An interrupted call resumes where it stopped.
    """
    from ckbc.formats.inputs import Input, names_a_kb, options_for
    from ckbc.formats.reading import read_kb
    from ckbc.formats.writing import output_path
    from ckbc.kb.knowledge_base import KnowledgeBase
    from ckbc.pipeline.engine import Limits, askable, open_engine
    from ckbc.pipeline.jobs.complete import complete_all, queries_to_ask, write_completions
    from ckbc.pipeline.sending import RelationChoice

    if subject is not None and (relation is None) == (relations is None):
        raise CkbcError("After SUBJECT, give either RELATION or --relations.")
    target = None if out is None else output_path(out, source, queries, case_base)
    kb = source if names_a_kb(source) else None
    inputs = Input(kb), Input(queries, "subjects" if relations else "queries"), Input(case_base)
    for_kb, for_queries, for_cases = options_for(options, *inputs)
    opened = _open_source(source, for_kb)
    cases = None if case_base is None else read_kb(case_base, for_cases).triples
    # Every query is checked first, so that a bad last line costs no download and no hours of work.
    wanted = list(relations or ()) if relation is None else [relation]
    skip, send = options["skip"], options["send"]
    known = askable(opened, options, cases).phrases
    asked = queries_to_ask(subject, path_of(queries), wanted, known, for_queries)
    if not (asked := RelationChoice.of(known, skip=skip).without_skipped(asked)):
        raise CkbcError("Every query has a skipped relation. Leave it out of --skip.")
    choice = RelationChoice.of(known, asked={one.relation for one in asked}, send=send, skip=skip)
    engine = open_engine(opened, options, cases, choice)
    asked = [engine.check(*query) for query in asked]
    limits = Limits(n, min_score, verify or bool(options["verifier"]), min_confidence)
    if target:
        read = opened if isinstance(opened, KnowledgeBase) else None
        write_completions(engine, asked, target, limits, read)
        return None
    return complete_all(engine, asked, limits)


@public
def cases(
    kb: Source,
    subject: Text,
    relation: Text,
    *,
    k: Number | None = None,
    **options: Unpack[Retrieving],
) -> "list[Case]":
    """Find a query's cases: the known triples most similar to it. This needs no language model.

    Example:
        ckbc.cases("kb.xlsx", "whisk", "UsedFor", k=3)

    Args:
        kb: The knowledge base.
        subject: The query's subject.
        relation: The query's relation.
        k: The number of cases.
    """
    from ckbc.config.recipes import complete_recipe
    from ckbc.formats.inputs import read_sole_kb
    from ckbc.kb.triples import checked_query
    from ckbc.pipeline.jobs.complete import nearest_cases

    read = read_sole_kb(kb, options).reworded(options["phrases"], options["templates"])
    query = checked_query(subject, relation, read.relations)
    return nearest_cases(read, query, k, complete_recipe(Answering(**options)))


@public
@writes_from("kb")
def fit(
    kb: Source,
    out: File,
    *,
    minutes: Annotated[float, Field(gt=0)] | None = None,
    lora: Flag = False,
    seed: int | None = None,
    overwrite: Flag = False,
    **options: Unpack[Fitting],
) -> Model:
    """Train a model on a knowledge base. An interrupted call resumes where it stopped.

    The model may be causal or encoder-decoder; the default is SmolLM2-135M-Instruct. Some subjects
    are held out of the training, and the model is scored on those.

    Returns:
        The trained model, with those scores in `held_out`.

    Example:
        model = ckbc.fit("kb.xlsx", "my-model", minutes=10)

    Args:
        kb: The knowledge base.
        out: The model folder to write.
        minutes: A time budget. Training ends early to keep within it.
        lora: Train small adapters on a frozen model, by default SmolLM2-1.7B-Instruct.
        seed: The random seed for the held-out subjects, the data order and the dropout.
        overwrite: Replace a model that is there already.
    """
    from ckbc.config.recipes import fit_recipe
    from ckbc.formats.inputs import read_sole_kb
    from ckbc.models.folder import check_destination

    folder = file_path(out)
    check_destination(folder, overwrite)
    recipe = fit_recipe(options, seed, lora)
    read = read_sole_kb(kb, options).reworded(options["phrases"], options["templates"])
    with LOADING:
        from ckbc.pipeline.jobs import fit as job

    job.fit(read, recipe, folder, overwrite, math.inf if minutes is None else 60 * minutes)
    return load(out, device=options["device"])


def _open_source(given: Source, reading: "ReadOptions") -> "ModelFolder | KnowledgeBase":
    from ckbc.formats.inputs import names_a_kb
    from ckbc.formats.reading import read_kb
    from ckbc.models.folder import ModelFolder

    path = path_of(given)
    return ModelFolder.open(path) if path and not names_a_kb(path) else read_kb(given, reading)
