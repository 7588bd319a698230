"""The likeliest objects: whole, and different from one another."""

import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stock
import tiny
from ckbc.kb.english import drop_paraphrases
from ckbc.kb.triples import Query
from ckbc.models.interface import Prompt
from ckbc.pipeline.candidates import candidate_table
from ckbc.pipeline.select import distinct_objects


def search(model, prompts, objects=1, max_new_tokens=4):
    changes = {"choose": "likeliest", "beams": objects, "max_new_tokens": max_new_tokens}
    answers = model.generate(prompts, tiny.settings(decoding=changes).decoding, [""] * len(prompts))
    return [list(answer.generations) for answer in answers]


def limited_to(model, tokens):
    """Leave the model only these tokens, with their probabilities evened out."""

    def hook(_, inputs, logits):
        kept = torch.full_like(logits, -1e4)
        kept[..., tokens] = logits[..., tokens].tanh()
        return kept

    model.get_output_embeddings().register_forward_hook(hook)


@pytest.mark.parametrize("family", ["gpt2", "opt", "t5"])
def test_it_finds_what_trying_every_text_does(models, family):
    model, plain = stock.generator(models[family]).model, stock.model(models[family])
    network = model.network
    letters = network.tokenizer.convert_tokens_to_ids(["a", "b"])
    for own in (network.model, plain):
        limited_to(own, [*letters, network.eos_id])
    prompts = [Prompt("", "whisk"), Prompt("a fork and a knife", "an owl is")]
    for prompt, found in zip(prompts, search(model, prompts, objects=2), strict=True):
        texts = [[*one] for size in (1, 2, 3) for one in itertools.product(letters, repeat=size)]
        tokens = network.prompt_tokens(prompt)
        nats = [stock.nats(plain, tokens, [*text, network.eos_id]).item() for text in texts]
        best = sorted(zip(nats, texts, strict=True))[:5]
        assert found[:5] == [
            (network.text_of(text), pytest.approx(-own / (len(text) + 1), abs=1e-4), False)
            for own, text in best
        ]


def test_a_text_that_the_model_would_not_end_is_marked_as_cut_off(models):
    model = stock.generator(models["gpt2"]).model
    limited_to(model.network.model, model.network.tokenizer.convert_tokens_to_ids(["a"]))
    [found] = search(model, [Prompt("", "whisk")], 3)
    assert found[0] == ("aaaa", pytest.approx(0), True)
    assert all(one.cut_off for one in found)


def selected(objects, most):
    query = Query("s", "r")
    table = distinct_objects(candidate_table({query: objects}, {query: []}), most, None)
    return table["object"].to_pylist()


@pytest.mark.parametrize(
    ("objects", "kept"),
    [
        (["dingo", "dingo, dingo", "a Dingo", "dingo, or dingo", "dingoes.", "wolf"], [0, 5]),
        (["fox, fox", "fox", "wolf or fox", "wolf"], [1, 3]),
        (["mixing", "mixing batter", "beating eggs", "beating", "beating cream"], [0, 2, 4]),
        (["salt and pepper", "pepper and salt", "oil"], [0, 2]),
        (["1,000", "1,500", "1"], [0, 1, 2]),
        (["hot dog", "dog", "?"], [0, 1, 2]),
    ],
)
def test_objects_that_say_the_same_are_given_once(objects, kept):
    assert selected([(text, None, False) for text in objects], 5) == [objects[at] for at in kept]


@given(st.lists(st.text("ab ,.Aor", min_size=1, max_size=6), min_size=1, max_size=8))
def test_something_is_always_kept_and_keeping_again_changes_nothing(objects):
    kept = [objects[place] for place in drop_paraphrases(objects)]
    assert kept
    assert drop_paraphrases(kept) == list(range(len(kept)))


def test_a_cut_off_object_gives_way_to_any_whole_one():
    cut, whole = ("going to the", -0.1, True), ("sleep", -math.pi, False)
    assert selected([cut, whole], 1) == ["sleep"]
    assert selected([cut], 1) == ["going to the"]
