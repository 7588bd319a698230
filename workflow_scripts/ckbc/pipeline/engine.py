"""The engine under `ckbc.Model`, `complete` and the review page.

It holds a model, its cases and its verifier, and runs the stages on a block of queries:

    check → retrieve → `propose` → `verify` → select, which together are `candidates`

Each is loaded when it is first needed. Threads may share an engine, and then take turns.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from ckbc.config.options import Answering
from ckbc.config.recipes import complete_recipe, config_with, model_entry, verifier_entry
from ckbc.config.schema import Config, ModelEntry, RetrieverEntry
from ckbc.config.settings import DecodingSettings
from ckbc.errors import CkbcError
from ckbc.files import digest
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.triples import Query, Triple, checked_query, to_triples
from ckbc.kb.wording import Wording
from ckbc.models import Runtime
from ckbc.models.folder import RETAINED_FILE, Description, ModelFolder
from ckbc.pipeline.preparing import LazyModel, announce_memory, lazy_model, runtime_for
from ckbc.pipeline.prompts import Generator, PromptTemplate
from ckbc.pipeline.propose import announce, propose
from ckbc.pipeline.retain import read_retained, retained_file, with_retained
from ckbc.pipeline.retrieve import CachingSearcher, CaseFinder, Searcher
from ckbc.pipeline.select import choose, distinct_objects, most_confident, with_known
from ckbc.pipeline.sending import EVERY_RELATION, RelationChoice
from ckbc.pretrained import announce_downloads, fetch, fetch_retriever
from ckbc.progress import counted
from ckbc.retrieval.cases import CasesByQuery
from ckbc.retrieval.index import CaseIndex
from ckbc.retrieval.sources import CaseSource, StoredCases, case_source

if TYPE_CHECKING:
    from ckbc.pipeline.filling.filler import Filler

log = logging.getLogger(__name__)

_SPARE_OBJECTS = 2
"""Proposed beyond those asked for, for the verifier to choose among."""


class Limits(NamedTuple):
    """Which of a query's objects to give."""

    n: int = 1
    min_score: float | None = None
    verify: bool = False
    min_confidence: float | None = None

    @property
    def verifies(self) -> bool:
        """Return whether to verify, which a least confidence implies."""
        return self.verify or self.min_confidence is not None

    @property
    def proposed(self) -> int:
        """Return how many objects to propose."""
        return self.n + _SPARE_OBJECTS if self.verifies else self.n


@dataclass
class Engine:
    """A model with its cases and its verifier. `open_engine` makes one."""

    folder: ModelFolder
    """For an untrained model it is only a description, with the knowledge base's path."""
    config: Config
    runtime: Runtime
    wording: Wording
    verifier: ModelEntry
    retained: pa.Table
    """The triples that joined the folder's case base after training."""
    cases: Sequence[Triple] | None = None
    """They take the place of the folder's case base."""
    verifies_itself: bool = False
    kb: KnowledgeBase | None = None
    """The knowledge base that an untrained model answers from."""
    retriever: RetrieverEntry | None = None
    """For the verifier's similar rows; by default that of `complete`."""
    hidden: frozenset[str] = frozenset()
    """The relations whose triples no model is shown."""
    # A forward pass puts hooks on the network, which another thread's pass would run too.
    _in_use: threading.RLock = field(default_factory=threading.RLock)

    def check(self, subject: str, relation: str) -> Query:
        """Return the query as it would be asked, or refuse it."""
        query = checked_query(subject, relation, self.wording.phrases)
        with self._in_use:
            self._generator.cases_that_fit(query, ())
        return query

    def announce(self, queries: Sequence[Query], n: int) -> None:
        """Have a server's model say what all of these will cost, and not each block in turn."""
        with self._in_use:
            announce(self._generator, queries, self._cases_for, self._decoding.for_completing(n), 0)

    def candidates(self, queries: Sequence[Query], limits: Limits) -> pa.Table:
        """Return each query's best objects within the limits, and whether each is `known`."""
        kept = self.propose(queries, limits.proposed, limits.min_score)
        if limits.verifies:
            kept = most_confident(self.verify(kept), limits.n, limits.min_confidence)
        return with_known(kept, self._known)

    def propose(self, queries: Sequence[Query], n: int, min_score: float | None = None) -> pa.Table:
        """Return up to `n` different objects for each query."""
        decoding = self._decoding.for_completing(n)
        with self._in_use:
            cases = self._cases_for(queries)
            candidates = propose(self._generator, queries, cases, decoding, 0)
        return distinct_objects(choose(candidates, decoding, None), n, min_score)

    def verify(self, candidates: pa.Table) -> pa.Table:
        """Append each candidate's `confidence`."""
        from ckbc.pipeline.verify import with_confidence  # SciPy and NLTK take a second to load.

        with self._in_use:
            return with_confidence(candidates, self._filler.confidences)

    def fingerprint(self) -> str:
        """Return a checksum of all that decides its proposals."""
        path, trained = self.folder.path, self.folder.description.weights != "pretrained"
        files = [*(path.glob("*.safetensors") if trained else ()), *path.glob(RETAINED_FILE)]
        # The large files' sizes and times stand for their content.
        marks = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        address = self.runtime.server and self.runtime.server.url
        cases = self.cases, sorted(self.hidden)
        return digest(self.folder.description, marks, cases, self.wording, address)

    @property
    def _decoding(self) -> DecodingSettings:
        return self.folder.description.decoding or self.config.decoding

    @cached_property
    def _generator(self) -> Generator:
        model = self.folder.load_model(self.runtime, self._decoding.precision)
        prompt = self.folder.description.settings.prompt
        return Generator(model, PromptTemplate(prompt, self.wording))

    @cached_property
    def _filler(self) -> "Filler":
        from ckbc.pipeline.filling.opening import filler_over  # scikit-learn loads slowly.

        description = self.folder.description
        if self.verifies_itself:
            precision, prompt = self._decoding.precision, description.settings.prompt
            pretrained, url = description.pretrained, self.verifier.server
            model = LazyModel(pretrained, url, precision, prompt, lambda: self._generator.model)
        else:
            model = lazy_model(self.config, self.verifier, self.config.verify.precision)
        return filler_over(
            self._triples, self.wording, self.config, model, self.retriever, kb=self.kb
        )

    @cached_property
    def _triples(self) -> Sequence[Triple]:
        cases = self.cases or to_triples(with_retained(self.folder.case_base(False), self.retained))
        return [triple for triple in cases if triple.relation not in self.hidden]

    @cached_property
    def _known(self) -> set[Triple]:
        return set(self._triples)

    @cached_property
    def _nearest(self) -> Callable[[Sequence[Query], int], CasesByQuery]:
        description, retriever = self.folder.description, self.folder.retriever()
        # The stored vectors were made with the phrases of the training.
        phrases = {**self.wording.phrases, **description.phrases}
        scope, device = description.settings.cases.scope, self.runtime.device
        if self.cases or self.hidden:
            searcher = CachingSearcher(retriever, phrases, device)
            return CaseFinder(searcher, self._triples, scope).nearest
        index = CaseIndex.in_memory(with_retained(self.folder.case_base(), self.retained), scope)
        return partial(Searcher(retriever, phrases, device).nearest, index)

    @cached_property
    def _cases_without_search(self) -> CaseSource:
        description = self.folder.description
        return case_source(description.settings.cases, self._known, {}, description.seed)

    def _cases_for(self, queries: Sequence[Query]) -> CaseSource:
        settings = self.folder.description.settings.cases
        if settings.count == 0 or settings.source == "random":
            return self._cases_without_search
        return StoredCases(self._nearest(queries, settings.count))


def open_engine(
    source: ModelFolder | KnowledgeBase,
    options: Answering,
    cases: Sequence[Triple] | None = None,
    choice: RelationChoice = EVERY_RELATION,
) -> Engine:
    """Open a trained model, or put an untrained one over a knowledge base.

    `cases` replace the source's triples as the case base, and its retained ones too.
    """
    engine = _open(source, options, cases)
    relations, server = engine.wording.phrases, engine.runtime.server
    shown = choice.disclose(relations, server.url if server else None, engine.verifier.server)
    return replace(engine, hidden=frozenset(relations) - shown)


def _open(
    source: ModelFolder | KnowledgeBase, options: Answering, cases: Sequence[Triple] | None
) -> Engine:
    retained = read_retained(None if cases else source.path)
    wording = askable(source, options, cases)
    if isinstance(source, KnowledgeBase):
        return _untrained(source, options, wording, retained, cases)
    description, server = source.description, options.get("server")
    refused = [
        "model",
        "retriever",
        "config",
        *([] if description.pretrained.is_served else ["server"]),
    ]
    if named := [name for name in refused if options.get(name) is not None]:
        raise CkbcError(
            f"{source.path} is a model folder, with a model and settings of its own. Leave out "
            f"`{named[0]}`, or give a knowledge base in the folder's place."
        )
    if new := sorted(wording.phrases.keys() - description.phrases.keys()):
        log.warning(f"The model was not trained on these relations: {', '.join(new)}.")
    config = config_with(options)
    served = model_entry(config, description.pretrained.name, "", server) if server else None
    runtime = runtime_for(config, served, description.settings.prompt)
    verifier = verifier_entry(config, options, served)
    return Engine(source, config, runtime, wording, verifier, retained, cases)


def askable(
    source: ModelFolder | KnowledgeBase, options: Answering, cases: Sequence[Triple] | None = None
) -> Wording:
    """Return the wording of each relation that `open_engine` could be asked. It loads nothing."""
    stored = source.wording if isinstance(source, KnowledgeBase) else source.description.wording
    others = cases or to_triples(read_retained(source.path))
    wording = stored.including(triple.relation for triple in others)
    return wording.changed(options.get("phrases"), options.get("templates"))


def _untrained(
    kb: KnowledgeBase,
    options: Answering,
    wording: Wording,
    retained: pa.Table,
    cases: Sequence[Triple] | None,
) -> Engine:
    recipe = complete_recipe(options)
    config, model, settings = recipe.config, recipe.model, recipe.settings
    if kb.path and len(retained):
        log.info(f"With {counted(len(retained), 'retained triple')} from {retained_file(kb.path)}.")
    announce_downloads(model.source, recipe.retriever.name)
    announce_memory("Answering", config, model, settings.decoding.precision)
    description = Description(
        settings=settings.for_training(),
        decoding=settings.decoding,
        seed=0,
        phrases=wording.phrases,
        templates=wording.templates,
        pretrained=fetch(model.source),
        retriever=fetch_retriever(**dict(recipe.retriever)).absolute(),
        weights="pretrained",
    )
    # A model that was named to answer verifies too, so that only one is loaded.
    verifier = verifier_entry(config, options, model if options.get("model") else None)
    return Engine(
        ModelFolder(kb.path or Path(), description),
        config,
        runtime_for(config, model, settings.prompt),
        wording,
        verifier,
        retained,
        cases or [*kb.triples, *to_triples(retained)],
        verifies_itself=verifier == model,
        kb=None if cases else kb,
        retriever=recipe.retriever,
    )
