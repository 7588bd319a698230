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


def test_aliases_and_empty_answers_bring_the_set_metrics(command, tmp_path, caplog):
    rows = [("Audi", "parent", [["volkswagen group", "vw"]]), ("Aldi", "parent", [])]
    rows += [("Bo", "died of", [])]
    keys = ("SubjectEntity", "Relation", "ObjectEntities")
    references = tmp_path / "dev.jsonl"
    references.write_text("\n".join(json.dumps(dict(zip(keys, row, strict=True))) for row in rows))
    ours = [("Audi", "parent", "vw"), ("Audi", "parent", "Fiat"), ("Aldi", "parent", "Lidl")]
    scores = ckbc.score(ours, references, by="relation", out=tmp_path / "each.parquet")
    assert "no reference" not in caplog.text
    assert (scores["exact"], scores["recall"]) == (100, 100)
    assert scores["set_f1"] == pytest.approx((100 / 3 + 100) / 2)
    assert scores["by_relation"]["died of"] == {"set_f1": 100, "answered": 0}
    each = pq.read_table(tmp_path / "each.parquet").to_pylist()
    assert {row["subject"]: round(row["set_f1"]) for row in each} == {
        "Audi": 67,
        "Aldi": 0,
        "Bo": 100,
    }
    for name, triples in (("ours", ours), ("theirs", ours[:1])):
        (tmp_path / f"{name}.tsv").write_text("\n".join(map("\t".join, triples)))
    asking = ("score", tmp_path / "ours.tsv", "--references", references, "--by", "relation")
    assert "set_f1" in command(*asking).out
    compared = json.loads(command(*asking[:2], tmp_path / "theirs.tsv", *asking[2:], "--json").out)
    assert compared["difference"]["set_f1"]["value"] == pytest.approx(scores["set_f1"] - 100)


def test_set_metrics_come_with_a_sheets_empty_answers_or_when_asked(tmp_path):
    (tmp_path / "sheet.csv").write_text("name,legs,wings\nant,6,n/a\nbee,6,4\n")
    ours = [("ant", "legs", "6.0"), ("ant", "wings", "2"), ("bee", "wings", "4")]
    assert ckbc.score(ours, tmp_path / "sheet.csv", wide=True)["set_f1"] == 50
    plain = ckbc.score(system(0.5), REFERENCES)
    assert "set_f1" not in plain
    assert plain.items() < ckbc.score(system(0.5), REFERENCES, sets=True).items()
