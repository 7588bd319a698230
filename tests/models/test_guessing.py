"""A local model's guesses have the probabilities that plain transformers gives."""

import math

import pytest
import torch

import stock
from ckbc.errors import CkbcError
from ckbc.models.interface import Prompt, Question
from ckbc.models.local import guessing
from ckbc.models.local.model import LocalModel
from families import HYBRID, SHARING, built

CONTEXT = "A knife is used for cutting\nA bed is used for sleeping"
QUERIES = ["A whisk is used for", "A cup is used for tea\nA hammer is used for", "A"]
VALUES = ("mixing", "hitting a nail")


@pytest.fixture(params=["llama", "gpt2", "mistral", "lfm2"])
def folder(request, models, tmp_path, monkeypatch):
    # A random model finds nothing likely.
    monkeypatch.setattr(guessing, "_LEAST_GIVEN", -math.inf)
    monkeypatch.setattr(guessing, "_TOKENS_PER_PASS", 5)
    family = request.param
    return models.get(family) or built(tmp_path, family, **(SHARING | HYBRID)[family])


@torch.no_grad()
def test_a_values_chance_is_that_of_its_tokens_and_of_any_ending(folder):
    model, plain = LocalModel(folder, "cpu", 2), stock.model(folder)
    network = model.network
    texts = [network.tokenizer.decode([token]) for token in range(len(network.tokenizer))]
    ends = [at for at, text in enumerate(texts) if "\n" in text and not text.split("\n")[0].strip()]
    prompts = [Prompt(context, query) for context in (CONTEXT, "") for query in QUERIES]
    for prompt, found in zip(
        prompts, model.guess([Question(p, 1, VALUES) for p in prompts]), strict=True
    ):
        for value in VALUES:
            before, target = network.prompt_tokens(prompt), network.target_tokens(value)[:-1]
            chances = (
                plain(torch.tensor([before + target])).logits[0, len(before) - 1 :].softmax(-1)
            )
            expected = chances[range(len(target)), target].double().prod()
            expected *= chances[-1, [*ends, network.eos_id]].sum()
            assert math.log(found.first[value]) == pytest.approx(math.log(expected), abs=0.01)


def test_a_list_is_the_greedy_answer_cut_at_its_marks(models, monkeypatch):
    model = LocalModel(models["llama"], "cpu", 2)
    network = model.network
    script = network.plain_tokens(" oak; maple wood; oak; ash\n")

    class Scripted:
        """Gives the script's next token nine chances in ten."""

        def __init__(self, *_):
            self.lengths = [-1]

        def grow(self, parents, tokens):
            self.lengths = [self.lengths[parent] + 1 for parent in parents]
            chances = torch.full(
                (len(tokens), len(network.tokenizer)), 0.1 / len(network.tokenizer)
            )
            chances[range(len(tokens)), [script[length] for length in self.lengths]] = 0.9
            return chances.log()

    monkeypatch.setattr(guessing.decoding, "SharedRows", Scripted)
    [found] = model.guess([Question(Prompt("", "A lute is made of"), 5, (), takes_list=True)])
    assert list(found.listed) == ["oak", "maple wood"]
    assert list(found.first) == ["oak"]
    tokens = len(network.plain_tokens(" oak"))
    assert found.listed["oak"] == pytest.approx(0.9**tokens, rel=0.01)
    assert found.first["oak"] == pytest.approx(0.9 ** (tokens + 1), rel=0.01)


def test_a_long_prompt_loses_examples_and_a_long_subject_is_refused(models):
    model = LocalModel(models["gpt2"], "cpu", 2)
    [found] = model.guess([Question(Prompt(CONTEXT * 500, QUERIES[0]), 1, VALUES)])
    assert set(VALUES) <= found.first.keys()
    with pytest.raises(CkbcError, match="Shorten the subject"):
        model.guess([Question(Prompt("", "whisk " * 5000), 1)])
