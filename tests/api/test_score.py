"""Scoring beyond one system's plain metrics."""

import json
import random

import numpy as np
import pyarrow.parquet as pq
import pytest

import ckbc
import stock
import tiny
from ckbc.errors import CkbcError
from ckbc.evaluation.intervals import Term, paired_interval
from ckbc.formats.writing import write_table
from ckbc.kb.triples import to_table

REFERENCES = stock.TRIPLES[:120]


def system(share_right):
    rng = random.Random(share_right)
    return [
        one if rng.random() < share_right else one._replace(object="a thing") for one in REFERENCES
    ]


def test_comet_2020s_references_can_be_kept_as_typed(command, tmp_path):
    (tmp_path / "refs.tsv").write_text(
        "X naps @@ xWant\tnone|to wake up.\nX eats @@ xNeed\tfood.\n"
    )
    (tmp_path / "ours.tsv").write_text("X naps\txWant\tnone\nX eats\txNeed\tfood\n")
    asking = ("score", tmp_path / "ours.tsv", "--references", tmp_path / "refs.tsv", "--json")
    for flags, exact in (((), [0, 100]), (("--as-typed",), [100, 0])):
        scores = json.loads(command(*asking, *flags, "--by", "relation", "--all-metrics").out)
        assert [scores["by_relation"][name]["exact"] for name in ("xWant", "xNeed")] == exact
        assert (scores["exact"], scores["rouge_l"]) == (50, 50)
    assert "cider" not in json.loads(command(*asking).out)


def test_each_relation_scores_as_it_would_alone():
    ours = system(0.5)
    by_relation = ckbc.score(ours, REFERENCES, train=ours[::2], by="relation")["by_relation"]
    assert len(by_relation) == 3
    for relation, scores in by_relation.items():
        own = [one for one in REFERENCES if one.relation == relation]
        assert scores == pytest.approx(ckbc.score(ours, own, train=ours[::2]))


def test_two_systems_get_the_interval_that_claims_uses(tmp_path):
    good, poor = system(0.7), system(0.3)
    scores = ckbc.score(
        good, REFERENCES, against=poor, all_metrics=True, out=tmp_path / "q.parquet"
    )
    for side, own in (("first", good), ("second", poor)):
        assert scores[side] == ckbc.score(own, REFERENCES, all_metrics=True)
    assert scores["difference"].keys() == scores["first"].keys() - {"queries", "unique_objects"}
    for name, gap in scores["difference"].items():
        assert gap["value"] == pytest.approx(scores["first"][name] - scores["second"][name])
        assert gap["low"] < gap["value"] < gap["high"]

    table = pq.read_table(tmp_path / "q.parquet")
    _, subjects = np.unique(table["subject"].to_pylist(), return_inverse=True)
    terms = [
        Term(sign, np.bincount(subjects, table[name].to_numpy())[None], np.bincount(subjects)[None])
        for sign, name in ((1, "first_bleu2"), (-1, "second_bleu2"))
    ]
    assert scores["difference"]["bleu2"] == pytest.approx(
        paired_interval(terms, np.asarray)._asdict()
    )


def test_top_is_the_mean_over_a_querys_best_generations(caplog, tmp_path):
    references = [("a", "R", "right one"), ("b", "R", "right one")]
    ours = [("a", "R", "right one", -9), ("a", "R", "wrong", -1), ("a", "R", "right one", -2)]
    ours += [("b", "R", "right one", None)]
    assert [ckbc.score(ours, references, top=top)["bleu2"] for top in (1, 2, 3)] == pytest.approx(
        [50, 75, 250 / 3]
    )
    assert "1 of 2 queries have fewer than 2 predictions" in caplog.text
    ckbc.score(ours, references, top=2, out=tmp_path / "q.jsonl")
    first = json.loads((tmp_path / "q.jsonl").read_text().splitlines()[0])
    assert (first["generations"], first["exact"]) == (["wrong", "right one"], 50)


def test_the_command_prints_both_systems_and_spares_its_inputs(command, tmp_path):
    files = [tmp_path / "good.tsv", tmp_path / "poor.tsv"]
    for file, share in zip(files, (0.7, 0.3), strict=True):
        write_table(to_table(system(share)), file)
    asking = ("score", *files, "--references", tiny.EXAMPLE_KB)
    gap = json.loads(command(*asking, "--json").out)["difference"]["bleu2"]
    for flags in ((), ("--by", "relation")):
        assert f"{gap['low']:+.2f} to {gap['high']:+.2f}" in command(*asking, *flags).out
    assert "UsedFor" in command("score", files[0], *asking[3:], "--by", "relation").out
    assert "also an input" in command(*asking, "--out", files[1], status=2).err


@pytest.mark.parametrize("wrong", [{"by": "subject"}, {"top": 0}, {"top": 1.5}])
def test_a_wrong_argument_is_explained(wrong):
    with pytest.raises(CkbcError, match=f"`{next(iter(wrong))}`"):
        ckbc.score(REFERENCES, REFERENCES, **wrong)


def test_the_language_is_that_of_the_references(command, tmp_path):
    (tmp_path / "refs.tsv").write_text("/c/de/besen\t/r/UsedFor\t/c/de/hof_fegen\n")
    write_table(to_table([("besen", "UsedFor", "hof fegen")]), tmp_path / "ours.tsv")
    files = (tmp_path / "ours.tsv", "--references", tmp_path / "refs.tsv")
    assert json.loads(command("score", *files, "--language", "de", "--json").out)["exact"] == 100
