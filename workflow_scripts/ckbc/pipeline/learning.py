"""From a model's assessments of triples to their log-odds of being true. It needs no model.

Without labels, three features are summed: the margin of "Yes" over "No", the object's likelihood,
and a probe, which is a logistic regression on the hidden state that has learnt to tell a knowledge
base's triples from corrupted ones. Labels then correct that sum, as far as their number warrants.

A triple is never judged by what was learnt from its own subject. Subjects are dealt into folds,
and a subject that was learnt from gets the regression that left its fold out.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, logit

from ckbc.cache import Cache, user_cache
from ckbc.kb.english import restates, stems
from ckbc.kb.triples import Triple
from ckbc.models.statements import Assessment

CACHE_FILE = "assessments.sqlite"
DECIMALS = 4
_FOLDS = 5
# These were chosen on dev sets of three domains: see docs/guides/verify.md.
_WEIGHTS = np.array([1.0, 2.0, 1.0])
"""The weights of margin, likelihood and probe, each measured in standard deviations."""
_SLOPE, _OFFSET = 0.75, -1.1
"""The line from that sum to log-odds. A generator's errors are harder to see than corruptions."""
_SLOPE_OF_A_GOOD_MODEL = 0.4
"""A good model's slope on the examples. One that separates them less gets flatter confidences."""
_MARGIN_ALONE = 0.5
# How far labels may move a weight from 0, as the variance of its normal prior.
_STATE_VARIANCE, _FEATURE_VARIANCE, _OFFSET_VARIANCE = 0.002, 0.1, 4.0


@dataclass(frozen=True)
class Assessed:
    triples: Sequence[Triple]
    features: np.ndarray
    """(triples, 2): margin and likelihood. NaN where there is none."""
    states: np.ndarray
    """(triples, width), where the width may be 0."""

    @classmethod
    def unpacked(cls, triples: Sequence[Triple], stored: Sequence[bytes]) -> Self:
        """Decode what `packed` made. An entry that is empty, or of another model, gives NaN."""
        size = max([8, *map(len, stored)])
        features = np.full((len(stored), 2), np.nan)
        states = np.full((len(stored), (size - 8) // 2), np.nan, np.float16)
        for row, entry in enumerate(stored):
            if len(entry) == size:
                features[row] = np.frombuffer(entry[:8], "<f4")
                states[row] = np.frombuffer(entry[8:], "<f2")
        return cls(triples, features, states)


def packed(assessment: Assessment) -> bytes:
    """Encode an assessment as bytes for the cache."""
    margin, likelihood, state = assessment
    limit = np.finfo(np.float16).max
    halves = np.clip([] if state is None else state, -limit, limit).astype("<f2")
    return np.array([margin, likelihood], "<f4").tobytes() + halves.tobytes()


class Regression:
    """A logistic regression for each fold of subjects, trained on all the other folds."""

    def __init__(
        self,
        triples: Sequence[Triple],
        features: np.ndarray,
        true: np.ndarray,
        variances: np.ndarray,
        offsets: np.ndarray | None = None,
    ) -> None:
        """Fit the regressions, which learn what to add to the log-odds `offsets`."""
        subjects = [stems(triple.subject) for triple in triples]
        self._seen, folds = set(subjects), np.array(list(map(_fold_of, subjects)))
        offsets = np.zeros(len(true)) if offsets is None else offsets
        self._weights = np.stack(
            [
                _fit(features[rows], true[rows], variances, offsets[rows])
                for rows in (folds != fold for fold in range(_FOLDS))
            ]
        )

    def log_odds(self, triples: Sequence[Triple], features: np.ndarray) -> np.ndarray:
        by_fold = features @ self._weights[:, 1:].T + self._weights[:, 0]
        subjects = [stems(triple.subject) for triple in triples]
        held_out = by_fold[np.arange(len(subjects)), list(map(_fold_of, subjects))]
        return np.where([subject in self._seen for subject in subjects], held_out, by_fold.mean(1))


class Standardiser:
    def __init__(self, rows: np.ndarray, steady: bool = False) -> None:
        """Fit each column's scale. With `steady`, none is stretched because a few rows agree."""
        rows = rows[~np.isnan(rows).all(1)].astype(np.float32)
        self._mean, variance = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
        if rows.size:
            self._mean, variance = rows.mean(0), rows.var(0)
            variance = (variance + np.median(variance)) / 2 if steady else variance
        self._deviation = np.sqrt(np.where(variance > 1e-12, variance, np.inf))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num((rows - self._mean) / self._deviation).astype(np.float32)


class FromCorruptions:
    """Log-odds from no labels but a knowledge base's triples and their corruptions."""

    def __init__(self, examples: Assessed, true: Sequence[bool]) -> None:
        self._scale_states = Standardiser(examples.states, steady=True)
        labels, width = np.array(true, bool), examples.states.shape[1]
        self._probe = Regression(
            examples.triples,
            self._scale_states(examples.states),
            labels,
            np.full(width, _STATE_VARIANCE),
        )
        self._scale_features = Standardiser(self._features_with_probe(examples))
        _, slope = _fit(self._sum(examples)[:, None], labels, np.ones(1), 0.0)
        self._trust = np.clip(slope / _SLOPE_OF_A_GOOD_MODEL, 0.1, 1)

    def log_odds(self, assessed: Assessed) -> np.ndarray:
        return self._trust * (_OFFSET + _SLOPE * self._sum(assessed))

    def _features_with_probe(self, assessed: Assessed) -> np.ndarray:
        probed = self._probe.log_odds(assessed.triples, self._scale_states(assessed.states))
        return np.column_stack([assessed.features, probed])

    def _sum(self, assessed: Assessed) -> np.ndarray:
        return self._scale_features(self._features_with_probe(assessed)) @ _WEIGHTS


def from_margins(assessed: Assessed) -> np.ndarray:
    """Return log-odds from the margins alone, for a server that gives only its Yes or No."""
    return _MARGIN_ALONE * assessed.features[:, 0]


class FromLabels:
    """Corrects log-odds by labels. A few move the scale, and a hundred the ranking too."""

    def __init__(self, labelled: Assessed, log_odds: np.ndarray, true: Sequence[bool]) -> None:
        self._scale_features = Standardiser(labelled.features)
        self._scale_states = Standardiser(labelled.states, steady=True)
        variances = np.repeat([_FEATURE_VARIANCE, _STATE_VARIANCE], [3, labelled.states.shape[1]])
        inputs = self._regression_inputs(labelled, log_odds)
        self._regression = Regression(
            labelled.triples, inputs, np.array(true, bool), variances, log_odds
        )

    def log_odds(self, assessed: Assessed, before: np.ndarray) -> np.ndarray:
        return before + self._regression.log_odds(
            assessed.triples, self._regression_inputs(assessed, before)
        )

    def _regression_inputs(self, assessed: Assessed, log_odds: np.ndarray) -> np.ndarray:
        parts = [
            log_odds,
            self._scale_features(assessed.features),
            self._scale_states(assessed.states),
        ]
        return np.column_stack(parts).astype(np.float32)


def rounded(chances: ArrayLike) -> np.ndarray:
    """Round chances as a confidence is written, which is never quite 0 or 1."""
    return np.clip(np.asarray(chances), 10**-DECIMALS, 1 - 10**-DECIMALS).round(DECIMALS)


def as_confidences(triples: Sequence[Triple], log_odds: np.ndarray) -> list[float]:
    """Turn log-odds into confidences. An object that is empty or restates its subject gets 0."""
    chances = rounded(expit(log_odds)).tolist()
    return [
        0.0 if is_trivial(triple) else chance
        for triple, chance in zip(triples, chances, strict=True)
    ]


def is_trivial(triple: Triple) -> bool:
    return not all(triple) or restates(triple)


def pointer(triple: Triple, confidence: float) -> str:
    """Return the cache key that leads to the assessment behind this confidence."""
    return "\n".join(["pointer", *triple, f"{confidence:.{DECIMALS}f}"])


def relearned(
    triples: Sequence[Triple],
    confidences: Sequence[float],
    labels: Mapping[Triple, bool],
    cache_file: Path | None = None,
) -> list[float]:
    """Return the confidences that a `Verifier` gave, corrected by labels on some of the triples.

    Where their assessments are no longer in the cache, the labels only move the scale.
    """
    rows = [
        row for row, triple in enumerate(triples) if triple in labels and not is_trivial(triple)
    ]
    if not rows:
        return list(confidences)
    cache = Cache(cache_file or user_cache(CACHE_FILE))
    pointers = list(map(pointer, triples, confidences))
    found = cache.get(pointers)
    keys = [found.get(pointer_key, b"").decode() for pointer_key in pointers]
    stored = cache.get(filter(None, keys))
    assessed = Assessed.unpacked(triples, [stored.get(key, b"") for key in keys])
    before = logit(np.clip(confidences, 10**-DECIMALS, 1 - 10**-DECIMALS))
    known = [triples[row] for row in rows]
    examples = Assessed(known, assessed.features[rows], assessed.states[rows])
    labelled = FromLabels(examples, before[rows], [labels[triple] for triple in known])
    return as_confidences(triples, labelled.log_odds(assessed, before))


def _fold_of(subject: tuple[str, ...]) -> int:
    return zlib.crc32(" ".join(subject).encode()) % _FOLDS


def _fit(
    features: np.ndarray, true: np.ndarray, variances: np.ndarray, offsets: np.ndarray | float
) -> np.ndarray:
    """Return the intercept and the weights that are likeliest under normal priors around 0."""
    deviations = np.sqrt([_OFFSET_VARIANCE, *variances])
    scaled = np.column_stack([np.ones(len(true)), features]) * deviations

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = scaled @ weights + offsets
        value = np.logaddexp(0, log_odds).sum() - log_odds[true].sum() + weights @ weights / 2
        return value, (expit(log_odds) - true) @ scaled + weights

    return minimize(loss, np.zeros(len(deviations)), jac=True, method="L-BFGS-B").x * deviations
