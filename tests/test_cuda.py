"""On a GPU every part gives what it gives on a CPU. These need neither Snakemake nor FAISS."""

import pytest
import torch

import stock
import tiny
from ckbc.critic.classifier import Critic
from ckbc.engine.training import Trainer
from ckbc.generator.objective import CompletionObjective
from ckbc.generator.prediction import predict
from ckbc.generator.scoring import batch_loss
from ckbc.harvesting.breaks import Breaks
from ckbc.harvesting.search import search
from ckbc.harvesting.tuning import TextObjective
from ckbc.retrieval.sources import RandomCases

pytestmark = stock.needs_cuda
families = pytest.mark.parametrize("family", [*stock.FAMILIES, "opt"])


def assert_same_on_both(work):
    torch.testing.assert_close(work("cuda"), work("cpu"), check_device=False, atol=1e-4, rtol=1e-3)


def trainer(folder, checkpoints, **changes):
    source = RandomCases(stock.TRIPLES, tiny.settings().cases, seed=1)
    triples = stock.TRIPLES[::25]
    objective = CompletionObjective(
        stock.generator(folder, "cuda"), triples, triples, source, 0.3, 1, 8
    )
    training = {"learning_rate": 3e-3, "warmup_steps": 0, "batch_size": 4, "epochs": 2} | changes
    return Trainer(objective, tiny.settings(training=training).training, 1, checkpoints, "")


@families
def test_loss_and_gradients(models, family):
    def work(device):
        generator = stock.generator(models[family], device)
        prompts, targets = stock.examples(generator, 8)
        loss = batch_loss(generator.language_model, [one.tokens for one in prompts], targets)
        loss.backward()
        return [loss, *(weight.grad for weight in generator.language_model.model.parameters())]

    assert_same_on_both(work)


@families
@pytest.mark.parametrize(
    "decoding", [{}, {"top_k": 5, "require_word": True}, {"top_k": 3, "samples": 5}, {"beams": 3}]
)
def test_generations_and_the_references_loss(models, family, decoding):
    settings = tiny.settings(decoding={"max_new_tokens": 6, **decoding}).decoding
    texts = {}

    def work(device):
        generator = stock.generator(models[family], device)
        prompts, _ = stock.examples(generator, 10)
        references = {prompt.query: ["steel", "a long object"] for prompt in prompts}
        predictions = predict(generator, prompts, settings, 1, 4, references)
        texts[device] = [[one.text for one in found] for _, found, _ in predictions]
        return [(found[0].score, *loss) for _, found, loss in predictions]

    assert_same_on_both(work)
    assert texts["cuda"] == texts["cpu"]


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt"])
@pytest.mark.parametrize("method", ["diverse", "beam"])
def test_a_prefixs_loss_gradient_and_search(models, family, method):
    settings = tiny.harvest_settings(search={"method": method, "beams": 5}).search
    prompts = [list(range(100 + size, 100 + 2 * size)) for size in (2, 30, 9)]
    texts = {}

    def work(device):
        harvester = stock.harvester(models[family], device, tuning={"prefix_tokens": 3})
        objective = TextObjective(harvester, harvester.texts(stock.contexts()), stock.TRIPLES, [])
        loss = sum(objective.losses(range(0, 400, 90), 0))
        [gradient] = torch.autograd.grad(loss, list(harvester.tuned_part.parameters()))
        found = search(harvester, Breaks(harvester.model.tokenizer, 700), prompts, settings)
        texts[device] = [[one.text for one in own] for own in found]
        return loss, gradient, [[one.score for one in own] for own in found]

    assert_same_on_both(work)
    assert texts["cuda"] == texts["cpu"]


def test_the_critics_logits(models):
    assert_same_on_both(
        lambda device: Critic(models["encoder"], stock.SENTENCES, torch.device(device)).logits(
            stock.TRIPLES[::20]
        )
    )


@families
def test_a_training_in_bfloat16_lowers_the_loss_as_one_in_float32_does(models, family, tmp_path):
    def dev_losses(precision):
        summary = trainer(models[family], tmp_path / precision, precision=precision).run()
        return [loss for _, loss in summary.dev_losses]

    first, last = dev_losses("bfloat16")
    assert last < first
    assert [first, last] == pytest.approx(dev_losses("float32"), rel=0.03)


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_a_resumed_training_ends_as_an_unbroken_one(models, family, tmp_path):
    def start(name):
        return trainer(models[family], tmp_path / name, precision="float32")

    expected = start("whole").run().dev_losses
    broken = start("broken")
    for _ in range(3):
        broken.step()
    broken._save()
    resumed = start("broken")
    assert resumed.state.step == 3
    torch.testing.assert_close(resumed.run().dev_losses, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_a_step_never_makes_the_host_wait(models, family, tmp_path):
    training = trainer(models[family], tmp_path)
    training.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        training.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert training.state.step == 2
