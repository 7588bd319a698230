"""Metrics of generated objects, in a form that can be added up.

A measure gives each generation a few counts, and turns any sum of those into its metrics. So one
pass serves the whole, each relation, a mean over several generations, and every bootstrap draw.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol

from sacrebleu.metrics import BLEU, CHRF

from ckbc.evaluation import coco
from ckbc.evaluation.bleu import bleu2
from ckbc.kb.triples import Query, Triple


class Measure(Protocol):
    def counts(self, query: Query, text: str | None, references: Sequence[str]) -> list[float]:
        """Return one generation's counts. `text` is None for a query without a generation."""

    def metrics(self, totals: Sequence[float]) -> dict[str, float]: ...


class MeanOf:
    """The mean of a score that each generation has alone."""

    def __init__(self, name: str, score: Callable[[str, Sequence[str]], float]) -> None:
        self.name, self._score = name, score

    def counts(self, query: Query, text: str | None, references: Sequence[str]) -> list[float]:
        return [self._score(text or "", references), 1]

    def metrics(self, totals: Sequence[float]) -> dict[str, float]:
        return {self.name: totals[0] / totals[1]}


class Sacre:
    """sacreBLEU's `corpus_score`.

    That method holds the n-grams of all references at once, and wants every query's list padded to
    the longest. chrF's counts have no public name, so this calls the two steps that it is made of.
    """

    def __init__(self, name: str, metric: BLEU | CHRF) -> None:
        self.name, self._metric = name, metric
        self._reference_counts: set[int] = set()

    def counts(self, query: Query, text: str | None, references: Sequence[str]) -> list[float]:
        self._reference_counts.add(len(references))
        streams = [[reference] for reference in references]
        return self._metric._extract_corpus_statistics([text or ""], streams)[0]

    def metrics(self, totals: Sequence[float]) -> dict[str, float]:
        return {self.name: self._metric._compute_score_from_stats(list(totals)).score}  # type: ignore[arg-type]

    def signature(self) -> str:
        if len(self._reference_counts) > 1:
            self._metric.num_refs = -1  # The signature's "nrefs:var".
        return str(self._metric.get_signature())


class CocoBleu:
    def counts(self, query: Query, text: str | None, references: Sequence[str]) -> list[float]:
        return coco.bleu_counts(text or "", references)

    def metrics(self, totals: Sequence[float]) -> dict[str, float]:
        return {f"coco_bleu{n}": 100 * score for n, score in enumerate(coco.bleu(totals), start=1)}


class Novelty:
    """The per cent of generations whose triple, or object, is not in the training set."""

    def __init__(self, train: Iterable[Triple]) -> None:
        self._triples = set(train)
        self._objects = {triple.object for triple in self._triples}

    def counts(self, query: Query, text: str | None, references: Sequence[str]) -> list[float]:
        if text is None:
            return [0, 0, 0]
        return [Triple(*query, text) not in self._triples, text not in self._objects, 1]

    def metrics(self, totals: Sequence[float]) -> dict[str, float]:
        triples, objects, generated = totals
        counts = {"novel_triples": triples, "novel_objects": objects}
        return {name: 100 * count / generated for name, count in counts.items() if generated}


def measures_for(
    references: Collection[Sequence[str]], train: Iterable[Triple] | None, all_metrics: bool
) -> list[Measure]:
    measures: list[Measure] = [
        MeanOf("bleu2", bleu2),
        MeanOf("exact", lambda text, wanted: 100.0 * (text in wanted)),
        Sacre("corpus_bleu", BLEU()),
        Sacre("chrf", CHRF()),
    ]
    if all_metrics:
        cider = coco.Cider(references)
        measures += [
            CocoBleu(),
            MeanOf("rouge_l", lambda *pair: 100 * coco.rouge_l(*pair)),
            MeanOf("cider", lambda *pair: 100 * cider(*pair)),
        ]
    return measures if train is None else [*measures, Novelty(train)]
