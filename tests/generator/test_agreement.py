"""Many samples of one prompt, and the choice among them."""

from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stock
import tiny
from ckbc.bleu import bleu2
from ckbc.generator.agreement import most_agreed
from ckbc.generator.decoding import Generation, decode
from ckbc.generator.prediction import predict
from ckbc.kb.triples import Query


def settings(**decoding):
    return tiny.settings(decoding=decoding).decoding


def samples(generator, prompts, **decoding):
    model = generator.language_model
    with torch.inference_mode():
        reading = model.read([prompt.tokens for prompt in prompts])
    return decode(model, reading, prompts, settings(**decoding), seed=1)


def always_saying(generator, probabilities):
    model = generator.language_model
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
    drawn = {Generation(text, scores.get(text, -2.0)): count for text, count in counts.items()}
    assert most_agreed(drawn) == ("go to bed", -1.0)


@given(
    st.lists(st.lists(st.sampled_from("abcd"), max_size=4).map(" ".join), min_size=1, max_size=8)
)
def test_no_sample_scores_better_against_the_others(texts):
    def total(text):
        others = list(texts)
        others.remove(text)
        return sum(bleu2(text, [other]) for other in others)

    chosen = most_agreed(Counter(Generation(text, 0.0) for text in texts))
    assert total(chosen.text) == pytest.approx(max(map(total, texts)))


def test_each_text_gets_its_share_of_the_samples(models):
    generator = always_saying(stock.generator(models["llama"]), {"a": 0.6, "b": 0.3, "c": 0.1})
    prompts, _ = stock.examples(generator, 3)
    for drawn in samples(generator, prompts, samples=90, top_k=2, max_new_tokens=2):
        counts = {generation.text: count for generation, count in drawn.items()}
        assert counts == pytest.approx({"aa": 40, "ab": 20, "ba": 20, "bb": 10}, abs=1)
        assert drawn.total() == 90


@pytest.mark.parametrize("family", ["bart", "llama", "opt"])
def test_a_samples_score_is_its_likelihood_alone(models, family):
    generator, plain = stock.generator(models[family]), stock.model(models[family])
    model = generator.language_model
    model.text_of = lambda tokens: " ".join(map(str, tokens))
    prompts, _ = stock.examples(generator, 4)
    drawn = samples(generator, prompts, samples=6, top_k=4, max_new_tokens=3)
    for prompt, own in zip(prompts, drawn, strict=True):
        assert len(own) > 1
        for text, score in own:
            tokens, prefix = list(map(int, text.split())), model.target_prefix
            nats = stock.nats(plain, prompt.tokens, prefix + tokens)
            nats -= stock.nats(plain, prompt.tokens, prefix) if prefix else 0
            assert score == pytest.approx(-nats.item() / len(tokens), abs=1e-4)


@pytest.mark.parametrize("decoding", [{"samples": 10, "top_k": 2}, {"beams": 2}])
def test_the_subject_is_passed_over_while_there_is_anything_else(models, decoding):
    generator = always_saying(stock.generator(models["llama"]), {"a": 0.7, "b": 0.3})
    prompts = [generator.prompt(Query("A", "IsA"), [])]

    def answer(**changes):
        [prediction] = predict(generator, prompts, settings(max_new_tokens=1, **changes), 1, 8)
        return prediction.generations[0].text

    assert answer(**decoding) == "a"
    assert answer(**decoding, avoid_subject=True) == "b"
    assert answer(avoid_subject=True) == "a"


@pytest.mark.parametrize("decoding", [{}, {"beams": 2}])
def test_on_lines_an_object_ends_with_a_line_break(models, decoding):
    generator = always_saying(
        stock.generator(models["llama"], variant="best"), {"\n": 0.9, "a": 0.1}
    )
    prompts, targets = stock.examples(generator, 2)
    assert generator.language_model.tokenizer.decode(targets[0]) == f" {stock.TRIPLES[0].object}\n"
    predictions = predict(generator, prompts, settings(require_word=True, **decoding), 1, 8)
    mean = torch.tensor([0.1, 0.9]).log().mean().item()
    assert [found[0] for _, found, _ in predictions] == [("a", pytest.approx(mean, abs=1e-4))] * 2
