"""The verifier, over a stand-in model whose signs of truth are noisy in a known way."""

import random
import zlib

import numpy as np
import pyarrow as pa
import pytest

from ckbc.config.settings import VerifySettings
from ckbc.evaluation.calibration import measures
from ckbc.kb.triples import Triple, to_table
from ckbc.kb.wording import Wording
from ckbc.models.statements import Assessment
from ckbc.pipeline import verify
from ckbc.pipeline.learning import relearned
from ckbc.pipeline.select import most_confident
from ckbc.pretrained import Pretrained

WORDING = Wording.of_templates({"R": "{subject} is {object}", "xWant": "{subject} wants {object}"})


def triple(subject, object_):
    """It is true if the two numbers end alike."""
    return Triple(f"s{subject}", "R", f"o{object_}")


KB = [triple(number, number % 10) for number in range(300)]
_rng = random.Random(0)
TRUE = {triple(n, o): n % 10 == o for n in range(1000, 1600) for o in [_rng.choice([n % 10, 0, 5])]}
NEW = list(TRUE)


class Model:
    """Its margin and likelihood tell a little, and one direction of its state tells `depth`."""

    def __init__(self, depth=2.0, signs=1.0, width=48, fail_after=None):
        self.depth, self.signs, self.width, self.fail_after = depth, signs, width, fail_after
        self.read = []

    def announce_statements(self, statements):
        pass

    def assess(self, statements):
        if self.fail_after is not None and len(self.read) >= self.fail_after:
            raise KeyboardInterrupt
        self.read += statements
        return list(map(self._assessment, statements))

    def _assessment(self, statement):
        noise = np.random.default_rng(zlib.crc32(statement.sentence.encode())).normal
        true = statement.opening.split()[0][-1] == statement.object[1:]
        state = noise(size=self.width) + true * self.depth / 4 * (np.arange(self.width) < 16)
        return Assessment(noise() + true * self.signs, noise() + true * self.signs, state)


@pytest.fixture
def verifier(tmp_path):
    def make(model, kb=KB, revision="a", cache=tmp_path / "cache.sqlite"):
        settings = VerifySettings(seed=1, examples=200, precision="auto")
        pretrained = Pretrained(name="m", revision=revision)
        return verify.Verifier(lambda: model, pretrained, WORDING, settings, cache, kb)

    return make


def auc(confidences, triples=NEW):
    return measures(confidences, [TRUE[one] for one in triples])["auc"]


def test_a_knowledge_base_teaches_what_the_answer_alone_lacks(verifier):
    with_probe = auc(verifier(Model()).confidences(NEW))
    assert with_probe > auc(verifier(Model(depth=0), revision="b").confidences(NEW)) + 5 > 80


def test_a_useless_model_is_unsure_and_labels_find_nothing_in_it(verifier):
    useless = verifier(Model(depth=0, signs=0, width=600))
    assert max(useless.confidences(NEW)) < 0.75
    # With 600 dimensions for 600 labels, a probe that had seen a triple would be sure of it.
    assert 42 < auc(useless.confidences(NEW, TRUE)) < 58


def test_labels_mend_ranking_and_scale_with_no_model(verifier, tmp_path):
    taught, rest = dict(list(TRUE.items())[:300]), NEW[300:]
    before = verifier(Model(depth=3)).confidences(NEW)
    after = verifier(None).confidences(NEW, taught)
    first, second = (measures(own[300:], [TRUE[one] for one in rest]) for own in (before, after))
    assert second["auc"] > first["auc"] + 1
    assert second["calibration_error"] < min(7, first["calibration_error"])
    assert relearned(NEW, before, taught, tmp_path / "cache.sqlite") == pytest.approx(
        after, abs=0.01
    )
    rescaled = relearned(NEW, before, taught, tmp_path / "empty.sqlite")
    assert auc(rescaled[300:], rest) == pytest.approx(first["auc"], abs=0.01)
    assert rescaled != before == relearned(NEW, before, {}, tmp_path / "cache.sqlite")


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_labels_of_one_kind_do_no_harm(verifier, count):
    taught = dict.fromkeys([one for one in NEW if TRUE[one]][:count], True)
    own = verifier(Model())
    assert auc(own.confidences(NEW, taught)) > auc(own.confidences(NEW)) - 2


def test_a_triples_own_label_has_no_bearing_on_it(verifier):
    own, labels = verifier(Model()), dict(list(TRUE.items())[:80])
    flipped = labels | {NEW[0]: not labels[NEW[0]]}
    first, second = own.confidences(NEW[:20], labels), own.confidences(NEW[:20], flipped)
    assert first[0] == second[0]
    assert first != second


def test_an_audit_never_shows_or_teaches_a_triple_before_judging_it(verifier):
    model = Model(depth=0, signs=0, width=1000)
    judged = verifier(model, KB[:100]).confidences([*KB[:100], *NEW[:100]])
    assert 38 < measures(judged, [True] * 100 + [False] * 100)["auc"] < 62
    for statement in model.read:
        assert len(statement.facts) == 8
        assert not [fact for fact in statement.facts if fact.startswith(statement.opening)]
    assert len({statement.facts for statement in model.read}) == 2


def test_an_interrupted_run_goes_on_and_another_model_starts_anew(verifier):
    first, second, other = Model(fail_after=200), Model(), Model()
    with pytest.raises(KeyboardInterrupt):
        verifier(first).confidences(NEW)
    resumed = verifier(second).confidences(NEW)
    assert resumed == verifier(other, revision="b").confidences(NEW)
    assert first.read + second.read == other.read
    assert verifier(None).confidences(NEW[::-3]) == resumed[::-3]


def test_it_works_where_the_cache_cannot_be_written(verifier, tmp_path, caplog):
    (tmp_path / "file").touch()
    without = verifier(Model(), cache=tmp_path / "file/cache.sqlite").confidences(NEW[:9])
    assert without == verifier(Model()).confidences(NEW[:9])
    assert "Cannot use the cache" in caplog.text


def test_restating_is_false_and_placeholders_are_people(verifier):
    model = Model()
    asked = [Triple("light a fire", "R", "the fire lights"), Triple("s1", "R", "")]
    asked += [Triple("snare drum", "R", "drum"), Triple("PersonX calls PersonY", "xWant", "help")]
    assert [one > 0 for one in verifier(model, []).confidences(asked)] == [False, False, True, True]
    assert "Alex calls Chris wants help" in [one.sentence for one in model.read]


def test_the_most_confident_of_each_query():
    triples = [triple(1, 1), triple(1, 2), triple(2, 1), triple(1, 3), triple(3, 3)]
    table = to_table(triples).append_column("confidence", pa.array([0.6, 0.9, 0.4, 0.7, 0]))
    assert most_confident(table, 2, None)["confidence"].to_pylist() == [0.9, 0.7, 0.4]
    assert most_confident(table, None, 0.6)["confidence"].to_pylist() == [0.9, 0.7, 0.6]
