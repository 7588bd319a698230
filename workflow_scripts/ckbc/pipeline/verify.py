"""Verifying: a confidence, or the critic's verdict, for each candidate. It takes none out."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from heapq import nsmallest
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa

from ckbc.cache import Cache
from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.config.settings import Corruption, VerifySettings
from ckbc.files import digest
from ckbc.formats.reading import read_kb
from ckbc.kb.corruptions import Corrupter
from ckbc.kb.english import stems
from ckbc.kb.triples import Triple, to_triples
from ckbc.kb.wording import Wording
from ckbc.models.interface import LanguageModel
from ckbc.models.statements import WORDING_VERSION, Statement
from ckbc.pipeline import learning
from ckbc.pipeline.learning import Assessed, FromCorruptions, FromLabels
from ckbc.pretrained import Pretrained
from ckbc.progress import Progress

_STATEMENTS_BETWEEN_SAVES = 96
_TRIPLES_IN_MEMORY = 8192
_FACTS = 8
_LEAST_EXAMPLES = 30
_EXAMPLE_KB = WORKFLOW_DIR / "presets" / "example_kb.tsv"
_CORRUPTIONS: dict[Corruption, float] = {
    "object_of_the_relation": 50,
    "other_relation": 25,
    "random_object": 8,
    "repeated": 8,
    "swapped": 5,
    "run_on": 4,
}
# ATOMIC's and CKBP's placeholders read better as people.
_PEOPLE = {"PersonX": "Alex", "PersonY": "Chris", "PersonZ": "Sam", "PeopleX": "they"}
_PLACEHOLDER = re.compile(rf"\b(?:{'|'.join(_PEOPLE)})\b")

Revision = Callable[[Sequence[Triple], np.ndarray], np.ndarray]


class Verifier:
    """Gives triples their estimated chance of being true. docs/guides/verify.md has the method."""

    def __init__(
        self,
        open_model: Callable[[], LanguageModel],
        pretrained: Pretrained,
        wording: Wording,
        settings: VerifySettings,
        cache_file: Path,
        kb: Iterable[Triple] = (),
        about: str = "",
    ) -> None:
        """Set up the verifier, which opens the model only for a statement that is not cached.

        `wording` words the relations of `kb`, and of all triples that will be given.
        """
        self._open_model, self._settings, self._served = open_model, settings, pretrained.is_served
        self._kb = [triple for triple in dict.fromkeys(kb) if all(triple)]
        self._statement = _Statements(self._kb, wording, settings.seed, about)
        # A server's replies have a cache of their own, which knows the model behind a name.
        self._cache = _NoCache(cache_file) if self._served else Cache(cache_file)
        self._unsaved: dict[str, bytes] = {}
        """The assessments that are not in the cache."""
        precision = "auto" if settings.precision == "fastest" else settings.precision
        self._made_by = digest(WORDING_VERSION, (pretrained.revision, precision))

    def confidences(
        self,
        triples: Sequence[Triple],
        labels: Mapping[Triple, bool] | None = None,
        revise: Revision | None = None,
    ) -> list[float]:
        """Return each triple's confidence, from 0 to 1. No label of its subject bears on it.

        It is 0 only for a triple that is not judged: a trivial one, or one that a server gave no
        usable reply about. `revise` changes the log-odds at the end, which are NaN for the latter.
        """
        labels = {
            triple: label
            for triple, label in (labels or {}).items()
            if not learning.is_trivial(triple)
        }
        asked = [triple for triple in dict.fromkeys(triples) if not learning.is_trivial(triple)]
        if not asked:
            return [0.0] * len(triples)
        self._assess_missing([*self._examples[1], *map(self._statement, [*labels, *asked])])
        labelled = None
        if labels and self._served:
            margins = self._assessed(list(labels))[0].features[:, 0]
            labels = dict(compress(labels.items(), ~np.isnan(margins)))
        if labels:
            examples, _ = self._assessed(list(labels))
            labelled = FromLabels(examples, self._log_odds(examples), list(labels.values()))
        found: dict[Triple, float] = {}
        for start in range(0, len(asked), _TRIPLES_IN_MEMORY):
            block = asked[start : start + _TRIPLES_IN_MEMORY]
            assessed, keys = self._assessed(block)
            log_odds = self._log_odds(assessed)
            log_odds = labelled.log_odds(assessed, log_odds) if labelled else log_odds
            log_odds = revise(block, log_odds) if revise else log_odds
            confidences = np.nan_to_num(learning.as_confidences(block, log_odds)).tolist()
            pointers = map(learning.pointer, block, confidences)
            self._cache.put(dict(zip(pointers, map(str.encode, keys), strict=True)))
            found.update(zip(block, confidences, strict=True))
        return [found.get(triple, 0.0) for triple in triples]

    @cached_property
    def _model(self) -> LanguageModel:
        return self._open_model()

    @cached_property
    def _examples(self) -> tuple[dict[Triple, bool], list[Statement]]:
        """Return true and corrupted triples to learn from. A server gives nothing to learn on."""
        if self._served:
            return {}, []
        kb, statement, seed = self._kb, self._statement, self._settings.seed
        if len(kb) < _LEAST_EXAMPLES:
            example = read_kb(_EXAMPLE_KB)
            kb, statement = example.triples, _Statements(example.triples, example.wording, seed)
        corrupter, examples = Corrupter(kb, ()), {}
        for triple in _stable_sample(kb, self._settings.examples, seed):
            examples[triple] = True
            if false := corrupter.any_kind(triple, _CORRUPTIONS, random.Random(f"{seed} {triple}")):
                examples[false] = False
        return examples, list(map(statement, examples))

    @cached_property
    def _log_odds(self) -> Callable[[Assessed], np.ndarray]:
        examples, statements = self._examples
        if not examples:
            return learning.from_margins
        assessed, _ = self._assessed(list(examples), statements)
        return FromCorruptions(assessed, list(examples.values())).log_odds

    def _assessed(
        self, triples: Sequence[Triple], statements: Sequence[Statement] | None = None
    ) -> tuple[Assessed, list[str]]:
        """Return the triples' assessments from the cache, and their keys in it."""
        statements = statements or list(map(self._statement, triples))
        keys = list(map(self._key, statements))
        stored = self._cache.get(keys) | self._unsaved
        # The cache may have lost some since they were assessed.
        lost = {one for one, key in zip(statements, keys, strict=True) if key not in stored}
        for new in self._assess(sorted(lost)):
            stored |= new
        return Assessed.unpacked(triples, [stored[key] for key in keys]), keys

    def _assess_missing(self, statements: Iterable[Statement]) -> None:
        keys = {statement: self._key(statement) for statement in statements}
        kept = self._cache.having(keys.values()) | self._unsaved.keys()
        missing = sorted(statement for statement, key in keys.items() if key not in kept)
        if not missing:
            return
        self._model.announce_statements(missing)
        progress = Progress("Verifying", len(keys), len(keys) - len(missing))
        for new in self._assess(missing):
            progress.advance(len(new))

    def _assess(self, statements: Sequence[Statement]) -> Iterator[dict[str, bytes]]:
        """Yield the model's assessments by their keys, a block at a time, and keep them."""
        for start in range(0, len(statements), _STATEMENTS_BETWEEN_SAVES):
            block = statements[start : start + _STATEMENTS_BETWEEN_SAVES]
            assessments = map(learning.packed, self._model.assess(block))
            new = dict(zip(map(self._key, block), assessments, strict=True))
            if not self._cache.put(new):
                self._unsaved.update(new)
            yield new

    def _key(self, statement: Statement) -> str:
        return digest(self._made_by, statement._replace(facts=()) if self._served else statement)


class _NoCache(Cache):
    """Keeps nothing."""

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        return {}

    def having(self, keys: Iterable[str]) -> set[str]:
        return set()

    def put(self, values: Mapping[str, bytes]) -> bool:
        return False


class _Statements:
    """Words a triple, with facts of its relation that are about other subjects.

    A relation has two sets of facts, so that a model reads few of them. A subject of the first
    gets the second.
    """

    def __init__(self, kb: Sequence[Triple], wording: Wording, seed: int, about: str = "") -> None:
        self._wording, self._about = wording, (about.rstrip("."),) if about else ()
        by_relation = defaultdict(list)
        for triple in kb:
            by_relation[triple.relation].append(triple)
        self._facts: dict[str, list[tuple[str, ...]]] = defaultdict(lambda: [(), ()])
        self._shown: set[tuple[tuple[str, ...], str]] = set()
        for relation, triples in by_relation.items():
            by_subject = {
                stems(fact.subject): fact for fact in _stable_sample(triples, 8 * _FACTS, seed)
            }
            chosen = list(by_subject.values())[: 2 * _FACTS]
            self._shown.update((stems(fact.subject), relation) for fact in chosen[::2])
            self._facts[relation] = [
                tuple(self._worded(fact).sentence for fact in chosen[first::2]) for first in (0, 1)
            ]

    def __call__(self, triple: Triple) -> Statement:
        first, second = self._facts[triple.relation]
        shown = (stems(triple.subject), triple.relation) in self._shown
        return self._worded(triple)._replace(facts=self._about + (second if shown else first))

    def _worded(self, triple: Triple) -> Statement:
        opening, object_ = (
            _PLACEHOLDER.sub(lambda found: _PEOPLE[found[0]], text)
            for text in (self._wording.opening(triple).rstrip(), triple.object)
        )
        return Statement((), opening[:1].upper() + opening[1:], object_)


def _stable_sample(triples: Collection[Triple], count: int, seed: int) -> list[Triple]:
    """Draw a sample that stays mostly the same as a knowledge base grows, and so stays cached."""
    return nsmallest(
        count,
        triples,
        key=lambda triple: blake2b("\n".join([str(seed), *triple]).encode()).digest(),
    )


def with_confidence(
    candidates: pa.Table, confidences_of: Callable[[Sequence[Triple]], Sequence[float]]
) -> pa.Table:
    """Append the column `confidence` to the candidates."""
    confidences = confidences_of(to_triples(candidates))
    return candidates.append_column("confidence", pa.array(confidences, pa.float64()))


def with_verdicts(
    candidates: pa.Table, accepts: Callable[[Sequence[Triple]], Sequence[bool]]
) -> pa.Table:
    """Append the column `accepted` to the candidates. An empty object is never accepted."""
    triples = to_triples(candidates)
    verdicts = iter(accepts([triple for triple in triples if triple.object]))
    accepted = [next(verdicts) if triple.object else False for triple in triples]
    return candidates.append_column("accepted", pa.array(accepted, pa.bool_()))
