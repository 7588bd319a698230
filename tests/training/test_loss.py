"""Every shortcut leaves the mathematics as transformers has it."""

import math

import pytest
import torch

import stock
import tiny
from ckbc.models.local import batches
from ckbc.models.local.shortcuts import skipping_padding
from ckbc.models.random_models import WIDTH
from ckbc.retrieval.sources import RandomCases
from ckbc.training.cpu_functions import CpuFunctions
from ckbc.training.optimiser import Optimiser

families = pytest.mark.parametrize("family", stock.FAMILIES)


def our_loss(generator, count=8):
    prompts, targets = stock.examples(generator, count)
    return stock.mean_loss(generator.model.network, prompts, targets)


def stock_loss(model, generator, count=8):
    prompts, targets = stock.examples(generator, count)
    nats = sum(stock.nats(model, p, t) for p, t in zip(prompts, targets, strict=True))
    return nats / sum(map(len, targets))


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_the_loss_against_a_hand_computation(models, family):
    """A model that always gives the end token 1/2, and the other 699 tokens 1/1398 each."""
    generator = stock.generator(models[family])
    model = generator.model.network
    fixed = torch.zeros(700)
    fixed[model.eos_id] = math.log(699)
    model.model.get_output_embeddings().register_forward_hook(
        lambda _, __, logits: 0 * logits + fixed
    )
    prompts = [[5, 6, 7, 8, 9], [5, 6]]
    targets = [[10, 11, 12, model.eos_id], [10, model.eos_id]]
    expected = (4 * math.log(1398) + 2 * math.log(2)) / 6
    assert stock.mean_loss(model, prompts, targets).item() == pytest.approx(expected, rel=1e-6)


@families
def test_loss_and_gradients_are_those_of_the_stock_model(models, family):
    generator, plain = stock.generator(models[family]), stock.model(models[family])
    with CpuFunctions(seed=0):
        ours = our_loss(generator)
    assert_same_loss_and_gradients(
        (ours, generator.model.network.model), (stock_loss(plain, generator), plain)
    )


def gradients(model):
    """The keys' bias cannot change an attention's result, and so may get no gradient."""
    return {
        name: torch.zeros_like(weight) if weight.grad is None else weight.grad
        for name, weight in model.named_parameters()
    }


def assert_same_loss_and_gradients(*contenders):
    outcomes = []
    for loss, model in contenders:
        loss.backward()
        outcomes.append((loss, gradients(model)))
    (our_value, ours), (their_value, theirs) = outcomes
    torch.testing.assert_close(our_value, their_value)
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize("family", ["bart", "gpt2", "t5"])
@pytest.mark.parametrize("prompt_length", [3, 40])
def test_with_the_same_dropout_masks_they_are_still_the_stock_models(models, family, prompt_length):
    """Eager attention calls `dropout`, so under one seed it draws the masks that ours does."""
    network, plain = stock.generator(models[family]).model.network, stock.model(models[family])
    plain.set_attn_implementation("eager")
    for model in (network.model, plain):
        torch.manual_seed(0)
        for name, weight in model.named_parameters():
            if name.endswith("bias"):
                torch.nn.init.normal_(weight, std=0.1)
        for module in model.train().modules():
            if type(module).__name__.endswith("Attention") and hasattr(module, "dropout"):
                module.dropout = 0.3 if isinstance(module.dropout, float) else module.dropout
            elif isinstance(module, torch.nn.Dropout):
                module.p = 0.3
    prompt, target = list(range(5, 5 + prompt_length)), [50, 51, 52, network.eos_id]
    with CpuFunctions(seed=3):
        ours = stock.mean_loss(network, [prompt], [target])
    with CpuFunctions(seed=3):
        if family == "gpt2":  # Its own loss would read one token more, and so draw other masks.
            logits = plain(torch.tensor([prompt + target[:-1]])).logits[0, -len(target) :]
            theirs = torch.nn.functional.cross_entropy(logits, torch.tensor(target))
        else:
            theirs = stock.nats(plain, prompt, target) / len(target)
    assert_same_loss_and_gradients((ours, network.model), (theirs, plain))


def test_a_batch_in_several_passes_has_the_same_loss_and_gradients(models, monkeypatch):
    generator, outcomes = stock.generator(models["bart"]), {}
    source = RandomCases(stock.TRIPLES, tiny.settings().cases, seed=0)
    task = stock.objective(generator, stock.TRIPLES, [], source, 0.5)
    optimiser = Optimiser(task.module, tiny.settings().training)
    for limit in (10_000, 300):
        monkeypatch.setattr(batches, "CPU_TOKENS_PER_PASS", limit)
        parts = list(task.losses(range(0, 400, 40), epoch=0))
        loss = optimiser.backward(iter(parts), seed=0)
        outcomes[len(parts)] = [loss, gradients(task.module)]
    whole, split = outcomes.values()
    torch.testing.assert_close(split, whole)


def test_source_and_target_of_one_shape_do_not_share_their_padding(models):
    model, plain = stock.generator(models["bart"]).model.network, stock.model(models["bart"])
    prompts = [[0, 5, 6, 7, 8, 2], [0, 5, 2], [0, 2]]
    targets = [[0, 2], [0, 9, 8, 7, 6, 2], [0, 2]]
    nats = sum(map(stock.nats, [plain] * 3, prompts, targets))
    torch.testing.assert_close(stock.mean_loss(model, prompts, targets), nats / 10)


def test_linear_layers_really_skip_the_padding(models):
    model = stock.generator(models["gpt2"]).model.network.model
    real = torch.tensor([[True] * 4, [True, False, False, False]])
    with skipping_padding(model, real):
        block, inner = model.transformer.h[0].mlp, []
        block.act.register_forward_hook(lambda _, __, values: inner.append(len(values)))
        output = block(torch.randn(2, 4, WIDTH))
    assert inner == [real.sum()]
    assert torch.equal(output.abs().sum(-1) > 0, real)


@families
@pytest.mark.parametrize("batch_size", [1, 3, 32])
def test_scoring_several_objects_from_one_cache(models, family, batch_size):
    generator, plain = stock.generator(models[family]), stock.model(models[family])
    generator.model.batch_size = batch_size
    prompts = [generator.prompt(*pair) for pair in stock.shown(6).items()]
    own = [["steel", "a long object", "x"][: 1 + row % 3] for row in range(len(prompts))]
    for prompt, objects, loss in zip(
        prompts, own, generator.model.score(prompts, own), strict=True
    ):
        tokens, targets = generator.model.network.encode(prompt, objects)
        expected = sum(stock.nats(plain, tokens, target) for target in targets)
        assert loss == (pytest.approx(expected.item(), rel=1e-5), sum(map(len, targets)))


@pytest.mark.parametrize("max_norm", [0.05, 1000])
def test_an_update_is_clipping_and_adamw(max_norm):
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(5, 3), torch.nn.Linear(5, 3)
    theirs.load_state_dict(ours.state_dict())
    settings = tiny.settings(training={"max_gradient_norm": max_norm, "weight_decay": 0.1})
    optimiser = Optimiser(ours, settings.training)
    adamw = torch.optim.AdamW(theirs.parameters(), lr=0.01, weight_decay=0.1)
    # Adam ignores a constant scale, so only gradients of changing size show the clipping.
    for scale in (1.0, 30.0, 0.01):
        inputs = scale * torch.randn(4, 5)
        optimiser.backward(iter([ours(inputs).square().mean()]), seed=0)
        optimiser.update(0.01)
        adamw.zero_grad()
        theirs(inputs).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm)
        adamw.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_cheap_dropout_is_dropout():
    values = torch.ones(999, 1001, requires_grad=True)
    layer = torch.nn.Dropout(0.1)
    with CpuFunctions(seed=1):
        first, second = layer(values), layer(values)
        assert torch.equal(layer.eval()(values), values)
    with CpuFunctions(seed=1):
        assert torch.equal(layer.train()(values), first)
    assert first.unique().tolist() == [0, pytest.approx(1 / 0.9, rel=1e-4)]
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.002)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.01, abs=0.001)
    first.sum().backward()
    assert torch.equal(values.grad, first)


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_a_training_pass_never_waits_for_the_device(models, family):
    """Tensors on the meta device have no values, so looking at one raises an error."""
    generator = stock.generator(models[family], device="meta")
    generator.model.network.model.train()
    our_loss(generator).backward()
    assert generator.model.network.model.get_output_embeddings().weight.grad.is_meta
