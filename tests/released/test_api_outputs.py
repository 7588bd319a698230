"""`fit`, `complete` and `harvest` give what release 0.1.0 gave, on the tiny models."""

import pytest

from ckbc import pretrained
from released import outputs
from released.pins import assert_same, differences, expected


@pytest.mark.parametrize("name", outputs.FITS)
def test_a_fitted_models_scores_and_completions(models, tmp_path, name, monkeypatch):
    # DPR's input has been corrected since, but a folder keeps the one that it was made with.
    monkeypatch.setattr(pretrained, "DPR_ENCODING", 1)
    assert_same(outputs.of_fit(models, name, tmp_path), expected("fits")[name])


@pytest.mark.parametrize("name", outputs.UNTUNED)
def test_a_harvest_without_tuning(models, tmp_path, name):
    found = outputs.of_untuned_harvest(models, name, tmp_path)
    assert_same(found, expected("untuned_harvests")[name])


@pytest.mark.parametrize("file", ["runs", "harvests", "fits", "untuned_harvests"])
def test_no_pin_would_pass_for_another(file):
    pins = expected(file)
    for name, pin in pins.items():
        assert [other for other in pins if not differences(pins[other], pin)] == [name]
        assert len({tuple(row[2:4]) for row in pin.get("rows") or pin["one"]}) > 1, name
