"""The published datasets give their known counts."""

import os
from pathlib import Path

import pytest

from ckbc.formats.reading import read_kb
from ckbc.kb.triples import to_queries, to_triples

pytestmark = pytest.mark.slow
NONE = 'with the object "none"'


def read(name):
    folder = os.environ.get("CKBC_RAW_DIR")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"CKBC_RAW_DIR does not name a folder with {name}")
    return read_kb(Path(folder, name))


@pytest.mark.parametrize(
    ("name", "triples", "queries", "left_out"),
    [
        ("conceptnet/train100k.txt.gz", 100_000, 41_616, {}),
        ("conceptnet/dev1.txt.gz", 600, 552, {"labelled false": 600}),
        ("conceptnet/test.txt.gz", 1_200, 951, {"labelled false": 1_200}),
        ("atomic/v4_atomic_dev.csv", 66_493, 16_232, {NONE: 13_107}),
        ("atomic/v4_atomic_tst.csv", 72_873, 17_748, {NONE: 14_608}),
        ("formats/atomic2020.tsv", 28_298, 6_345, {NONE: 3_038, "with an empty cell": 4}),
        ("formats/kogito.jsonl", 19_435, 4_396, {NONE: 1_264}),
        ("formats/atomic_v4_aggregated.csv", 267, 74, {NONE: 68}),
    ],
)
def test_counts(name, triples, queries, left_out):
    kb = read(name)
    assert (kb.table.num_rows, kb.left_out) == (triples, left_out)
    assert not kb.warnings
    assert len(set(to_queries(kb.table))) == queries


def test_atomic_training_file():
    kb = read("atomic/v4_atomic_trn.csv")
    tuples = kb.table.num_rows + sum(kb.left_out.values())
    is_official = tuples == 709_996
    assert is_official or (tuples, kb.table.num_rows) == (459_640, 412_795)


def test_conceptnet_assertions():
    triples = to_triples(read("formats/conceptnet5_assertions.csv").table)
    assert (len(triples), len(set(triples))) == (96, 88)
    assert ("hard questions", "AtLocation", "test") in triples
