import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from ckbc.evaluation.calibration import Bin, intervals, measures, reliability


@pytest.mark.parametrize("seed", range(5))
def test_auc_and_f1_are_scikit_learns_also_with_ties(seed):
    rng = np.random.default_rng(seed)
    confidences = rng.random(60).round(1)
    labels = rng.random(60) < confidences
    ours = measures(confidences, labels)
    assert ours["auc"] == pytest.approx(100 * roc_auc_score(labels, confidences))
    assert ours["f1"] == pytest.approx(100 * f1_score(labels, confidences >= 0.5))


def test_the_calibration_error_weighs_each_bins_gap_by_its_size():
    confidences, labels = [0.0, 0.9, 0.95, 1.0], [False, True, False, True]
    assert reliability(confidences, labels) == [
        Bin(0, 0, 1),
        Bin(pytest.approx(0.95), pytest.approx(2 / 3), 3),
    ]
    assert measures(confidences, labels)["calibration_error"] == pytest.approx(75 * (0.95 - 2 / 3))


def test_what_is_undefined_is_left_out():
    assert measures([], []) == {}
    assert measures([0.2, 0.4], [False, False]).keys() == {"calibration_error"}
    assert measures([-3.0, -1.0], [False, True]) == {"auc": 100}


def test_triples_of_one_subject_are_resampled_together():
    rng = np.random.default_rng(0)
    confidences = rng.random(50)
    labels = rng.random(50) < confidences
    subjects = [f"subject {number}" for number in range(50)]
    once = intervals(confidences, labels, subjects)
    repeated = intervals(np.tile(confidences, 4), np.tile(labels, 4), subjects * 4)
    assert once["auc"].low < once["auc"].value < once["auc"].high
    for name, interval in once.items():
        assert repeated[name] == pytest.approx(interval)
