"""Comparing with what a release made of the files that it stored, which is in expected/."""

import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def expected(name):
    return json.loads((HERE / "expected" / f"{name}.json").read_text(encoding="utf-8"))


def differences(found, wanted, floats, place=""):
    """A map may have gained keys. Floats are compared as stored, or without `floats` not at all."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        parts = [(key, found.get(key, "(missing)"), value) for key, value in wanted.items()]
    elif isinstance(wanted, list) and isinstance(found, list | tuple) and len(found) == len(wanted):
        parts = [(number, found[number], value) for number, value in enumerate(wanted)]
    elif isinstance(wanted, float) and isinstance(found, float):
        same = not floats or found == pytest.approx(wanted, rel=1e-5, abs=1e-6)
        return [] if same else [f"{place}: {found!r}, released as {wanted!r}"]
    else:
        return [] if found == wanted else [f"{place}: {found!r}, released as {wanted!r}"]
    return [line for key, *pair in parts for line in differences(*pair, floats, f"{place}/{key}")]


def assert_same(found, wanted, floats=True):
    __tracebackhide__ = True
    lines = differences(found, wanted, floats)
    assert not lines, "\n".join([f"{len(lines)} differences:", *lines[:20]])


def assert_same_texts(found, wanted):
    """For what a model computes anew, whose digits are no promise."""
    __tracebackhide__ = True
    assert_same(found, wanted, floats=False)
