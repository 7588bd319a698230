from collections import Counter

import pytest
import torch

import stock
import tiny
from ckbc.generator.prediction import predict
from ckbc.generator.scoring import Loss

families = pytest.mark.parametrize("family", stock.FAMILIES)


def eager_to_end(model, strength):
    """Make the end token likely at some steps, so that rows finish at different times."""

    def hook(_, inputs, logits):
        logits[..., 2] += strength * inputs[0][..., 0].abs()

    model.get_output_embeddings().register_forward_hook(hook)


def generations(generator, prompts, batch_size=32, seed=1, **decoding):
    settings = tiny.settings(decoding={"max_new_tokens": 8, **decoding}).decoding
    return [found for _, found, _ in predict(generator, prompts, settings, seed, batch_size)]


def texts(*arguments, **decoding):
    return [found[0].text for found in generations(*arguments, **decoding)]


@families
def test_greedy_text_is_that_of_generate(models, family):
    generator, plain = stock.generator(models[family]), stock.model(models[family])
    for model in (generator.language_model.model, plain):
        eager_to_end(model, 3)
    prompts, _ = stock.examples(generator, 12)
    expected = [stock.greedy(plain, generator.language_model, p.tokens, 8) for p in prompts]
    assert len(set(map(len, expected))) > 1
    assert texts(generator, prompts) == expected


@pytest.mark.parametrize("family", ["bart", "gpt2"])
@pytest.mark.parametrize(
    "decoding", [{}, {"top_k": 50, "require_word": True}, {"top_k": 3, "samples": 5}, {"beams": 3}]
)
def test_batch_size_and_order_change_nothing(models, family, decoding):
    generator = stock.generator(models[family])
    eager_to_end(generator.language_model.model, 3)
    prompts, _ = stock.examples(generator, 10)
    alone = generations(generator, prompts, batch_size=1, **decoding)
    for batch_size, order in ((4, 1), (32, -1)):
        together = generations(generator, prompts[::order], batch_size, **decoding)[::order]
        for ours, expected in zip(together, alone, strict=True):
            assert ours == [(text, pytest.approx(score, abs=1e-4)) for text, score in expected]


def test_sampling_draws_from_the_top_k_by_their_probabilities(models):
    generator = stock.generator(models["gpt2"])
    model = generator.language_model
    a, b, c = model.tokenizer.convert_tokens_to_ids(["a", "b", "c"])
    fixed = torch.full((700,), -30.0)
    fixed[[a, b, c]] = torch.tensor([0.6, 0.3, 0.1]).log()
    model.model.get_output_embeddings().register_forward_hook(
        lambda _, __, logits: 0 * logits + fixed
    )
    prompts = [generator.prompt(triple.query, []) for triple in stock.TRIPLES]
    drawn = texts(generator, prompts, top_k=2)
    letters = Counter("".join(drawn))
    assert set(letters) == {"a", "b"}
    assert letters["a"] / letters.total() == pytest.approx(2 / 3, abs=0.03)
    assert texts(generator, prompts, seed=2, top_k=2) != drawn


@pytest.mark.parametrize("family", ["bart", "gpt2"])
@pytest.mark.parametrize("decoding", [{"top_k": 50}, {"beams": 2}])
def test_require_word_forbids_an_empty_object(models, family, decoding):
    generator = stock.generator(models[family])
    eager_to_end(generator.language_model.model, 1e4)
    prompts, _ = stock.examples(generator, 6)
    assert not any(texts(generator, prompts, **decoding))
    assert all(
        any(dict(found)) for found in generations(generator, prompts, require_word=True, **decoding)
    )


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_scoring_references_leaves_the_generation_alone(models, family):
    generator = stock.generator(models[family])
    prompts, _ = stock.examples(generator, 5)
    references = {prompt.query: ["steel", "a long object"] for prompt in prompts}
    settings = tiny.settings(decoding={"max_new_tokens": 8}).decoding
    scored = predict(generator, prompts, settings, 1, 32, references)
    assert [found for _, found, _ in scored] == generations(generator, prompts)
    assert all(loss > Loss(0, 0) for _, _, loss in scored)
