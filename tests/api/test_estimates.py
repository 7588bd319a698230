from types import SimpleNamespace

import pytest

import stock
import tiny
from ckbc.config.recipes import fit_recipe
from ckbc.config.schema import ModelSize
from ckbc.pipeline.jobs import estimates


@pytest.mark.parametrize(("weights", "speed_up"), [("float32", 1), ("bfloat16", 4)])
def test_the_time_follows_the_cpus_rate_in_the_type_of_the_weights(monkeypatch, weights, speed_up):
    recipe = fit_recipe(tiny.options(), lora=True)
    size = ModelSize(parameters=1700, per_input_token=1600)

    def estimate(precision, bfloat16_gain):
        rates = {"float32": 1e11, "bfloat16": bfloat16_gain * 1e11}
        monkeypatch.setattr(estimates, "cpu_product_rate", rates.get)
        monkeypatch.setattr(estimates, "has_bfloat16", lambda _: bfloat16_gain > 1)
        model = SimpleNamespace(
            device="cpu", precision=precision, size=size, count_tokens=lambda _: 10
        )
        training = recipe.settings.training.model_copy(update={"precision": precision})
        settings = recipe.settings.model_copy(update={"training": training})
        return estimates.FitEstimate(model, recipe, settings, stock.TRIPLES)

    plain, ours = estimate("float32", 1), estimate(weights, 4)
    for part in ("training", "evaluating", "scoring"):
        assert getattr(ours, part)(20) == pytest.approx(getattr(plain, part)(20) / speed_up)
    assert ours.preparing(stock.TRIPLES) == plain.preparing(stock.TRIPLES)
