"""A review at a promised precision, through the page and its store."""

import random

import pytest

from ckbc.config.read_options import ReadOptions
from ckbc.review import bulk
from ckbc.review.planning import LEAST_TAUGHT
from ckbc.review.rounds import RoundStore
from reviewing import Reviewer, store_of, verified_file

# A low precision is shown in few decisions.
PRECISION = 0.7


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(bulk.random, "SystemRandom", lambda: random.Random(0))


def stage(reviewer):
    return reviewer.page.xpath("//@data-stage")[-1]


def decide_while(reviewer, *stages):
    """Truthfully. Gives the subjects that were asked about."""
    asked = []
    while stage(reviewer) in stages:
        subject, object_ = reviewer.texts("//h1/bdi")
        asked.append(subject)
        reviewer.press("a" if object_ == "true" else "r")
    return asked


def undo_the_first_of_the_sample(reviewer):
    reviewer.send("/undo", {"decision": LEAST_TAUGHT + 1})


@pytest.fixture
def store(tmp_path):
    return store_of(verified_file(tmp_path / "in.tsv", 120, false=range(116, 120)))


@pytest.fixture
def offered(store):
    reviewer = Reviewer(store, precision=PRECISION)
    decide_while(reviewer, "teaching", "certifying")
    assert stage(reviewer) == "offer"
    return reviewer


def test_one_key_accepts_the_rest_marked_as_such_and_one_takes_that_back(store, offered):
    labels, by_hand = store.labels(), store.accepted()
    accepting = offered.request("b")
    count = int(offered.texts("//button[@data-key='b']")[0].split()[1])
    assert count > 50
    for _ in range(2):
        offered.send(*accepting)
    assert "At 90% confidence, at least 70% of them are true" in offered.texts("//form/p")[0]
    marks = [(row["accepted_by"], row["promised_precision"]) for row in store.export().to_pylist()]
    assert marks == [("person", None)] * len(by_hand) + [("bulk", PRECISION)] * count
    assert sum(one.in_bulk for one in store.changes().added) == count
    assert store.labels() == labels

    later = Reviewer(store)
    later.press("z")
    assert store.accepted() == by_hand
    offered.open("/")
    offered.press("b")
    assert len(store.accepted()) == len(by_hand) + count


def test_an_offer_that_no_longer_holds_is_refused(store, offered):
    accepting = offered.request("b")
    undo_the_first_of_the_sample(offered)
    offered.send(*accepting)
    assert (offered.status, RoundStore(store.path).bulks()) == (400, [])


def test_changing_the_sample_afterwards_puts_the_promise_in_doubt(offered):
    offered.press("b")
    assert not offered.texts("//form//*[@role='alert']")
    undo_the_first_of_the_sample(offered)
    offered.press("r")
    assert "no longer show" in offered.texts("//form//*[@role='alert']")[0]


@pytest.mark.parametrize(("key", "edit"), [("s", {}), ("a", {"object": "mended"})])
def test_a_skipped_or_edited_candidate_does_not_count_as_true(offered, key, edit):
    undo_the_first_of_the_sample(offered)
    offered.press(key, **edit)
    assert stage(offered) == "certifying"


def test_a_skipped_candidate_counts_once_it_is_decided(offered):
    undo_the_first_of_the_sample(offered)
    for key in "ska":
        offered.press(key)
    assert stage(offered) == "offer"


def test_the_round_is_ranked_by_what_was_taught_and_its_labels_teach_nothing(store, monkeypatch):
    lessons = []

    def backwards(triples, confidences, labels):
        lessons.append(labels)
        return [1 - confidence for confidence in confidences]

    monkeypatch.setattr(bulk, "relearned", backwards)
    reviewer = Reviewer(store, precision=PRECISION)
    decide_while(reviewer, "teaching")
    taught = store.labels()
    assert decide_while(reviewer, "certifying")
    assert lessons == [taught]
    rounds = RoundStore(store.path)
    untaught = [row["id"] for row in rounds.verified() if row[1:4] not in taught]
    assert list(rounds.round(1).ranked) == untaught[::-1]


def test_a_restart_goes_on_with_the_same_sample(store):
    reviewer = Reviewer(store, precision=PRECISION)
    decide_while(reviewer, "teaching")
    reviewer.press("a")
    assert Reviewer(store, precision=PRECISION).sentence == reviewer.sentence
    assert RoundStore(store.path).newest()[0] == 1


def test_candidates_that_a_person_picks_vouch_for_no_others(store):
    reviewer = Reviewer(store, precision=PRECISION)
    decide_while(reviewer, "teaching")
    reviewer.open("/?relation=IsA")
    for _ in range(15):
        reviewer.press("a")
    assert stage(reviewer) == "certifying"


def test_a_later_file_gets_a_round_of_its_own(store, offered, tmp_path):
    later = verified_file(tmp_path / "later.tsv", 60)
    later.write_text(later.read_text().replace("thing", "later"))
    store.add_file(later, ReadOptions())
    offered.press("b")
    assert not [one for one in store.accepted() if "later" in one.subject]
    assert all("later" in subject for subject in decide_while(offered, "teaching", "certifying"))
    offered.press("b")
    assert [row["round"] for row in RoundStore(store.path).bulks()] == [1, 2]


def test_where_too_little_can_be_shown_it_says_so_and_tries_no_second_round(tmp_path):
    store = store_of(verified_file(tmp_path / "in.tsv", 100, false=range(100)))
    reviewer = Reviewer(store, precision=PRECISION)
    assert len(decide_while(reviewer, "teaching", "certifying")) < 20
    assert reviewer.texts("//strong")[1] == "Too little can be shown to be 70% true."
    reviewer.press("r")
    assert (stage(reviewer), RoundStore(store.path).newest()[0]) == ("by hand", 1)


def test_a_few_candidates_go_by_hand_at_once(tmp_path):
    reviewer = Reviewer(store_of(verified_file(tmp_path / "in.tsv", 59)), precision=0.9)
    assert (stage(reviewer), reviewer.texts("//h1/bdi")[0]) == ("too few", "thing 0")
