"""Answering a caller's queries: with a trained model, or with their nearest cases alone."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat, SupportsIndex, get_args

import pyarrow as pa

from ckbc.api.arguments import FitRecipe, checked, checked_phrases, checked_query
from ckbc.devices import choose_device
from ckbc.errors import CkbcError
from ckbc.experiments.config import check_config, default_config
from ckbc.kb.templates import phrases_for
from ckbc.kb.triples import TRIPLE_SCHEMA, Query, Triple, to_triples
from ckbc.kb.writing import check_output_holds, write_batches
from ckbc.models.folder import RETAINED_FILE, ModelFolder
from ckbc.pipeline.candidates import rows_by_query
from ckbc.pipeline.prompts import Generator
from ckbc.pipeline.propose import propose
from ckbc.pipeline.retain import read_retained, with_retained
from ckbc.pipeline.retrieve import Searcher
from ckbc.pipeline.select import choose, distinct_objects, with_known
from ckbc.pretrained import fetch_retriever
from ckbc.resuming import Workplace, folder_beside
from ckbc.retrieval.cases import CASES_TYPE, Case
from ckbc.retrieval.index import CaseIndex
from ckbc.retrieval.sources import CaseSource, StoredCases, case_source
from ckbc.settings import Device

log = logging.getLogger(__name__)

COMPLETION_SCHEMA = pa.schema(
    [*TRIPLE_SCHEMA, ("score", pa.float32()), ("cases", CASES_TYPE), ("known", pa.bool_())]
)
MOST_OBJECTS = 100
QUERIES_PER_BLOCK = 64


class Completion(NamedTuple):
    subject: str
    relation: str
    object: str
    score: float
    """The mean log-probability of the object's tokens: at most 0, and higher is likelier."""
    cases: list[Case]
    """The cases that the model was shown, nearest first."""
    known: bool
    """The case base has this very triple."""


class Model:
    """Made by `ckbc.load` or `ckbc.fit`. Weights and cases are loaded at the first completion.

    Threads may share one, and then take turns.
    """

    def __init__(self, path: Path, case_base: Sequence[Triple] | None, device: Device) -> None:
        if device not in get_args(Device):
            raise CkbcError(f"There is no device {device!r}. Choose auto, cpu or cuda.")
        self.path = path
        # A forward pass puts hooks on the network, which another thread's pass would run too.
        self._in_use = threading.RLock()
        self._folder = ModelFolder.open(path)
        self._other_case_base = case_base
        self._device = choose_device(device, insist=True)
        self._defaults = check_config(default_config())
        trained = self._folder.description.phrases
        self._retained = read_retained(path)
        relations = {triple.relation for triple in case_base or to_triples(self._retained)}
        if new := sorted(relations - trained.keys()):
            log.warning(f"The model was not trained on these relations: {', '.join(new)}.")
        self._phrases = phrases_for(relations | trained.keys(), trained)

    @property
    def relations(self) -> list[str]:
        """The relations that can be asked."""
        return list(self._phrases)

    @property
    def held_out(self) -> list[dict[str, Any]]:
        """`fit`'s scores for each relation, and last for all; docs/your-kb.md explains them."""
        return self._folder.description.held_out

    def complete(
        self, subject: str, relation: str, *, n: int = 1, min_score: float | None = None
    ) -> list[Completion]:
        """Up to `n` distinct objects, best first, and none that scores below `min_score`."""
        return next(self.complete_many([(subject, relation)], n=n, min_score=min_score))

    def complete_many(
        self, queries: Iterable[Sequence[str]], *, n: int = 1, min_score: float | None = None
    ) -> Iterator[list[Completion]]:
        """Like `complete` for each (subject, relation) in turn, but in batches, which is faster."""
        _check_limits(n, min_score)
        asked = map(self._checked_pair, checked(queries, Iterable, "queries", "a list of pairs"))
        while block := list(islice(asked, QUERIES_PER_BLOCK)):
            table = self._candidates(block, n, min_score)
            completions = [
                Completion(**row | {"cases": [Case(**case) for case in row["cases"]]})
                for row in table.to_pylist()
            ]
            places = rows_by_query(table)
            for query in block:
                yield [completions[place] for place in places.get(query, ())]

    def check(self, subject: str, relation: str) -> Query:
        """The query as it would be asked; a CkbcError if it cannot be."""
        query = checked_query(subject, relation, self._phrases)
        with self._in_use:
            self._generator.cases_that_fit(query, ())
        return query

    def _checked_pair(self, pair: Sequence[str]) -> Query:
        parts = () if isinstance(pair, str) or not isinstance(pair, Iterable) else tuple(pair)
        if len(parts) != 2:
            raise CkbcError(f"A query is {pair!r}. Give (subject, relation).")
        return self.check(*parts)

    def _candidates(self, queries: Sequence[Query], n: int, min_score: float | None) -> pa.Table:
        settings = self._folder.description.decoding or self._defaults.decoding
        # Twice the beams, since some of them spell the same object.
        decoding = settings.for_completing(n)
        with self._in_use:
            candidates = propose(self._generator, queries, self._cases_for(queries), decoding, 0)
            kept = distinct_objects(choose(candidates, decoding, None), n, min_score)
            return with_known(kept, self._triples).select(Completion._fields)

    def _sources(self) -> list[Any]:
        """What its answers depend on. The large files' sizes and times stand for their content."""
        files = [*self.path.glob("*.safetensors"), *self.path.glob(RETAINED_FILE)]
        marks = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        return [self._folder.description, marks, self._other_case_base]

    @cached_property
    def _generator(self) -> Generator:
        model = self._folder.model(self._device, self._defaults.inference_batch_size)
        description = self._folder.description.model_copy(update={"phrases": self._phrases})
        return Generator.described(model, description)

    @cached_property
    def _triples(self) -> set[Triple]:
        return set(self._other_case_base or to_triples(self._case_base(vectors=False)))

    @cached_property
    def _search(self) -> tuple[Searcher, CaseIndex]:
        searcher = Searcher(self._folder.retriever(), self._phrases, self._device)
        other = self._other_case_base
        case_base = searcher.case_base(other) if other else self._case_base()
        scope = self._folder.description.settings.cases.scope
        return searcher, CaseIndex.in_memory(case_base, scope)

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
        searcher, index = self._search
        return StoredCases(searcher.nearest(index, queries, settings.count))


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
        answered = sum(len(rows_by_query(block)) for block in blocks())
        batches = (
            batch for block in blocks() for batch in block.cast(COMPLETION_SCHEMA).to_batches()
        )
        write_batches(COMPLETION_SCHEMA, batches, out)
    return answered


def _check_limits(n: int, min_score: float | None) -> None:
    checked(min_score, SupportsFloat | None, "min_score", "a number")
    if not 1 <= checked(n, SupportsIndex, "n", "a whole number") <= MOST_OBJECTS:
        raise CkbcError(f"Cannot give {n} objects. Ask for 1 to {MOST_OBJECTS}.")


def nearest_cases(
    triples: Sequence[Triple], query: Query, count: int, recipe: FitRecipe
) -> list[Case]:
    entry = recipe.retriever
    retriever = fetch_retriever(entry.kind, entry.name, entry.case_encoder)
    device = choose_device(recipe.config.device, insist=True)
    searcher = Searcher(retriever, checked_phrases(triples, {}), device)
    # Only the query's relation is searched, so only it is embedded.
    case_base = searcher.case_base(
        triple for triple in triples if triple.relation == query.relation
    )
    return searcher.nearest(CaseIndex.in_memory(case_base, "relation"), [query], count)[query]
