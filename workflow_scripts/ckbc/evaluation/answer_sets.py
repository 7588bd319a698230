"""Sets of predicted objects against a query's whole answer. See docs/results/completion.md.

An answer may be empty, and each of its objects has one or more aliases. The metrics take a weight
for each query, so one formula serves the whole, a relation, and the bootstrap's draws.
"""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

import numpy as np

from ckbc.evaluation.intervals import Interval, interval_around, new_rng, resampled
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import caseless
from ckbc.kb.triples import Query

Answer = Sequence[Sequence[str]]
"""A query's true objects, each as a list of its aliases."""
Predicted = Mapping[Query, Sequence[str]]

_NUMBER = re.compile(r"[-+]?((\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[-+]?\d{1,3})?")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def as_number(text: str) -> Decimal | None:
    """Return the value of a text that is a number, and otherwise None."""
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text.lower()) else None


def answer_key(text: str) -> str | Decimal:
    """Return a number's value, or else the text without letter case and ASCII punctuation."""
    text = caseless(text)
    if (number := as_number(text)) is not None:
        return number
    return caseless(text.translate(_NO_PUNCTUATION)) or text


def is_right(text: str, answer: Answer) -> bool:
    """Return whether the text is an alias of one of the answer's objects."""
    return answer_key(text) in {answer_key(alias) for aliases in answer for alias in aliases}


def answers_in(kb: KnowledgeBase) -> dict[Query, list[list[str]]]:
    """Return the answer in each known cell. One that does not apply has an empty answer."""
    answers: dict[Query, list[list[str]]] = {}
    for triple in kb.triples:
        answers.setdefault(triple.query, []).append([triple.object, *kb.aliases.get(triple, ())])
    return answers | {query: [] for query in sorted(kb.inapplicable) if query not in answers}


class SetScores:
    """One system's objects, scored against each query's answer. Every metric is times 100."""

    def __init__(
        self, predicted: Predicted, answers: Mapping[Query, Answer], positive: str | None = None
    ) -> None:
        """Count the matches. With a `positive` value, `micro_f1` is of that value alone."""
        self.queries = list(answers)
        counts = [_counts(predicted.get(query, ()), answers[query], positive) for query in answers]
        self._counts = {name: np.array([row[name] for row in counts], float) for name in counts[0]}
        relations = np.unique([query.relation for query in answers], return_inverse=True)[1]
        self._relations = np.eye(relations.max() + 1)[relations]

    def metrics(self, relation: str | None = None) -> dict[str, float]:
        """Return the metrics that are defined, for all queries or for one relation's."""
        weights = np.array([[relation in (None, query.relation) for query in self.queries]], float)
        values = self.weighted(weights)
        return {name: float(value[0]) for name, value in values.items() if np.isfinite(value[0])}

    def intervals(self) -> dict[str, Interval]:
        """Return the metrics with their 95% intervals."""
        return _with_intervals(self.weighted, self.queries, None)

    def minus(self, other: "SetScores", relation: str | None) -> dict[str, Interval]:
        """Return the paired differences from another system on the same queries."""

        def gaps(weights: np.ndarray) -> dict[str, np.ndarray]:
            theirs = other.weighted(weights)
            return {name: ours - theirs[name] for name, ours in self.weighted(weights).items()}

        return _with_intervals(gaps, self.queries, relation)

    def by_query(self) -> dict[Query, float]:
        """Return each query's F1."""
        return dict(zip(self.queries, (100 * self._counts["f1"]).tolist(), strict=True))

    def weighted(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Return each metric for each row of `weights`, (draws, queries); NaN where undefined."""
        total = {name: weights @ counts for name, counts in self._counts.items()}
        with np.errstate(invalid="ignore"):
            sums = (weights * self._counts["f1"]) @ self._relations
            shares = {
                "set_f1": np.nanmean(sums / (weights @ self._relations), axis=1),
                "precision": total["right"] / total["predicted"],
                "recall": total["found"] / total["true"],
                "answered": total["answered"] / weights.sum(1),
                "micro_f1": 2 * total["positives_found"] / total["positives"],
                "first_right": total["first_right"] / total["has_answer"],
            }
        return {name: 100 * share for name, share in shares.items()}


def _with_intervals(
    weighted: Callable[[np.ndarray], dict[str, np.ndarray]],
    queries: Sequence[Query],
    relation: str | None,
) -> dict[str, Interval]:
    """Return the defined metrics with 95% intervals, from a bootstrap over the subjects."""
    counted = np.array([relation in (None, query.relation) for query in queries])
    subjects = np.array([query.subject for query in queries])
    names, places = np.unique(subjects[counted], return_inverse=True)

    def of_subjects(weights: np.ndarray) -> dict[str, np.ndarray]:
        by_query = np.zeros((len(weights), len(queries)))
        by_query[:, counted] = weights[:, places]
        return weighted(by_query)

    batches = list(map(of_subjects, resampled(len(names), new_rng())))
    found = {}
    for name, [value] in of_subjects(np.ones((1, len(names)))).items():
        if np.isfinite(value):
            draws = np.concatenate([batch[name] for batch in batches])
            found[name] = interval_around(value, draws[np.isfinite(draws)])
    return found


def _counts(texts: Sequence[str], answer: Answer, positive: str | None) -> dict[str, float]:
    predicted = set(map(answer_key, texts))
    true = [set(map(answer_key, aliases)) for aliases in answer]
    found = sum(not aliases.isdisjoint(predicted) for aliases in true)
    # As in LM-KBC: an empty answer has precision 1, and an empty truth recall 1.
    precision = min(1, found / len(predicted)) if predicted else 1
    recall = found / len(true) if true else 1
    counts = {
        "f1": 2 * precision * recall / (precision + recall or 1),
        "predicted": len(predicted),
        "right": len(predicted & set().union(*true)),
        "true": len(true),
        "found": found,
        "answered": bool(predicted),
        "has_answer": bool(true),
        "first_right": bool(texts) and is_right(texts[0], answer),
    }
    if positive:
        said, holds = answer_key(positive) in predicted, is_right(positive, answer)
        return counts | {"positives_found": said and holds, "positives": said + holds}
    return counts | {
        "positives_found": min(found, len(predicted)),
        "positives": len(predicted) + len(true),
    }
