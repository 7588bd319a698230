from collections import Counter

import pytest
import torch

import stock

families = pytest.mark.parametrize("family", stock.FAMILIES)


def eager_to_end(model, strength):
    """Make the end token likely at some steps, so that rows finish at different times."""

    def hook(_, inputs, logits):
        logits[..., 2] += strength * inputs[0][..., 0].abs()

    model.get_output_embeddings().register_forward_hook(hook)


def generations(generator, cases, batch_size=32, **decoding):
    generator.model.batch_size = batch_size
    chosen = stock.answers(generator, cases, **{"max_new_tokens": 8} | decoding)
    return [[(row["object"], row["score"]) for row in rows] for rows in chosen]


def texts(*arguments, **decoding):
    return [found[0][0] for found in generations(*arguments, **decoding)]


@families
def test_greedy_text_is_that_of_generate(models, family):
    generator, plain = stock.generator(models[family]), stock.model(models[family])
    for model in (generator.model.network.model, plain):
        eager_to_end(model, 3)
    prompts, _ = stock.examples(generator, 12)
    expected = [stock.greedy(plain, generator.model.network, p, 8) for p in prompts]
    assert len(set(map(len, expected))) > 1
    assert texts(generator, stock.shown(12)) == expected


@pytest.mark.parametrize("family", ["bart", "gpt2"])
@pytest.mark.parametrize(
    "decoding", [{}, {"top_k": 50, "require_word": True}, {"top_k": 3, "samples": 5}, {"beams": 3}]
)
def test_batch_size_and_order_change_nothing(models, family, decoding):
    generator = stock.generator(models[family])
    eager_to_end(generator.model.network.model, 3)
    cases = stock.shown(10)
    alone = generations(generator, cases, batch_size=1, **decoding)
    for batch_size, order in ((4, 1), (32, -1)):
        together = generations(generator, dict([*cases.items()][::order]), batch_size, **decoding)[
            ::order
        ]
        for ours, expected in zip(together, alone, strict=True):
            assert ours == [(text, pytest.approx(score, abs=1e-4)) for text, score in expected]


def test_sampling_draws_from_the_top_k_by_their_probabilities(models):
    generator = stock.generator(models["gpt2"])
    model = generator.model.network
    a, b, c = model.tokenizer.convert_tokens_to_ids(["a", "b", "c"])
    fixed = torch.full((700,), -30.0)
    fixed[[a, b, c]] = torch.tensor([0.6, 0.3, 0.1]).log()
    model.model.get_output_embeddings().register_forward_hook(
        lambda _, __, logits: 0 * logits + fixed
    )
    cases = {triple.query: [] for triple in stock.TRIPLES}
    drawn = texts(generator, cases, top_k=2)
    letters = Counter("".join(drawn))
    assert set(letters) == {"a", "b"}
    assert letters["a"] / letters.total() == pytest.approx(2 / 3, abs=0.03)
    assert texts(generator, cases, seed=2, top_k=2) != drawn


@pytest.mark.parametrize("family", ["bart", "gpt2"])
@pytest.mark.parametrize("decoding", [{"top_k": 50}, {"beams": 2}])
def test_require_word_forbids_an_empty_object(models, family, decoding):
    generator = stock.generator(models[family])
    eager_to_end(generator.model.network.model, 1e4)
    cases = stock.shown(6)
    assert not any(texts(generator, cases, **decoding))
    assert all(
        any(dict(found)) for found in generations(generator, cases, require_word=True, **decoding)
    )


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_scoring_references_leaves_the_generation_alone(models, family):
    generator = stock.generator(models[family])
    cases = stock.shown(5)
    references = dict.fromkeys(cases, ("steel", "a long object"))
    scored = [rows[0] for rows in stock.answers(generator, cases, 1, references, max_new_tokens=8)]
    assert [[(row["object"], row["score"])] for row in scored] == generations(generator, cases)
    prompts = [generator.prompt(*pair) for pair in cases.items()]
    losses = generator.model.score(prompts, list(references.values()))
    assert [(row["reference_nats"], row["reference_tokens"]) for row in scored] == losses


@pytest.mark.parametrize("decoding", [{}, {"beams": 2}])
def test_an_object_that_reaches_the_token_limit_is_marked(models, decoding):
    generator = stock.generator(models["gpt2"])

    def marks():
        chosen = stock.answers(generator, stock.shown(4), max_new_tokens=2, **decoding)
        return {rows[0]["cut_off"] for rows in chosen}

    assert marks() == {True}
    eager_to_end(generator.model.network.model, 1e4)
    assert marks() == {False}
