"""Breaks and alpha, worked by hand on a language model that is a table."""

import math
from types import SimpleNamespace

import pytest
import torch

import tiny
from ckbc.kb.breaks import unbroken
from ckbc.kb.triples import Triple
from ckbc.models.local import pdbs

WORDS = ["<end>", " cat", " dog", " food", " 5", "280", " u", "f", ",", ".", '."', " The"]


class Tokenizer(list):
    all_special_ids = [0]

    def decode(self, tokens, **_):
        return "".join(self[token] for token in tokens)

    def convert_ids_to_tokens(self, tokens):
        return [self[token] for token in tokens]

    convert_tokens_to_string = "".join


class Table:
    """The next token's probabilities, given the text so far."""

    def __init__(self, table):
        self.table, self.texts = table, None

    def grow(self, parents, tokens):
        pairs = zip(parents, tokens, strict=True)
        self.texts = [self.texts[at] + WORDS[token] for at, token in pairs] if self.texts else [""]
        rows = [self.table.get(text, {" The": 1}) for text in self.texts]
        return torch.tensor([[row.get(word, 1e-12) for word in WORDS] for row in rows]).log()


@pytest.fixture
def found(monkeypatch):
    def run(table, **changes):
        monkeypatch.setattr(pdbs, "branches_of", lambda *_: Table(table))
        network = SimpleNamespace(read=lambda _: None)
        settings = tiny.harvest_settings(search=changes).search
        return pdbs.search(network, pdbs.Breaks(Tokenizer(WORDS), len(WORDS)), [[0]], settings)[0]

    return run


PETS = {
    "": {" cat": 0.6, " dog": 0.4},
    " cat": {",": 1},
    " dog": {",": 0.6, " food": 0.4},
    " dog food": {",": 1},
}


def test_a_small_alpha_lets_a_later_group_stop_where_dbs_runs_on(found):
    # The first group has chosen the comma. log(0.6 / 0.4) = 0.41 lies between 0.1 and 1.
    assert [one.text for one in found(PETS, beams=2, break_share=0.1)] == [" cat", " dog"]
    assert [one.text for one in found(PETS, beams=2, break_share=1)] == [" cat", " dog food"]


def test_the_score_is_the_mean_log_probability_without_the_penalty(found):
    assert found(PETS, beams=2)[1].score == pytest.approx((math.log(0.4) + math.log(0.6)) / 2)


def test_each_earlier_choice_adds_to_the_penalty(found):
    table = {"": {" cat": 0.8, " dog": 0.2}, " cat": {",": 1}, " dog": {",": 1}}
    # log(0.8 / 0.2) = 1.39: more than one vote, less than two.
    assert [one.text for one in found(table, beams=3)] == [" cat", " cat", " dog"]


def test_a_finished_group_casts_no_vote(found):
    table = PETS | {" dog": {" food": 1}, " dog food": {",": 0.51, " cat": 0.49}}
    assert found(table, beams=2, break_share=1)[1].text == " dog food"


@pytest.mark.parametrize(
    ("words", "text", "counted"),
    [
        ([" cat", '."'], " cat", 2),
        ([" cat", "<end>"], " cat", 2),
        ([" cat", ".", " The"], " cat", 2),
        ([" 5", ",", " The"], " 5", 2),
        ([" 5", ",", "280", ",", " The"], " 5,280", 4),
        ([" u", ".", "f", ".", "<end>"], " u.f", 4),
        ([" u", ".", "f", ","], " u.f", 4),
    ],
)
def test_where_an_object_ends(found, words, text, counted):
    chances = [0.9 - 0.05 * step for step in range(len(words))]
    table = {
        "".join(words[:step]): {word: chance, " dog": 1 - chance}
        for step, (word, chance) in enumerate(zip(words, chances, strict=True))
    }
    expected = sum(map(math.log, chances[:counted])) / counted
    assert found(table, beams=1) == [(text, pytest.approx(expected), False)]


def test_at_the_token_limit_a_mark_is_a_break_and_a_word_is_cut_off(found):
    table = {"": {" cat": 0.6, " dog": 0.4}, " cat": {".": 1}, " dog": {" food": 1}}
    both = found(table, beams=2, max_new_tokens=2)
    assert [(one.text, one.cut_off) for one in both] == [(" cat", False), (" dog food", True)]


def test_triples_that_would_teach_a_false_break_stay_out_of_the_texts():
    objects = ["5,280 feet", "a u.f.o", "ends here.", "red, white", "stop. go", "why?"]
    triples = [Triple("mile", "IsA", text) for text in objects] + [Triple("a, b", "IsA", "c")]
    assert [triple.object for triple in unbroken(triples)] == ["5,280 feet", "a u.f.o", "ends here"]
