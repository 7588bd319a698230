"""Statements packed behind a shared opening give what a plain pass over each one does."""

import math

import numpy as np
import pytest
import torch
import transformers as hf

from ckbc.config.settings import Server
from ckbc.errors import CkbcError
from ckbc.models import statements as wording
from ckbc.models.extraction import margin_in
from ckbc.models.local import assessing
from ckbc.models.local.model import LocalModel
from ckbc.models.replies import Reply
from ckbc.models.server import ServerModel
from ckbc.models.statements import Statement
from families import HYBRID, SHARING, built
from servers import chatting

FORK = ("Fork is used for eating",)
STATEMENTS = [
    Statement(FORK, "Whisk is used for", "beating eggs"),
    Statement(FORK, "Whisk is used for", "beating"),
    Statement(("Cow can moo",), "Owl can", "fly </s>"),
    Statement(FORK, "Pen is used for", "beating eggs"),
    Statement(("Cow can moo",), "Whisk is used for", "beating"),
]


def plainly(folder, statement):
    model = hf.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)

    def tokens(*texts):
        options = {"add_special_tokens": False, "split_special_tokens": True}
        return [token for text in texts for token in tokenizer(text, **options).input_ids]

    sentence, object_ = (statement.opening, f" {statement.object}", "."), f" {statement.object}"
    yes, no = tokens(" Yes"), tokens(" No")
    question = tokens(" True?") + yes[: yes[0] == no[0]]
    asked = tokenizer(wording.before_question()).input_ids + tokens(*sentence) + question
    told = tokenizer(wording.before_object(statement.facts)).input_ids + tokens(*sentence)
    with torch.no_grad():
        first = model(torch.tensor([asked]), output_hidden_states=True)
        scores = model(torch.tensor([told])).logits[0].log_softmax(-1)
    at = int(yes[0] == no[0])
    places = range(len(told) - len(tokens(object_, ".")), len(told))
    return (
        float(first.logits[0, -1, yes[at]] - first.logits[0, -1, no[at]]),
        float(np.mean([scores[place - 1, told[place]] for place in places])),
        first.hidden_states[1][0, -len(question) - 1].numpy(),
    )


@pytest.mark.parametrize("family", ["llama", "gemma2", "lfm2", "qwen3_5_text"])
def test_packing_changes_nothing(family, tmp_path, monkeypatch):
    monkeypatch.setattr(assessing, "_TOKENS_PER_PASS", 24)
    settings = (SHARING | HYBRID).get(family, {}) | {"max_position_embeddings": 2048}
    folder = built(tmp_path, family, initializer_range=0.2, **settings)
    found = LocalModel(folder, "cpu", 4).assess(STATEMENTS)
    for statement, own in list(zip(STATEMENTS, found, strict=True))[1:4]:
        for value, expected in zip(own, plainly(folder, statement), strict=True):
            assert value == pytest.approx(expected, abs=2e-3)
    assert found[1].margin == pytest.approx(found[4].margin, abs=1e-4)
    assert found[1].likelihood != pytest.approx(found[4].likelihood, abs=1e-4)


def test_what_cannot_be_assessed_is_refused(models):
    with pytest.raises(CkbcError, match="encoder-decoder model cannot verify"):
        LocalModel(models["bart"], "cpu", 4).assess(STATEMENTS)
    with pytest.raises(CkbcError, match=r"Whisk.*has room for"):
        LocalModel(models["gpt2"], "cpu", 4).assess([Statement((), "Whisk", "very " * 200)])


@pytest.mark.parametrize(
    ("text", "first_tokens", "margin"),
    [
        ("Yes", [("Yes", 0.6), (" yes", 0.2), ("No", 0.1), ("It", 0.05)], math.log(8)),
        ("No", [("No", 0.98), ("Not", 0.005)], math.log(0.005 / 0.98)),
        ("**Yes**", [("**", 0.9), ("No", 0.1)], 3.5),
        ("\n\nNo.", [], -3.5),
        ("Answer: yes, it is", [], 3.5),
        ("Yes it is", [], 3.5),
        (" No\nPenguin can fly", [], -3.5),
        ("No idea", [], None),
        ("True or false?", [], None),
        ("Yes/No", [], None),
        ("Nothing", [], None),
        ("", [], None),
    ],
)
def test_a_servers_margin(text, first_tokens, margin):
    scores = [(token, math.log(chance)) for token, chance in first_tokens]
    assert margin_in(Reply(text, None, False, scores)) == pytest.approx(margin)


@pytest.mark.parametrize("chat", [True, False])
def test_a_server_is_asked_on_either_route(chat, tmp_path):
    def reply(request):
        if not chat:
            return [{"text": " No", "logprobs": {"top_logprobs": [{" No": -0.2, " Yes": -2.2}]}}]
        top = [{"token": "No", "logprob": -0.2}, {"token": "Yes", "logprob": -2.2}]
        return [{"message": {"content": "No"}, "logprobs": {"content": [{"top_logprobs": top}]}}]

    with chatting(reply) as (url, asked):
        cache = str(tmp_path / "answers.sqlite")
        server = Server(url=url, chat=chat, cache=cache, concurrency=1, timeout_seconds=20)
        for _ in range(2):
            assert ServerModel("m", server).assess(STATEMENTS[:1]) == [
                (pytest.approx(-2), None, None)
            ]
    [request] = asked
    sent = request["messages"][-1]["content"] if chat else request["prompt"]
    assert sent.endswith("Whisk is used for beating eggs. True?")
