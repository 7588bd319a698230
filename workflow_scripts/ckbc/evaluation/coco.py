"""The ATOMIC-2020 paper's metrics, as `pycocoevalcap` computes them on white-space tokens.

That package is 100 MB of Java, and gives no counts to add up by relation or to resample. A property
test holds these to it.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence

ORDERS = 4
_RECALL_WEIGHT = 1.2
_LENGTH_SIGMA = 6

Grams = list[Counter[tuple[str, ...]]]
"""A text's n-grams, for n from 1 to `ORDERS`."""


def grams_of(text: str) -> Grams:
    words = text.split()
    return [
        Counter(tuple(words[start : start + size]) for start in range(len(words) - size + 1))
        for size in range(1, ORDERS + 1)
    ]


def bleu_counts(text: str, references: Sequence[str]) -> list[float]:
    """Return the text's length, the nearest reference's, then each order's matches and n-grams."""
    length = len(text.split())
    nearest = min((len(ref.split()) for ref in references), key=lambda n: (abs(n - length), n))
    counts: list[float] = [length, nearest]
    for grams, *others in zip(grams_of(text), *map(grams_of, references), strict=True):
        matches = (
            min(count, max(other[gram] for other in others)) for gram, count in grams.items()
        )
        counts += [sum(matches), grams.total()]
    return counts


def bleu(totals: Sequence[float]) -> list[float]:
    """Return corpus BLEU-1 to BLEU-4, from 0 to 1, from the sums of `bleu_counts`."""

    def ratio(part: float, whole: float) -> float:
        return (part + 1e-15) / (whole + 1e-9)

    brevity = math.exp(min(0, 1 - 1 / ratio(*totals[:2])))
    precisions = list(map(ratio, totals[2::2], totals[3::2]))
    return [brevity * math.prod(precisions[:size]) ** (1 / size) for size in range(1, ORDERS + 1)]


def rouge_l(text: str, references: Sequence[str]) -> float:
    """Return ROUGE-L, from 0 to 1. The best precision and recall may be of different references."""
    words = text.split()
    common = [(_longest_common(words, ref.split()), len(ref.split())) for ref in references]
    if not (most := max(shared for shared, _ in common)):
        return 0.0
    precision, recall = most / len(words), max(shared / max(1, size) for shared, size in common)
    weight = _RECALL_WEIGHT**2
    return (1 + weight) * precision * recall / (recall + weight * precision)


def _longest_common(words: Sequence[str], other: Sequence[str]) -> int:
    lengths = [0] * (len(other) + 1)
    for word in words:
        before = lengths.copy()
        for place, candidate in enumerate(other):
            longer = before[place] + 1 if word == candidate else 0
            lengths[place + 1] = max(longer, before[place + 1], lengths[place])
    return lengths[-1]


class Cider:
    """CIDEr, from 0 to 10. An n-gram weighs less the more queries have it in their references."""

    def __init__(self, references: Collection[Sequence[str]]) -> None:
        self._queries = len(references)
        self._queries_with: Counter[tuple[str, ...]] = Counter()
        for texts in references:
            self._queries_with.update(
                {g for text in texts for order in grams_of(text) for g in order}
            )

    def __call__(self, text: str, references: Sequence[str]) -> float:
        grams, total = grams_of(text), 0.0
        vectors = list(map(self._weighted, grams))
        for other in map(grams_of, references):
            # The package measures length in pairs of words.
            gap = grams[1].total() - other[1].total()
            penalty = math.exp(-(gap**2) / (2 * _LENGTH_SIGMA**2))
            for ours, theirs in zip(vectors, map(self._weighted, other), strict=True):
                shared = sum(min(ours[g], theirs[g]) * theirs[g] for g in ours if g in theirs)
                norms = math.hypot(*ours.values()) * math.hypot(*theirs.values())
                total += penalty * shared / (norms or 1)
        return 10 * total / ORDERS / len(references)

    def _weighted(self, grams: Counter[tuple[str, ...]]) -> dict[tuple[str, ...], float]:
        return {
            gram: count * math.log(self._queries / max(1, self._queries_with[gram]))
            for gram, count in grams.items()
        }
