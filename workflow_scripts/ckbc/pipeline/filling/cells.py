"""A cell's candidates, and the features that say which of them to believe."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit

from ckbc.models.interface import Guesses
from ckbc.pipeline.filling.predictors import PREDICTORS, Prediction
from ckbc.pipeline.filling.rows import words_in
from ckbc.pipeline.filling.values import NO_OBJECT, Values, value_key
from ckbc.pipeline.filling.weights import FEATURES
from ckbc.retrieval.cases import Case

LEAST_VOTE, _LEAST_GUESS = 0.01, 0.002


@dataclass
class Cell:
    """The candidates for one subject and relation."""

    subject: str
    relation: str
    is_new: bool
    """It is answered from the subject's name, without its row."""
    prediction: Prediction
    cheap: dict[str, float]
    """The chances by the cheap predictors alone."""
    objects: list[str]
    features: np.ndarray | None = None
    """(objects, features); None if the model was not asked."""
    guesses: dict[str, float] = field(default_factory=dict)
    """The model's probability of answering with each object first."""
    cases: list[Case] = field(default_factory=list)
    only_given: set[str] = field(default_factory=set)
    """The candidates that neither the model nor a cheap predictor proposed."""
    unanswered: bool = False
    """The model was asked, and its server gave no usable reply."""

    def add_guesses(
        self,
        guesses: Guesses,
        values: Values,
        given: Collection[str],
        agreeing: Mapping[str, float],
    ) -> None:
        """Join the model's objects and the `given` ones to the candidates, and find all features.

        `agreeing` has the votes of what was filled before, in a new subject's row.
        """
        written = {value_key(text, values.kind): text for text in [*self.cheap, *given]}
        first, listed = defaultdict[str, float](float), defaultdict[str, float](float)
        for found, chances in ((first, guesses.first), (listed, guesses.listed)):
            for answer, chance in chances.items():
                value = answer if answer in given else values.read(answer)
                if value is not None and chance >= _LEAST_GUESS:
                    found[written.setdefault(value_key(value, values.kind), value)] += chance
        if NO_OBJECT not in values.counts:
            written.pop(NO_OBJECT, None)
        best, none = max([_LEAST_GUESS, *first.values()]), first.get(NO_OBJECT, 0)
        shown = {case.object for case in self.cases if case.relation == self.relation}
        subject, rows = words_in([self.subject]), []
        for text in written.values():
            guess, usual = np.clip(first.get(text, 0), _LEAST_GUESS, 0.999), values.spelled(text)
            features = {
                "constant": 1,
                "cheap": _lift(self.cheap.get(usual, 0), LEAST_VOTE),
                "model": logit(guess),
                "behind_best": np.log(guess / best),
                "in_list": text in listed,
                "in_list_by": listed.get(text, 0),
                "new_value": usual not in values.counts,
                "in_a_case": usual in shown,
                "echo": bool(subject & words_in([text])),
                "is_subject": subject == words_in([text]),
                "none": _lift(none, 0.05) if text != NO_OBJECT else 0,
                "is_none": text == NO_OBJECT,
                "agreeing": np.clip(agreeing.get(usual, 0), 0, 1),
                "new_subject": self.is_new,
            }
            rows.append([features[name] for name in FEATURES])
        self.objects, self.guesses = list(written.values()), dict(first)
        self.only_given = {
            text
            for text in self.objects
            if text not in first and text not in listed and values.spelled(text) not in self.cheap
        }
        self.features = np.array(rows, float).reshape(len(rows), len(FEATURES))


def vote_features(prediction: Prediction) -> tuple[list[str], np.ndarray]:
    """Return the values that have a vote, and their features: a constant, and each vote."""
    votes = [prediction.votes.get(name, {}) for name in PREDICTORS]
    objects = list({text: None for vote in votes for text in vote if vote[text] > LEAST_VOTE})
    shares = np.array([[vote.get(text, 0) for vote in votes] for text in objects], float)
    lifts = _lift(shares.reshape(len(objects), len(votes)), LEAST_VOTE, 0.99)
    return objects, np.column_stack([np.ones(len(objects)), lifts])


def _lift(chance: float | np.ndarray, least: float, most: float = 0.999) -> np.ndarray:
    """Return how far a chance's log-odds are above those of `least`."""
    return logit(np.clip(chance, least, most)) - logit(least)
