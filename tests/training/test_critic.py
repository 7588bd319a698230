import random
from typing import get_args

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stock
import tiny
from ckbc.config.overlays import check_config, default_config, merged
from ckbc.config.read_options import ReadOptions
from ckbc.config.settings import Corruption
from ckbc.formats.datasets import read_labelled
from ckbc.kb.corruptions import Corrupter
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.models.critic import Critic
from ckbc.pretrained import fetch
from ckbc.resuming import WorkDir
from ckbc.training.critic import best_threshold, train_critic

CPU = "cpu"
PARTS = st.sampled_from("abc")


@given(
    st.lists(st.builds(Triple, PARTS, st.sampled_from(["IsA", "Synonym"]), PARTS), min_size=1),
    st.sampled_from(get_args(Corruption)),
)
def test_a_corruption_is_never_a_known_triple_and_changes_only_its_part(known, kind):
    true = known[0]
    false = Corrupter(known[:3], known).of_kind(true, kind, random.Random(0))
    if kind == "swapped" and true.relation == "Synonym":
        assert false is None
    if false:
        assert false not in known
        changed = {name for name in Triple._fields if getattr(true, name) != getattr(false, name)}
        expected = {
            "random_subject": {"subject"},
            "other_relation": {"relation"},
            "swapped": {"subject", "object"},
        }
        assert changed == expected.get(kind, {"object"})


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans()), min_size=1))
def test_no_threshold_is_more_accurate(rows):
    def right(cut):
        return sum((logit >= cut) == truth for logit, truth in rows)

    logits, truths = zip(*rows, strict=True)
    assert right(best_threshold(torch.tensor(logits).float(), truths)) == max(
        map(right, range(-5, 7))
    )


def test_padding_changes_no_verdict(models):
    critic = Critic(models["encoder"], stock.WORDING, CPU)
    triples = [*stock.TRIPLES[::50], Triple("x " * 400, "UsedFor", "</s>")]
    alone = torch.cat([critic.logits([triple]) for triple in triples])
    torch.testing.assert_close(critic.logits(triples), alone)


def test_it_learns_hard_negatives_and_only_dev_labels_set_its_threshold(models, tmp_path):
    """Who eats what can be told from the words alone, so even a tiny encoder can learn it."""
    animals, foods = ["cat", "dog", "cow", "owl", "bee"], ["milk", "corn", "hay", "fish", "jam"]
    triples = [Triple(animal, "Eats", food) for animal in animals for food in foods]
    splits = {"train": triples, "dev": triples[:5], "test": triples[5:]}
    changes = {"negatives": {"swapped": 100, "repeated": 100}, "training": {"min_steps": 30}}
    settings = check_config(merged(default_config(), tiny.config(models, critic=changes))).critic
    swapped = [Triple(*reversed(triple)) for triple in triples]
    rows = [(triple, True) for triple in triples] + [(triple, False) for triple in swapped]

    def trained(name, labels):
        sentences, encoder = Wording.resolve(["Eats"]), fetch(settings.encoder)
        return train_critic(
            encoder, sentences, splits, labels, settings, CPU, WorkDir(tmp_path / name)
        )

    critic, record = trained("a", {"dev": rows, "test": rows})
    accepted = {kind: share["per_cent"] for kind, share in record["accepted"].items()}
    assert (accepted["true"], accepted["swapped"], accepted["repeated"]) == (100, 0, 0)
    assert record["accuracy"]["test"] == {"per_cent": 100, "count": 50, "of": 50}
    _, misled = trained("b", {"dev": rows, "test": [(one, not label) for one, label in rows]})
    assert (misled["threshold"], misled["accuracy"]["test"]["count"]) == (critic.threshold, 0)

    critic.save(tmp_path / "critic")
    loaded = Critic.load(tmp_path / "critic", CPU)
    assert loaded.threshold == critic.threshold
    torch.testing.assert_close(loaded.logits(swapped), critic.logits(swapped))


def test_only_a_file_with_false_rows_counts_as_labelled(tmp_path):
    (tmp_path / "dev.txt").write_text("IsA\towl\tbird.\t1\nIsA\towl\ttree.\t0\n")
    assert read_labelled(tmp_path / "dev.txt", ReadOptions(), strip_stops=True) == [
        (Triple("owl", "IsA", "bird"), True),
        (Triple("owl", "IsA", "tree"), False),
    ]
    assert read_labelled(tiny.EXAMPLE_KB, ReadOptions(), strip_stops=True) == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rows"), [("dev1", 1200), ("dev2", 1200), ("test", 2400)])
def test_conceptnets_labelled_rows_are_half_true(raw_dir, name, rows):
    labelled = read_labelled(raw_dir / f"conceptnet/{name}.txt.gz", ReadOptions(), True)
    assert (len(labelled), sum(label for _, label in labelled)) == (rows, rows / 2)
