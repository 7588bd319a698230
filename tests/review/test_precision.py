"""The promise holds, and is of use. `pytest -s -m slow` prints the figures in docs/review.md."""

import csv
import gzip
import random
from collections import Counter
from itertools import combinations
from statistics import median

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from ckbc.review import planning
from ckbc.review.bulk import BulkReview
from ckbc.review.precision import RISK, Round, stakes

TRIALS = 200


def orders(size, false):
    """Every way to place so many false ones."""
    return [np.isin(np.arange(size), places) for places in combinations(range(size), false)]


def test_the_bets_are_fair_if_the_claim_holds():
    means = np.mean([stakes(false, 14, 3) for false in orders(14, 3)], 0)
    assert means[0] == pytest.approx(1)
    assert means.max() < 1 + 1e-6


def test_a_larger_claim_raises_the_stake_and_a_missing_label_lowers_it():
    rng = np.random.default_rng(0)
    for _ in range(100):
        false, claimed = rng.random(30) < 0.1, int(rng.integers(1, 15))
        missing = false | (rng.random(30) < 0.1)
        own = stakes(false, 60, claimed)
        assert (stakes(missing, 60, claimed) <= own).all()
        assert (stakes(false, 60, claimed + 1) >= own).all()


@pytest.mark.parametrize("false", [2, 3])
def test_over_every_order_a_wrong_offer_is_rarer_than_the_risk(false):
    """The person looks after each label, and would take any offer."""
    round_, wrong = Round(range(16), range(16), {16: 0.3}), []
    for order in orders(16, false):
        labels = dict(enumerate((~order).tolist()))
        wrong.append(
            any(
                round_.shows(16, {one: labels[one] for one in range(seen)}, 0.85)
                for seen in range(16)
                if order[seen:].mean() > 0.15
            )
        )
    assert 0.1 < np.mean(wrong) <= 0.3


def test_labels_out_of_turn_show_nothing():
    round_ = Round(range(1000), range(1000), {1000: RISK})
    assert not round_.offer({}, 0.9)
    assert round_.offer(dict.fromkeys(range(30), True), 0.9) == (1000, 970)
    assert not round_.offer(dict.fromkeys(range(0, 1000, 2), True), 0.9)


def test_a_smaller_parts_labels_do_not_pass_for_a_larger_parts_sample():
    of_the_top_half = dict.fromkeys(range(0, 400, 2), True)
    assert len(planning.drawn_so_far(range(1000), of_the_top_half)) < 10
    but_for_colleagues = {one: True for one in range(50) if one not in (3, 20, 48)}
    assert len(planning.drawn_so_far(range(1000), but_for_colleagues)) == 47


@pytest.mark.parametrize(("count", "precision"), [(60, 0.9), (5000, 0.9), (13, 0.5), (700, 0.99)])
def test_a_round_spends_the_risk_once(count, precision):
    round_ = planning.new_round(range(count), precision, [(0.5, True)] * 9, random.Random(0))
    assert sum(round_.risks.values()) <= RISK
    assert all(sorted(round_.sample(size))[-1] < size <= count for size in round_.risks)


class StoreInMemory:
    """As much of a `RoundStore` as a simulation needs."""

    def __init__(self, confidences):
        self.confidences, self.labels, self.rounds = confidences, {}, []

    def newest(self):
        return len(self.rounds) or None, len(self.confidences)

    def verified(self):
        ranked = {one for round_ in self.rounds for one in round_.ranked}
        return [
            {"id": one, "subject": f"thing {one}", "relation": "IsA", "object": "thing"}
            | {"confidence": self.confidences[one], "round": 1 if one in ranked else None}
            for one in np.argsort(-self.confidences, kind="stable").tolist()
        ]

    def truths(self):
        return self.labels

    def round(self, number):
        return self.rounds[number - 1]

    def add_round(self, round_, after):
        self.rounds.append(round_)

    def bulks(self):
        return []


def offers_in(truths, confidences, seed, most_decisions, precision=0.9):
    """Each offer that a truthful person meets: the decisions so far, its size, its true share."""
    store, offers = StoreInMemory(confidences), []
    review = BulkReview(store, precision, random.Random(seed))
    for decisions in range(most_decisions + 1):
        standing = review.standing()
        if standing.offer:
            part = store.rounds[-1].ranked[: standing.offer.size]
            unread = [one for one in part if one not in store.labels]
            offers.append((decisions, len(unread), truths[unread].mean()))
        if standing.stage not in ("teaching", "certifying"):
            break
        asked = next(iter(standing.to_ask))
        store.labels[asked] = bool(truths[asked])
    return offers


def invented(count, true_share, separation, seed):
    """A separation of 1.2 is an AUC of 0.8, and one of 0 is a useless verifier."""
    rng = np.random.default_rng(seed)
    truths = rng.permutation(np.arange(count) < round(count * true_share))
    return truths, 1 / (1 + np.exp(-separation * truths - rng.normal(size=count)))


def check(trials, precision=0.9):
    """Falling short is counted if any offer of a trial did. Gives each trial's largest offer."""
    short = sum(any(share < precision for *_, share in offers) for offers in trials)
    firsts = [offers[0][:2] for offers in trials if offers]
    typical = [median(column) for column in zip(*firsts, strict=True)]
    print(f"\n{len(firsts)} had an offer, {short} fell short; median decisions and size: {typical}")
    assert short <= RISK * len(trials)
    return [max((size for _, size, _ in offers), default=0) for offers in trials]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "true_share", "separation", "most_decisions", "wanted", "least_trials"),
    [
        (2000, 0.97, 1.2, 100, 1000, 150),
        (2000, 0.97, 0, 100, 1000, 101),
        (250, 0.93, 1.2, 100, 50, 100),
        (250, 0.9, 1.2, 100, 50, 70),
        (2000, 0.67, 1.4, 250, 100, 100),
        (2000, 0.895, 0, 200, 0, 0),
        (250, 0.892, 0, 200, 0, 0),
        (250, 0.88, -1.2, 200, 0, 0),
    ],
)
def test_simulated_reviews(count, true_share, separation, most_decisions, wanted, least_trials):
    trials = [
        offers_in(*invented(count, true_share, separation, seed), seed, most_decisions)
        for seed in range(TRIALS)
    ]
    of_use = sum(size > wanted for size in check(trials))
    print(f"{of_use} could accept more than {wanted}")
    assert of_use >= least_trials


def conceptnet(raw_dir):
    """Its test triples, half of them corrupted, by how often the training set has their pairs."""

    def rows(name):
        with gzip.open(raw_dir / f"conceptnet/{name}.txt.gz", "rt", encoding="utf-8") as file:
            return [line.rstrip("\n").split("\t") for line in file]

    train, test = rows("train100k"), rows("test")
    counts = Counter(pair for row in train for pair in combinations(row[:3], 2))
    seen = np.array([np.log1p([counts[p] for p in combinations(row[:3], 2)]).sum() for row in test])
    return np.array([row[3] == "1" for row in test]), (seen + 1) / (seen.max() + 2)


def ckbp2(raw_dir):
    """Its test rows, as experts labelled them, by a bag of words that has learnt from dev."""
    with (raw_dir / "ckbp2/ckbp2.0.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    texts = np.array([f"{row['head']} {row['relation']} {row['tail']}" for row in rows])
    truths = np.array([row["label"] == "1" for row in rows])
    dev = np.array([row["split"] == "dev" for row in rows])
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts[dev], truths[dev])
    return truths[~dev], model.predict_proba(texts[~dev])[:, 1]


@pytest.mark.slow
@pytest.mark.parametrize(("labelled", "precision"), [(conceptnet, 0.9), (ckbp2, 0.5)])
def test_simulated_reviews_of_labelled_sets(raw_dir, labelled, precision):
    """The top of these weak verifiers' rankings is below the precision, which tries the promise."""
    truths, confidences = labelled(raw_dir)
    auc = roc_auc_score(truths, confidences)
    print(f"\n{len(truths)} rows, {truths.mean():.0%} true, AUC {auc:.2f}")
    check(
        [offers_in(truths, confidences, seed, 250, precision) for seed in range(TRIALS)], precision
    )
