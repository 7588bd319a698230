"""The promise holds, and is of use. `pytest -s -m slow` prints the figures of the review guide."""

import csv
import gzip
import random
from collections import Counter
from itertools import combinations
from statistics import median
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from ckbc.review import bulk, planning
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
                round_.shows(16, {one: labels[one] for one in range(seen)}, 0.85, 16 - seen)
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


def test_candidates_that_are_held_back_leave_the_rest_less_room():
    round_, labels = Round(range(200), range(200), {200: RISK}), dict.fromkeys(range(35), True)
    assert round_.offer(labels, 0.9, {199}) == (200, 164)
    assert not round_.offer(labels, 0.9, set(range(100, 200)))


def test_a_sample_that_later_labels_contradict_shows_nothing():
    round_, labels = Round(range(200), range(200), {200: RISK}), dict.fromkeys(range(35), True)
    assert round_.offer(labels | dict.fromkeys(range(197, 200), False), 0.9)
    assert not round_.offer(labels | dict.fromkeys(range(170, 200), False), 0.9)


@pytest.mark.parametrize("seed", range(20))
def test_the_offer_comes_after_just_as_many_true_ones_as_were_announced(seed):
    rng = random.Random(seed)
    size = rng.randrange(100, 400)
    round_ = Round(range(size), range(size), {size: 0.05})
    labels = {one: rng.random() < 0.95 for one in [*range(15), *rng.sample(range(size), 9)]}
    held = set(rng.sample(range(size), 2)) - labels.keys()
    needed, given = round_.decisions_needed(size, labels, 0.85, held), 0
    for one in range(size):
        if one not in labels and one not in held and not round_.offer(labels, 0.85, held):
            labels[one], given = True, given + 1
    assert given == needed


@pytest.mark.parametrize(("count", "precision"), [(60, 0.9), (5000, 0.9), (13, 0.5), (700, 0.99)])
def test_rounds_spend_the_risk_once(count, precision):
    features, spent = planning.features_of(np.linspace(0.999, 0.9, count)), 0
    for _ in range(8):
        plan = planning.PRIOR, precision, planning.next_risk(spent), random.Random(0)
        round_ = planning.new_round(range(count), features, *plan)
        spent += sum(round_.risks.values())
        assert all(max(round_.sample(size)) < size <= count for size in round_.risks)
    assert spent <= RISK


class StoreInMemory:
    """As much of a `RoundStore` as a simulation needs."""

    def __init__(self, confidences):
        self.confidences, self.labels, self.made, self.accepted = confidences, {}, {}, []

    def newest(self):
        return len(self.made) or None, len(self.confidences)

    def verified(self):
        round_of = {one: number for number, round_ in self.made.items() for one in round_.ranked}
        return [
            {"id": one, "subject": f"thing {one}", "relation": "IsA", "object": "thing"}
            | {"confidence": self.confidences[one], "round": round_of.get(one)}
            for one in np.argsort(-self.confidences, kind="stable").tolist()
        ]

    def candidate_labels(self):
        return self.labels

    def held(self):
        return set(), set()

    def rounds(self):
        return self.made

    def planned_for(self, number):
        return self.precision

    def is_disproved(self, number):
        return False

    def add_round(self, round_, precision, after):
        self.made[len(self.made) + 1], self.precision = round_, precision

    def bulks(self):
        return self.accepted


@pytest.fixture(autouse=True)
def verifiers_without_features(monkeypatch):
    monkeypatch.setattr(bulk, "relearned", lambda triples, confidences, labels: confidences)


class Trial(NamedTuple):
    offers: list
    """Each offer: the decisions so far, its size, and its true share."""
    decisions: int
    """How many the page asked for."""

    def largest(self, within=np.inf):
        return max((size for decisions, size, _ in self.offers if decisions <= within), default=0)


def simulated(truths, confidences, seed, precision=0.9, files=1):
    """A truthful person decides for as long as the page asks, in each file in turn."""
    store, offers = StoreInMemory(confidences), []
    review = BulkReview(store, precision, random.Random(seed))
    for file in range(1, files + 1):
        store.confidences = confidences[: len(truths) * file // files]
        while True:
            status = review.status()
            if status.offer:
                part = store.made[status.round].ranked[: status.offer.size]
                unread = [one for one in part if one not in store.labels]
                offers.append((len(store.labels), len(unread), truths[unread].mean()))
            if status.stage not in ("teaching", "certifying"):
                break
            asked = next(iter(status.to_ask))
            store.labels[asked] = bool(truths[asked])
        if status.offer:
            store.accepted.append({"round": status.round, "count": status.offer.unread})
    return Trial(offers, len(store.labels))


def invented(count, true_share, separation, seed, believed=None):
    """Calibrated confidences, or with `believed` those that claim that share to be true.

    A separation of 1.2 is an AUC of 0.80, 1.5 one of 0.86, and 0 is a useless verifier.
    """
    rng = np.random.default_rng(seed)
    truths = rng.permutation(np.arange(count) < round(count * true_share))
    evidence = abs(separation) * (separation * truths + rng.normal(size=count) - separation / 2)
    return truths, expit(logit(believed or true_share) + evidence)


def check(trials, precision=0.9):
    """Print a row of the table. A trial falls short if any of its offers did."""
    short = sum(any(share < precision for *_, share in trial.offers) for trial in trials)
    firsts = [trial.offers[0][:2] for trial in trials if trial.offers]
    typical = [median(column) for column in zip(*firsts, strict=True)]
    asked = [trial.decisions for trial in trials]
    print(f"\n{len(firsts)} had an offer, {short} fell short; median decisions and size: {typical}")
    print(f"Decisions asked for: median {median(asked)}, most {max(asked)}")
    assert short <= RISK * len(trials)


def test_the_page_stops_asking_before_the_sample_is_most_of_the_work():
    trials = [simulated(*invented(259, 0.95, 1.2, seed), seed) for seed in range(20)]
    assert max(trial.decisions for trial in trials) < 0.6 * 259
    assert sum(bool(trial.offers) for trial in trials) >= 14


@pytest.mark.slow
@pytest.mark.parametrize("separation", [1.2, 1.5, 2])
def test_the_median_review_of_250_accepts_150_within_50_decisions(separation):
    trials = [
        simulated(*invented(250, 0.95, separation, seed), seed)
        for seed in range(1000, 1000 + TRIALS)
    ]
    check(trials)
    sizes = [trial.largest(within=50) for trial in trials]
    print(f"Within 50: median {median(sizes)}; {sum(size >= 150 for size in sizes)} had 150")
    assert median(sizes) >= 150


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "true_share", "separation", "believed", "files", "least_with_offer"),
    [
        (250, 0.95, 0, None, 1, 50),
        (250, 0.95, 1.2, 0.7, 1, 100),
        (250, 0.9, 1.2, None, 1, 70),
        (2000, 0.97, 1.2, None, 1, 180),
        (2000, 0.67, 1.4, None, 1, 100),
        (2000, 0.895, 0, 0.98, 1, 0),
        (250, 0.892, 0, 0.98, 1, 0),
        (250, 0.88, -1.2, 0.98, 1, 0),
        (2000, 0.89, 0, 0.98, 8, 0),
    ],
)
def test_simulated_reviews(count, true_share, separation, believed, files, least_with_offer):
    trials = [
        simulated(*invented(count, true_share, separation, seed, believed), seed, files=files)
        for seed in range(1000, 1000 + TRIALS)
    ]
    check(trials)
    assert sum(bool(trial.offers) for trial in trials) >= least_with_offer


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
    check([simulated(truths, confidences, seed, precision) for seed in range(TRIALS)], precision)
