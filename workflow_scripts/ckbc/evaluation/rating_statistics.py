"""Statistics of people's ratings: a mean with its interval, and the agreement between raters."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from scipy import stats
from sklearn.metrics import cohen_kappa_score

CONFIDENCE = 0.95

Scores = Mapping[tuple[str, Hashable], float]
"""By rater and rated item."""
Measure = Callable[[Sequence[float], Sequence[float]], float | None]


class Mean(NamedTuple):
    value: float | None
    low: float | None
    high: float | None


def mean_with_interval(scores: Scores, scale: tuple[float, float]) -> Mean:
    """Return the mean over items, and its Student's t interval cut off at the scale's ends.

    An item's ratings are averaged first: they are of one text, and so are not independent.
    """
    by_item = defaultdict(list)
    for (_, item), score in scores.items():
        by_item[item].append(score)
    means = list(map(fmean, by_item.values()))
    if len(means) < 2:
        return Mean(next(iter(means), None), None, None)
    mean = fmean(means)
    reach = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(means) - 1) * stats.sem(means))
    return Mean(mean, max(scale[0], mean - reach), min(scale[1], mean + reach))


def mean_pairwise(measure: Measure, scores: Scores) -> float | None:
    """Average the measure over the pairs of raters where it is defined, on the items both rated."""
    by_rater: dict[str, dict[Hashable, float]] = defaultdict(dict)
    for (rater, item), score in scores.items():
        by_rater[rater][item] = score
    found = []
    for one, other in combinations(by_rater.values(), 2):
        shared = [item for item in one if item in other]
        if len(shared) > 1:
            found.append(measure([one[item] for item in shared], [other[item] for item in shared]))
    defined = [value for value in found if value is not None]
    return fmean(defined) if defined else None


def spearman(one: Sequence[float], other: Sequence[float]) -> float | None:
    if len(set(one)) == 1 or len(set(other)) == 1:
        return None
    return float(stats.spearmanr(one, other).statistic)


def kappa(one: Sequence[float], other: Sequence[float]) -> float | None:
    if len({*one, *other}) == 1:
        return None
    return float(cohen_kappa_score(list(map(str, one)), list(map(str, other))))
