"""A review at a promised precision, through the page and its store."""

import re
import shutil
import sqlite3
from contextlib import closing
from itertools import cycle
from pathlib import Path

import pytest

import ckbc
from ckbc.config.read_options import ReadOptions
from ckbc.kb.triples import Triple
from ckbc.review import bulk
from ckbc.review.planning import LEAST_TAUGHT
from ckbc.review.precision import RISK
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.rounds import RoundStore
from ckbc.review.stores.samples import FALSE_IN_A_ROW
from reviewing import Reviewer, record_decision, store_of, verified_file

# A low precision is shown in few decisions.
PRECISION = 0.7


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


def accepted_in_bulk(store):
    return [row for row in store.decided(9999, 0) if row["bulk"]]


def overrule(store, row):
    record_decision(
        store, f"no {row['id']}", "other", row["candidate"], "rejected", replaces=row["id"]
    )


def test_changing_the_sample_afterwards_withdraws_the_bulk_everywhere(store, offered, tmp_path):
    offered.press("b")
    assert not offered.alerts
    undo_the_first_of_the_sample(offered)
    offered.press("r")
    for reviewer in (offered, Reviewer(store), Reviewer(store, precision=PRECISION)):
        assert "was withdrawn" in reviewer.alerts
        assert "of them are true" not in reviewer.texts("//main")[0]
    assert set(store.export()["accepted_by"].to_pylist()) == {"person"}
    (kb := tmp_path / "kb.tsv").write_text("subject\trelation\tobject\nowl\tIsA\tbird\n")
    assert len(ckbc.merge(kb, store.path, tmp_path / "out.tsv").added) == sum(
        store.labels().values()
    )


def test_a_few_errors_in_the_bulk_can_be_fixed_but_a_long_run_disproves_it(tmp_path):
    store = store_of(verified_file(tmp_path / "in.tsv", 1000, lowest=0.9))
    reviewer = Reviewer(store, precision=PRECISION)
    decide_while(reviewer, "certifying")
    reviewer.press("b")
    *few, last = accepted_in_bulk(store)[:FALSE_IN_A_ROW]
    for row in few:
        overrule(store, row)
    assert len(accepted_in_bulk(store)) > 800
    overrule(store, last)
    assert not accepted_in_bulk(store)
    for precision in (PRECISION, 0.5):
        assert stage(Reviewer(store, precision=precision)) == "disproved"


def test_a_released_stores_unsupported_bulk_is_not_merged_and_the_file_stays(tmp_path):
    path = Path(
        shutil.copy(Path(__file__).parents[1] / "released/fixtures/8d0f608/bulk.sqlite", tmp_path)
    )
    assert accepted_in_bulk(DecisionStore(path))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE decisions SET verdict = 'rejected' WHERE bulk IS NULL")
    before = path.read_bytes()
    assert DecisionStore(path).changes().added == []
    assert path.read_bytes() == before
    assert "was withdrawn" in Reviewer(DecisionStore(path)).alerts


def test_undo_takes_back_the_bulk_and_nothing_else(store, offered):
    labels = store.labels()
    for key in "bu":
        offered.press(key)
    assert (stage(offered), store.labels(), accepted_in_bulk(store)) == ("offer", labels, [])


def test_under_a_filter_the_first_press_only_says_that_it_is_ignored(store, offered):
    offered.open("/?subject=thing 1")
    offered.press("b")
    assert ("ignores the filter" in offered.alerts, accepted_in_bulk(store)) == (True, [])
    offered.press("b")
    assert accepted_in_bulk(store)


def test_a_skipped_candidate_is_not_accepted_in_bulk_even_after_a_restart(store, offered):
    [round_] = RoundStore(store.path).rounds().values()
    doubtful = round_.sample(max(round_.risks))[-1]
    offered.open(f"/?show={doubtful}")
    offered.press("s")
    again = Reviewer(store, precision=PRECISION)
    decide_while(again, "certifying")
    count = int(again.texts("//button[@data-key='b']")[0].split()[1])
    again.press("b")
    assert store.undecided(doubtful)
    assert len(accepted_in_bulk(store)) == count


def test_skips_in_the_sample_are_counted_and_k_is_the_way_on(tmp_path):
    reviewer = Reviewer(
        store_of(verified_file(tmp_path / "in.tsv", 100, lowest=0.97)), precision=0.8
    )
    for key in "asasasasasaa":
        reviewer.press(key)
    [told] = reviewer.texts("//*[@data-stage]")
    assert "7 decided, 0 of them false. 5 skipped" in told
    assert "K brings them back" in told
    reviewer.press("k")
    assert len(decide_while(reviewer, "certifying", "skipped")) < 12
    assert stage(reviewer) == "offer"


def test_what_the_knowledge_base_has_is_in_no_sample_and_no_bulk(tmp_path):
    store = store_of(verified_file(tmp_path / "in.tsv", 300, lowest=0.95))
    Reviewer(store, precision=PRECISION)  # Its round is dropped, as nothing was decided in it.
    kb = [Triple(f"Thing {at}", "is_a", "true") for at in range(200)]
    reviewer = Reviewer(store, kb, precision=PRECISION)
    assert reviewer.texts("//table/tr/td")[1] == "0 / 100"
    decide_while(reviewer, "certifying")
    reviewer.press("b")
    assert len(store.accepted()) > 70
    assert min(int(triple.subject.split()[1]) for triple in store.accepted()) >= 200
    assert Reviewer(store, kb[:50]).texts("//table/tr/td")[1].endswith("/ 250")


def test_a_merge_warns_if_it_adds_only_a_part_of_the_bulk(store, offered, tmp_path, caplog):
    offered.press("b")
    rows = "".join(f"thing {at}\tIsA\ttrue\n" for at in range(40))
    (kb := tmp_path / "kb.tsv").write_text(f"subject\trelation\tobject\n{rows}")
    ckbc.merge(kb, store.path, tmp_path / "out.tsv")
    assert caplog.text.count("may fall short") == 1
    ckbc.merge(tmp_path / "out.tsv", store.path, tmp_path / "again.tsv")
    assert caplog.text.count("may fall short") == 1


def test_good_confidences_need_no_teaching_and_the_reach_is_told_at_once(tmp_path):
    store = store_of(verified_file(tmp_path / "in.tsv", 250, lowest=0.96))
    reviewer = Reviewer(store, precision=0.9)
    assert re.match(r"About \d{3} are in reach at 90%", reviewer.texts("//main//strong")[0])
    assert len(decide_while(reviewer, "certifying")) < 35
    assert stage(reviewer) == "offer"


def test_poor_confidences_are_told_at_once_with_a_precision_that_suits_them(tmp_path):
    store = store_of(flat_file(tmp_path, 0.8))
    [told] = Reviewer(store, precision=0.95).texts("//*[@data-stage]")
    assert "95% is unlikely to be in reach" in told
    lower = float(re.search(r"--precision ([\d.]+\d)", told)[1])
    assert (lower < 0.8, stage(Reviewer(store, precision=lower))) == (True, "certifying")


def flat_file(folder, confidence):
    rows = "".join(f"thing {at}\tIsA\ttrue\t{confidence}\n" for at in range(300))
    (path := folder / "in.tsv").write_text(f"subject\trelation\tobject\tconfidence\n{rows}")
    return path


@pytest.mark.parametrize(("keys", "is_advised"), [("aaaaaaaar", True), ("r", False)])
def test_it_advises_only_a_precision_that_gives_an_offer(tmp_path, keys, is_advised):
    store = store_of(flat_file(tmp_path, 0.99))
    reviewer, pressing = Reviewer(store, precision=0.9), cycle(keys)
    while stage(reviewer) == "certifying":
        reviewer.press(next(pressing))
    [told] = reviewer.texts("//*[@data-stage]")
    assert "would cost more than it saves" in told
    advised = re.findall(r"--precision ([\d.]+), and (\d+)", told)
    assert bool(advised) == is_advised == ("--precision" in told)
    for lower, count in advised:
        again = Reviewer(store, precision=float(lower))
        assert again.texts("//button[@data-key='b']") == [f"Accept {count} B"]


def test_files_share_one_risk_and_a_new_round_strands_no_earlier_offer(tmp_path):
    store = DecisionStore(tmp_path / "store.sqlite", create=True)
    for number in range(3):
        file = verified_file(tmp_path / f"{number}.tsv", 100, lowest=0.98)
        file.write_text(file.read_text().replace("thing", f"file{number}"))
        store.add_file(file, ReadOptions())
        decide_while(reviewer := Reviewer(store, precision=0.5), "certifying")
        reviewer.press("b")
    rounds = RoundStore(store.path)
    risks = [sum(round_.risks.values()) for round_ in rounds.rounds().values()]
    assert (len(risks), sum(risks) <= RISK) == (3, True)
    accepted = store.accepted()
    reviewer.send("/bulk/undo", {"bulk": 1})
    reviewer.press("b")
    assert store.accepted() == accepted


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
    assert list(rounds.rounds()[1].ranked) == untaught[::-1]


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


def test_where_too_little_can_be_shown_it_says_so_and_spends_no_risk(tmp_path):
    store = store_of(verified_file(tmp_path / "in.tsv", 100, false=range(100)))
    reviewer = Reviewer(store, precision=PRECISION)
    assert len(decide_while(reviewer, "teaching", "certifying")) < 20
    assert reviewer.texts("//strong")[1] == "Showing 70% would cost more than it saves."
    reviewer.press("r")
    assert (stage(reviewer), RoundStore(store.path).rounds()) == ("by hand", {})


def test_a_few_candidates_go_by_hand_at_once(tmp_path):
    reviewer = Reviewer(store_of(verified_file(tmp_path / "in.tsv", 59)), precision=0.9)
    assert (stage(reviewer), reviewer.texts("//h1/bdi")[0]) == ("too few", "thing 0")
