"""Answering a caller's queries: with a model, or with their nearest cases alone."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat, SupportsIndex, get_args

import pyarrow as pa

from ckbc.api.arguments import Wording, checked, checked_query
from ckbc.api.recipes import CompleteRecipe, config_with
from ckbc.devices import choose_device
from ckbc.errors import CkbcError
from ckbc.experiments.schema import Config
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, Triple, to_triples
from ckbc.kb.writing import check_output_holds, write_batches
from ckbc.models.folder import RETAINED_FILE, ModelFolder
from ckbc.pipeline.candidates import rows_by_query
from ckbc.pipeline.prompts import Generator, PromptTemplate
from ckbc.pipeline.propose import announce, propose
from ckbc.pipeline.retain import read_retained, with_retained
from ckbc.pipeline.retrieve import CachingSearcher, CaseFinder, Searcher
from ckbc.pipeline.select import choose, distinct_objects, with_known
from ckbc.pretrained import fetch_retriever
from ckbc.progress import Progress
from ckbc.resuming import Workplace, folder_beside
from ckbc.retrieval.cases import CASES_TYPE, Case, CasesByQuery
from ckbc.retrieval.index import CaseIndex
from ckbc.retrieval.sources import CaseSource, StoredCases, case_source
from ckbc.settings import Device, Server

log = logging.getLogger(__name__)

COMPLETION_SCHEMA = pa.schema(
    [*TRIPLE_SCHEMA, ("score", pa.float32()), ("cases", CASES_TYPE), ("known", pa.bool_())]
)
MOST_OBJECTS = 100
QUERIES_PER_BLOCK = 64


class _CompletionFields(NamedTuple):
    subject: str
    relation: str
    object: str
    score: float | None
    """The mean log-probability of the object's tokens: at most 0. A server may give none."""
    cases: list[Case]
    """The cases that the model was shown, nearest first."""
    known: bool
    """The case base has this very triple."""


class Completion(_CompletionFields):
    """A named tuple of subject, relation, object, score, cases and known."""

    cut_off: bool = False
    """The object reached the token limit, and too few others were whole. It is not unpacked."""


class Setup(NamedTuple):
    """What a `Model` is made of. For an untrained one, `folder` is only a description."""

    folder: ModelFolder
    config: Config
    wording: Wording
    """Changes to the folder's."""
    server: Server | None


class Model:
    """Made by `ckbc.load` or `ckbc.fit`. Weights and cases are loaded at the first completion.

    Threads may share one, and then take turns.
    """

    def __init__(
        self,
        path: Path,
        case_base: Sequence[Triple] | None,
        device: Device,
        setup: Setup | None = None,
    ) -> None:
        if device not in get_args(Device):
            raise CkbcError(f"There is no device {device!r}. Choose auto, cpu or cuda.")
        self.path = path
        # A forward pass puts hooks on the network, which another thread's pass would run too.
        self._in_use = threading.RLock()
        self._folder, self._config, changes, self._server = setup or Setup(
            ModelFolder.open(path), config_with(None, {}), Wording.given(), None
        )
        self._other_case_base = case_base
        self._device = choose_device(device, insist=True)
        description = self._folder.description
        trained = Wording(description.phrases, description.templates)
        self._retained = None if case_base else read_retained(path)
        relations = {triple.relation for triple in case_base or to_triples(self._retained)}
        if new := sorted(relations - trained.phrases.keys()):
            log.warning(f"The model was not trained on these relations: {', '.join(new)}.")
        self._wording = changes.of(relations | trained.phrases.keys(), trained)
        self._decoding = description.decoding or self._config.decoding

    @property
    def relations(self) -> list[str]:
        """The relations that can be asked."""
        return list(self._wording.phrases)

    @property
    def held_out(self) -> list[dict[str, Any]]:
        """`fit`'s scores for each relation, and last for all; docs/your-kb.md explains them."""
        return self._folder.description.held_out

    def complete(
        self, subject: str, relation: str, *, n: int = 1, min_score: float | None = None
    ) -> list[Completion]:
        """Up to `n` different objects, best first, and none that scores below `min_score`."""
        return next(self.complete_many([(subject, relation)], n=n, min_score=min_score))

    def complete_many(
        self, queries: Iterable[Sequence[str]], *, n: int = 1, min_score: float | None = None
    ) -> Iterator[list[Completion]]:
        """Like `complete` for each (subject, relation) in turn, but in batches, which is faster."""
        _check_limits(n, min_score)
        asked = map(self._checked_pair, checked(queries, Iterable, "queries", "a list of pairs"))
        while block := list(islice(asked, QUERIES_PER_BLOCK)):
            table = self._candidates(block, n, min_score)
            completions = list(map(_completion, table.to_pylist()))
            places = rows_by_query(table)
            for query in block:
                yield [completions[place] for place in places.get(query, ())]

    def check(self, subject: str, relation: str) -> Query:
        """The query as it would be asked; a CkbcError if it cannot be."""
        query = checked_query(subject, relation, self._wording.phrases)
        with self._in_use:
            self._generator.cases_that_fit(query, ())
        return query

    def _checked_pair(self, pair: Sequence[str]) -> Query:
        parts = () if isinstance(pair, str) or not isinstance(pair, Iterable) else tuple(pair)
        if len(parts) != 2:
            raise CkbcError(f"A query is {pair!r}. Give (subject, relation).")
        return self.check(*parts)

    def _announce(self, queries: Sequence[Query], n: int) -> None:
        """Have a server's model say what all of these will cost, and not each block in turn."""
        with self._in_use:
            announce(self._generator, queries, self._cases_for, self._decoding.for_completing(n), 0)

    def _candidates(self, queries: Sequence[Query], n: int, min_score: float | None) -> pa.Table:
        decoding = self._decoding.for_completing(n)
        with self._in_use:
            candidates = propose(self._generator, queries, self._cases_for(queries), decoding, 0)
            kept = distinct_objects(choose(candidates, decoding, None), n, min_score)
            return with_known(kept, self._triples).select([*Completion._fields, "cut_off"])

    def _sources(self) -> list[Any]:
        """What its answers depend on. The large files' sizes and times stand for their content."""
        own = self._folder.description.weights != "pretrained"
        files = [*(self.path.glob("*.safetensors") if own else ()), *self.path.glob(RETAINED_FILE)]
        marks = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        address = self._server and self._server.url
        return [self._folder.description, marks, self._other_case_base, self._wording, address]

    @cached_property
    def _generator(self) -> Generator:
        size, precision = self._config.inference_batch_size, self._decoding.precision
        model = self._folder.model(self._device, size, precision, self._server)
        prompt, wording = self._folder.description.settings.prompt, self._wording
        return Generator(model, PromptTemplate(prompt, wording.phrases, wording.templates))

    @cached_property
    def _triples(self) -> set[Triple]:
        return set(self._other_case_base or to_triples(self._case_base(vectors=False)))

    @cached_property
    def _nearest(self) -> Callable[[Sequence[Query], int], CasesByQuery]:
        description, retriever = self._folder.description, self._folder.retriever()
        # The stored vectors were made with the phrases of the training.
        phrases = {**self._wording.phrases, **description.phrases}
        scope = description.settings.cases.scope
        if self._other_case_base:
            searcher = CachingSearcher(retriever, phrases, self._device)
            return CaseFinder(searcher, self._other_case_base, scope).nearest
        index = CaseIndex.in_memory(self._case_base(), scope)
        return partial(Searcher(retriever, phrases, self._device).nearest, index)

    @cached_property
    def _cases_without_search(self) -> CaseSource:
        description = self._folder.description
        return case_source(description.settings.cases, self._triples, {}, description.seed)

    def _case_base(self, vectors: bool = True) -> pa.Table:
        return with_retained(self._folder.case_base(vectors), self._retained)

    def _cases_for(self, queries: Sequence[Query]) -> CaseSource:
        settings = self._folder.description.settings.cases
        if settings.count == 0 or settings.source == "random":
            return self._cases_without_search
        return StoredCases(self._nearest(queries, settings.count))


def _completion(row: dict[str, Any]) -> Completion:
    cut_off = row.pop("cut_off")
    row["cases"] = [Case(**case) for case in row["cases"]]
    completion = Completion(**row)
    completion.cut_off = cut_off
    return completion


def completions_with_progress(
    model: Model, queries: Sequence[Query], n: int, min_score: float | None
) -> Iterator[list[Completion]]:
    """As `complete_many`, for checked queries whose number is known."""
    _check_limits(n, min_score)
    model._announce(queries, n)
    progress = Progress("Completing", len(queries))
    for start in range(0, len(queries), QUERIES_PER_BLOCK):
        block = queries[start : start + QUERIES_PER_BLOCK]
        yield from model.complete_many(block, n=n, min_score=min_score)
        progress.advance(len(block))


def write_completions(
    model: Model, queries: Sequence[Query], out: Path, n: int, min_score: float | None
) -> int:
    """Return how many of the checked queries got an object. An interrupted call can be resumed."""
    _check_limits(n, min_score)
    check_output_holds(
        out, chain.from_iterable(queries), len(queries) * n if min_score is None else 0
    )
    sources = (model._sources(), n, min_score)
    with folder_beside(out, "complete", sources, queries) as folder:
        workplace = Workplace(folder, sources)

        def blocks() -> Iterator[pa.Table]:
            make = partial(model._candidates, n=n, min_score=min_score)
            return workplace.in_blocks("Completing", queries, QUERIES_PER_BLOCK, make)

        # The first pass generates and saves; the second reads back, so few rows are in memory.
        model._announce(queries, n)
        answered, cut_off, schema = 0, 0, COMPLETION_SCHEMA
        for block in blocks():
            answered += len(rows_by_query(block))
            cut_off += sum(block["cut_off"].to_pylist())
        if cut_off:
            schema = schema.append(pa.field("cut_off", pa.bool_()))
            log.warning(f"Cut off at the token limit, and so marked in `cut_off`: {cut_off:,}.")
        tables = (block.select(schema.names).cast(schema) for block in blocks())
        write_batches(schema, (batch for table in tables for batch in table.to_batches()), out)
    return answered


def _check_limits(n: int, min_score: float | None) -> None:
    checked(min_score, SupportsFloat | None, "min_score", "a number")
    if not 1 <= checked(n, SupportsIndex, "n", "a whole number") <= MOST_OBJECTS:
        raise CkbcError(f"Cannot give {n} objects. Ask for 1 to {MOST_OBJECTS}.")


def nearest_cases(
    triples: Sequence[Triple], query: Query, count: int, recipe: CompleteRecipe, wording: Wording
) -> list[Case]:
    device = choose_device(recipe.config.device, insist=True)
    searcher = CachingSearcher(fetch_retriever(**dict(recipe.retriever)), wording.phrases, device)
    return CaseFinder(searcher, triples, recipe.settings.cases.scope).nearest([query], count)[query]
