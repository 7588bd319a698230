"""Labelled rows are read whole, and no row is judged by something that has its label."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import f1_score

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.evaluation import benchmark
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording

FILE = """head,relation,tail,class,split,label
PersonX run,xWant,PersonX rest,a,tst,1
PersonX run,xWant,PersonX fly,a,tst,0
PersonX eat,xWant,PersonX nap,b,dev,1
PersonX eat,xWant,PersonX starve,b,dev,0
PersonX eat,xWant,PersonX pay,b,trn,1
PersonX eat,xWant,PersonX sing,b,dev,
PersonX run,xWant,PersonX rest,b,dev,1
"""


def read(folder, column="split", test="tst"):
    (path := folder / "rows.csv").write_text(FILE)
    names = {"dev": "dev", test: "test"}
    rows, left_out = benchmark.rows_in_file(path, ReadOptions(), False, column, names)
    return benchmark.benchmark_table(rows, str(path)), left_out


def test_rows_keep_their_numbers_and_the_others_are_counted(tmp_path):
    table, left_out = read(tmp_path)
    assert table["row"].to_pylist() == [1, 2, 3, 4, 7]
    assert benchmark.rows_of(table, "test")["label"].to_pylist() == [True, False]
    assert left_out == {"with 'trn' as their split": 1, "without a label or a whole triple": 1}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [({"column": "splt"}, "Did you mean 'split'"), ({"test": "test"}, "lacks true or false test")],
)
def test_a_wrong_split_column_is_named(tmp_path, mistake, message):
    with pytest.raises(CkbcError, match=message):
        read(tmp_path, **mistake)


def test_a_test_triple_that_is_a_dev_row_too_gives_no_label(tmp_path):
    table, _ = read(tmp_path)
    labels = benchmark.labels_for(benchmark.rows_of(table, "test"), table, "test")
    assert {triple.object for triple in labels} == {"PersonX nap", "PersonX starve"}


def test_a_relation_that_two_datasets_word_differently_keeps_both_wordings():
    ours = Wording.of_templates({"Causes": "{subject}, so {object}"})
    theirs = Wording.resolve(["Causes", "IsA"])
    kb = [Triple("rain", "Causes", "floods"), Triple("owl", "IsA", "bird")]
    both, renamed = benchmark.with_kb(ours, kb, theirs)
    assert list(map(both.sentence, renamed)) == list(map(theirs.sentence, kb))
    assert both.sentence(kb[0]) == "rain, so floods"


def test_knowing_which_relation_is_mostly_true_raises_only_the_pooled_auc():
    rows = {
        "subject": list("abcdefgh"),
        "relation": list("RRRRSSSS"),
        "label": [True, True, True, False, True, False, False, False],
        "confidence": [0.75] * 4 + [0.25] * 4,
    }
    metrics = benchmark.benchmark_metrics(pa.table(rows), cut=0.25)
    wanted = {"auc": 75, "auc_by_relation": 50, "f1": 75, "calibration_error": 0, "rows": 8}
    assert {name: metrics[name] for name in wanted} == wanted
    assert metrics["auc_low"] < 75 < metrics["auc_high"]
    assert (metrics["f1_at_cut"], metrics["cut"]) == (pytest.approx(200 / 3), 25)


def test_the_cut_has_the_best_f1_on_dev_and_knows_nothing_of_test():
    rng = np.random.default_rng(0)
    confidences = (rng.random(400) * 0.45).round(2)
    labels = rng.random(400) < confidences
    splits = ["dev", "test"] * 200
    rows = [(n, Triple(str(n), "R", "o"), bool(labels[n]), splits[n]) for n in range(400)]

    def confidences_of(triples):
        assert {splits[int(triple.subject)] for triple in triples} == {"dev"}
        return [confidences[int(triple.subject)] for triple in triples]

    cut = benchmark.dev_cut(benchmark.benchmark_table(rows, "rows"), None, 0, confidences_of)
    scores = {one: f1_score(labels[::2], confidences[::2] >= one) for one in set(confidences[::2])}
    assert scores[cut] == max(scores.values()) > 0
