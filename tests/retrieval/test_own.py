"""A researcher's own case source, with the docs' BM25 as the example."""

import math
import runpy

import pytest

import tiny
from ckbc.errors import CkbcError
from ckbc.kb.triples import Query, Triple
from ckbc.retrieval.own import own_cases
from manual import blocks

SUBJECTS = ["apple", "big old red car", "green pear", "red apple", "red hat", "tree"]
BASE = [*(Triple(subject, "R", "x") for subject in SUBJECTS), Triple("apple red", "S", "x")]
QUERY = Query("red apple", "R")


def subjects(folder, code, name="source", query=QUERY, **cases):
    (folder / "mine.py").write_text(code)
    settings = tiny.settings(cases={"source": f"{folder}/mine.py:{name}", **cases}).cases
    return [case.subject for case in own_cases(settings, BASE, [query], seed=7)[query]]


def test_bm25_ranks_rare_words_and_short_subjects_first_and_never_the_querys_own(tmp_path):
    def ranked(**cases):
        return subjects(tmp_path, blocks("docs/guides/extending.md", "python")[0], "BM25", **cases)

    assert ranked(count=4) == ["apple", "red hat", "big old red car", "green pear"]
    assert ranked(parameters={"b": "0"}) == ["apple", "big old red car", "red hat"]
    assert ranked(scope="all")[0] == "apple red"
    assert ranked(query=Query("apple", "Unknown")) == []

    weights = runpy.run_path(tmp_path / "mine.py")["BM25"](BASE[:6]).weights
    assert math.isclose(weights["apple"][0], 2.2 / (1 + 1.2 * (0.25 + 0.75 * 1 / 2)))


def test_a_function_gets_the_seed_and_may_import_a_file_beside_it(tmp_path):
    (tmp_path / "beside_mine.py").write_text("SHIFT = 5")
    code = (
        "from beside_mine import SHIFT\ndef source(base, query, seed): return [base[seed - SHIFT]]"
    )
    assert subjects(tmp_path, code) == ["green pear"]


@pytest.mark.parametrize(
    ("code", "parameters", "message"),
    [
        ("def source(base, query): pass", {}, "gave None. It should return triples"),
        ("def source(base, query): return base[0]", {}, "gave 'apple'. It should return triples"),
        ("def source(base, query, k1=1): pass", {"k": 2}, "unexpected keyword argument 'k'"),
        ("class source:\n def __init__(self, base): pass", {}, "no method `__call__`"),
    ],
)
def test_a_source_that_breaks_the_contract_is_told_how(tmp_path, code, parameters, message):
    with pytest.raises(CkbcError, match=message):
        subjects(tmp_path, code, parameters=parameters)
