"""Comparing with what release 0.1.0 gave, which write_fixtures.py put in expected/."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

HERE = Path(__file__).parent


def expected(name):
    text = (HERE / "expected" / f"{name}.json").read_text(encoding="utf-8")
    return json.loads(text, object_hook=_still_holding)


def _still_holding(pin):
    """`n=3` gave rewordings of one object. A run that trains nothing no longer has a dev loss."""
    pin.pop("three", None)
    if pin.get("dev_losses") and pin["dev_losses"][-1][0] == 0:
        pin["dev_losses"] = []
    return pin


def differences(found, wanted, place=""):
    """Numbers may differ by another CPU's rounding, and a map may have gained keys."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return [
            line
            for key, value in wanted.items()
            for line in differences(found.get(key, "(missing)"), value, f"{place}/{key}")
        ]
    if isinstance(wanted, list) and isinstance(found, list | tuple) and len(found) == len(wanted):
        return [
            line
            for number, value in enumerate(wanted)
            for line in differences(found[number], value, f"{place}/{number}")
        ]
    # DPR's similarities are sums of large terms, even where they are near 0.
    least = 1e-3 if "/similarities/" in place else 2e-5
    near = pytest.approx(wanted, rel=2e-4, abs=least) if isinstance(wanted, float) else wanted
    return [] if found == near else [f"{place}: {found!r}, released as {wanted!r}"]


def assert_same(found, wanted):
    __tracebackhide__ = True
    lines = differences(found, wanted)
    assert not lines, "\n".join([f"{len(lines)} differences:", *lines[:20]])


def weights_of(folder):
    """A GPT-2's weights, but for the keys' biases.

    Softmax ignores those, so their gradient is rounding noise, which Adam scales up to whole steps.
    """
    weights = {name: own.clone() for name, own in load_file(f"{folder}/model.safetensors").items()}
    for name, own in weights.items():
        if name.endswith("c_attn.bias"):
            own.view(3, -1)[1] = 0
    return weights


def assert_same_weights(found, wanted):
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)
