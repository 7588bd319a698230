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
from ckbc.api.recipes import CompleteRecipe, VerifyRecipe, check_min_confidence, config_with
from ckbc.devices import choose_device
from ckbc.errors import CkbcError
from ckbc.experiments.schema import Config
from ckbc.kb.templates import with_templates
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, Triple, to_triples
from ckbc.kb.writing import check_output_holds, write_batches
from ckbc.models.folder import RETAINED_FILE, ModelFolder
from ckbc.pipeline.candidates import rows_by_query
from ckbc.pipeline.prompts import Generator, PromptTemplate
from ckbc.pipeline.propose import announce, propose
from ckbc.pipeline.retain import read_retained, with_retained
from ckbc.pipeline.retrieve import CachingSearcher, CaseFinder, Searcher
from ckbc.pipeline.select import choose, distinct_objects, most_confident, with_known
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
_SPARE_OBJECTS = 2
"""Proposed beyond those asked for, for the verifier to choose among."""
FurtherCases = Callable[[Query], Sequence[Case]]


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
    confidence: float | None = None
    """If it was verified, its estimated chance of being true. It is not unpacked."""


class Setup(NamedTuple):
    """What a `Model` is made of. For an untrained one, `folder` is only a description."""

    folder: ModelFolder
    config: Config
    wording: Wording
    """Changes to the folder's."""
    server: Server | None
    verifier: VerifyRecipe | None = None
    verifies_itself: bool = False


class Limits(NamedTuple):
    """`Model.complete`'s arguments of these names."""

    n: int = 1
    min_score: float | None = None
    verify: bool = False
    min_confidence: float | None = None

    def checked(self) -> "Limits":
        """A least confidence implies verifying."""
        checked(self.min_score, SupportsFloat | None, "min_score", "a number")
        checked(self.verify, bool, "verify", "True or False")
        check_min_confidence(self.min_confidence)
        if not 1 <= checked(self.n, SupportsIndex, "n", "a whole number") <= MOST_OBJECTS:
            raise CkbcError(f"Cannot give {self.n} objects. Ask for 1 to {MOST_OBJECTS}.")
        return self._replace(verify=self.verify or self.min_confidence is not None)

    @property
    def proposed(self) -> int:
        return self.n + _SPARE_OBJECTS if self.verify else self.n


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
        self._setup = setup or Setup(
            ModelFolder.open(path), config_with(None, {}), Wording.given(), None
        )
        self._folder, self._config, changes, self._server = self._setup[:4]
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
        self,
        subject: str,
        relation: str,
        *,
        n: int = 1,
        min_score: float | None = None,
        verify: bool = False,
        min_confidence: float | None = None,
    ) -> list[Completion]:
        """Up to `n` different objects, best first, and none that scores below `min_score`.

        With `verify` or `min_confidence`, the best are those likeliest to be true, each has its
        `confidence`, and the list is empty where none is likely enough.
        """
        limits = Limits(n, min_score, verify, min_confidence)
        return next(self.complete_many([(subject, relation)], **limits._asdict()))

    def complete_many(
        self,
        queries: Iterable[Sequence[str]],
        *,
        n: int = 1,
        min_score: float | None = None,
        verify: bool = False,
        min_confidence: float | None = None,
    ) -> Iterator[list[Completion]]:
        """Like `complete` for each (subject, relation) in turn, but in batches, which is faster."""
        limits = Limits(n, min_score, verify, min_confidence).checked()
        asked = map(self._checked_pair, checked(queries, Iterable, "queries", "a list of pairs"))
        while block := list(islice(asked, QUERIES_PER_BLOCK)):
            table = self._candidates(block, limits)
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

    def _announce(
        self, queries: Sequence[Query], n: int, further: FurtherCases | None = None
    ) -> None:
        """Have a server's model say what all of these will cost, and not each block in turn."""
        with self._in_use:
            find_cases = partial(self._cases_for, further=further)
            announce(self._generator, queries, find_cases, self._decoding.for_completing(n), 0)

    def _candidates(self, queries: Sequence[Query], limits: Limits) -> pa.Table:
        kept = self._proposals(queries, limits.proposed, limits.min_score)
        if limits.verify:
            kept = most_confident(self._verified(kept), limits.n, limits.min_confidence)
        return with_known(kept, self._triples)

    def _proposals(
        self,
        queries: Sequence[Query],
        n: int,
        min_score: float | None = None,
        further: FurtherCases | None = None,
    ) -> pa.Table:
        decoding = self._decoding.for_completing(n)
        with self._in_use:
            cases = self._cases_for(queries, further)
            candidates = propose(self._generator, queries, cases, decoding, 0)
        return distinct_objects(choose(candidates, decoding, None), n, min_score)

    def _verified(self, candidates: pa.Table) -> pa.Table:
        with self._in_use:
            return self._with_confidence(candidates)

    @cached_property
    def _with_confidence(self) -> Callable[[pa.Table], pa.Table]:
        from ckbc.api.verifying import SCALE_IS_A_GUESS, Loaded, open_verifier
        from ckbc.pipeline.verify import with_confidence

        pretrained, precision = self._folder.description.pretrained, self._decoding.precision
        own = Loaded(lambda: self._generator.model, pretrained, precision)
        verifier = open_verifier(
            self._setup.verifier or VerifyRecipe.of(device=self._device),
            self._wording.guessed(),
            self._other_case_base or to_triples(self._case_base(vectors=False)),
            own if self._setup.verifies_itself else None,
        )
        log.info(SCALE_IS_A_GUESS)
        return partial(with_confidence, confidences_of=verifier.confidences)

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

    def _cases_for(
        self, queries: Sequence[Query], further: FurtherCases | None = None
    ) -> CaseSource:
        settings = self._folder.description.settings.cases
        if further:
            nearest = self._cases_for(queries).cases
            return StoredCases({query: [*nearest(query), *further(query)] for query in queries})
        if settings.count == 0 or settings.source == "random":
            return self._cases_without_search
        return StoredCases(self._nearest(queries, settings.count))


def _completion(row: dict[str, Any]) -> Completion:
    row["cases"] = [Case(**case) for case in row["cases"]]
    completion = Completion(*(row[name] for name in Completion._fields))
    completion.cut_off, completion.confidence = row["cut_off"], row.get("confidence")
    return completion


def completions_with_progress(
    model: Model, queries: Sequence[Query], limits: Limits
) -> Iterator[list[Completion]]:
    """As `complete_many`, for checked queries whose number is known."""
    limits = limits.checked()
    model._announce(queries, limits.proposed)
    progress = Progress("Completing", len(queries))
    for start in range(0, len(queries), QUERIES_PER_BLOCK):
        block = queries[start : start + QUERIES_PER_BLOCK]
        yield from model.complete_many(block, **limits._asdict())
        progress.advance(len(block))


def write_completions(model: Model, queries: Sequence[Query], out: Path, limits: Limits) -> int:
    """Return how many of the checked queries got an object. An interrupted call can be resumed."""
    limits = limits.checked()
    rows = 0 if limits.verify or limits.min_score is not None else len(queries) * limits.n
    check_output_holds(out, chain.from_iterable(queries), rows)
    sources: tuple[Any, ...] = (model._sources(), limits.n, limits.min_score)
    if limits.verify and (recipe := model._setup.verifier):
        sources += (limits.min_confidence, recipe.model, recipe.config.verify)
    with folder_beside(out, "complete", sources, queries) as folder:
        workplace = Workplace(folder, sources)

        def blocks() -> Iterator[pa.Table]:
            make = partial(model._candidates, limits=limits)
            return workplace.in_blocks("Completing", queries, QUERIES_PER_BLOCK, make)

        # The first pass generates and saves; the second reads back, so few rows are in memory.
        model._announce(queries, limits.proposed)
        answered, cut_off, schema = 0, 0, COMPLETION_SCHEMA
        for block in blocks():
            answered += len(rows_by_query(block))
            cut_off += sum(block["cut_off"].to_pylist())
        if limits.verify:
            schema = schema.insert(3, pa.field("confidence", pa.float64()))
        if cut_off:
            schema = schema.append(pa.field("cut_off", pa.bool_()))
            log.warning(f"Cut off at the token limit, and so marked in `cut_off`: {cut_off:,}.")
        templates = model._wording.sentences().templates
        schema = with_templates(schema.empty_table(), templates).schema
        tables = (block.select(schema.names).cast(schema) for block in blocks())
        write_batches(schema, (batch for table in tables for batch in table.to_batches()), out)
    return answered


def nearest_cases(
    triples: Sequence[Triple], query: Query, count: int, recipe: CompleteRecipe, wording: Wording
) -> list[Case]:
    device = choose_device(recipe.config.device, insist=True)
    searcher = CachingSearcher(fetch_retriever(**dict(recipe.retriever)), wording.phrases, device)
    return CaseFinder(searcher, triples, recipe.settings.cases.scope).nearest([query], count)[query]
