"""Many samples of one prompt, and the choice among them."""

from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stock
import tiny
from ckbc.evaluation.bleu import bleu2
from ckbc.kb.triples import Query
from ckbc.pipeline.select import most_agreed


def samples(generator, count, **decoding):
    prompts = [generator.prompt(*pair) for pair in stock.shown(count).items()]
    settings, seeds = tiny.settings(decoding=decoding).decoding, list(map(str, range(count)))
    return [answer.generations for answer in generator.model.generate(prompts, settings, seeds)]


def always_saying(generator, probabilities):
    model = generator.model.network
    fixed = torch.full((700,), -30.0)
    for text, probability in probabilities.items():
        [token] = model.tokenizer.encode(text, add_special_tokens=False)
        fixed[token] = torch.tensor(probability).log()
    model.model.get_output_embeddings().register_forward_hook(
        lambda _, __, logits: 0 * logits + fixed
    )
    return generator


def test_the_most_agreed_need_not_be_the_commonest():
    counts = {"sleep": 3, "go to bed": 2, "go to work": 2, "go home": 1}
    scores = {"go to bed": -1.0}
    drawn = [(text, scores.get(text, -2.0), count) for text, count in counts.items()]
    assert drawn[most_agreed(drawn)] == ("go to bed", -1.0, 2)


@given(
    st.lists(st.lists(st.sampled_from("abcd"), max_size=4).map(" ".join), min_size=1, max_size=8)
)
def test_no_sample_scores_better_against_the_others(texts):
    def total(text):
        others = list(texts)
        others.remove(text)
        return sum(bleu2(text, [other]) for other in others)

    drawn = [(text, 0.0, count) for text, count in Counter(texts).items()]
    assert total(drawn[most_agreed(drawn)][0]) == pytest.approx(max(map(total, texts)))


def test_each_text_gets_its_share_of_the_samples(models):
    generator = always_saying(stock.generator(models["llama"]), {"a": 0.6, "b": 0.3, "c": 0.1})
    for drawn in samples(generator, 3, samples=90, top_k=2, max_new_tokens=2):
        counts = {generation.text: count for generation, count in drawn.items()}
        assert counts == pytest.approx({"aa": 40, "ab": 20, "ba": 20, "bb": 10}, abs=1)
        assert drawn.total() == 90


@pytest.mark.parametrize("family", ["bart", "llama", "opt"])
def test_a_samples_score_is_its_likelihood_alone(models, family):
    generator, plain = stock.generator(models[family]), stock.model(models[family])
    model = generator.model.network
    model.text_of = lambda tokens: " ".join(map(str, tokens))
    prompts, _ = stock.examples(generator, 4)
    drawn = samples(generator, 4, samples=6, top_k=4, max_new_tokens=3)
    for prompt, own in zip(prompts, drawn, strict=True):
        assert len(own) > 1
        for text, score, _ in own:
            tokens, prefix = list(map(int, text.split())), model.target_prefix
            nats = stock.nats(plain, prompt, prefix + tokens)
            nats -= stock.nats(plain, prompt, prefix) if prefix else 0
            assert score == pytest.approx(-nats.item() / len(tokens), abs=1e-4)


@pytest.mark.parametrize("decoding", [{"samples": 10, "top_k": 2}, {"beams": 2}])
def test_the_subject_is_passed_over_while_there_is_anything_else(models, decoding):
    generator = always_saying(stock.generator(models["llama"]), {"a": 0.7, "b": 0.3})
    cases = {Query("A", "IsA"): []}

    def answer(**changes):
        [rows] = stock.answers(generator, cases, max_new_tokens=1, **changes)
        return rows[0]["object"]

    assert answer(**decoding) == "a"
    assert answer(**decoding, avoid_subject=True) == "b"
    assert answer(avoid_subject=True) == "a"


@pytest.mark.parametrize("decoding", [{}, {"beams": 2}])
def test_on_lines_an_object_ends_with_a_line_break(models, decoding):
    generator = always_saying(
        stock.generator(models["llama"], variant="best"), {"\n": 0.9, "a": 0.1}
    )
    _, targets = stock.examples(generator, 2)
    assert generator.model.network.tokenizer.decode(targets[0]) == f" {stock.TRIPLES[0].object}\n"
    chosen = stock.answers(generator, stock.shown(2), require_word=True, **decoding)
    mean = torch.tensor([0.1, 0.9]).log().mean().item()
    assert [(rows[0]["object"], rows[0]["score"]) for rows in chosen] == [
        ("a", pytest.approx(mean, abs=1e-4))
    ] * 2
