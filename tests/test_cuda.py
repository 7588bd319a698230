"""On a GPU every part gives what it gives on a CPU. These need neither Snakemake nor FAISS."""

import pytest
import torch

import stock
import tiny
from ckbc.models.critic import Critic
from ckbc.models.interface import Prompt
from ckbc.resuming import WorkDir
from ckbc.retrieval.sources import RandomCases
from ckbc.training.harvester import PassageObjective
from ckbc.training.loop import Trainer

pytestmark = stock.needs_cuda
families = pytest.mark.parametrize("family", [*stock.FAMILIES, "opt"])


def assert_same_on_both(work):
    torch.testing.assert_close(work("cuda"), work("cpu"), check_device=False, atol=1e-4, rtol=1e-3)


def trainer(folder, checkpoints, **changes):
    source = RandomCases(stock.TRIPLES, tiny.settings().cases, seed=1)
    triples = stock.TRIPLES[::25]
    objective = stock.objective(stock.generator(folder, "cuda"), triples, triples, source, 0.3)
    training = {"learning_rate": 3e-3, "warmup_steps": 0, "batch_size": 4, "epochs": 2} | changes
    return Trainer(objective, tiny.settings(training=training).training, 1, WorkDir(checkpoints))


@families
def test_loss_and_gradients(models, family):
    def work(device):
        generator = stock.generator(models[family], device)
        prompts, targets = stock.examples(generator, 8)
        loss = stock.mean_loss(generator.model.network, prompts, targets)
        loss.backward()
        return [loss, *(weight.grad for weight in generator.model.network.model.parameters())]

    assert_same_on_both(work)


@families
@pytest.mark.parametrize(
    "decoding", [{}, {"top_k": 5, "require_word": True}, {"top_k": 3, "samples": 5}, {"beams": 3}]
)
def test_generations_and_the_references_loss(models, family, decoding):
    texts = {}

    def work(device):
        generator = stock.generator(models[family], device)
        cases = stock.shown(10)
        references = dict.fromkeys(cases, ("steel", "a long object"))
        chosen = stock.answers(generator, cases, 1, references, max_new_tokens=6, **decoding)
        texts[device] = [[row["object"] for row in rows] for rows in chosen]
        return [(rows[0]["score"], rows[0]["reference_nats"]) for rows in chosen]

    assert_same_on_both(work)
    assert texts["cuda"] == texts["cpu"]


@pytest.mark.parametrize("family", ["gpt2", "llama", "opt"])
@pytest.mark.parametrize("method", ["diverse", "beam"])
def test_a_prefixs_loss_gradient_and_search(models, family, method):
    settings = tiny.harvest_settings(search={"method": method, "beams": 5}).search
    prompts = [Prompt("", "a whisk " * size) for size in (1, 12, 4)]
    texts = {}

    def work(device):
        harvester = stock.harvester(models[family], device, tuning={"prefix_tokens": 3})
        objective = PassageObjective(harvester.model, harvester.passage, stock.TRIPLES, [])
        loss = sum(objective.losses(range(0, 400, 90), 0))
        [gradient] = torch.autograd.grad(loss, list(objective.module.parameters()))
        found = harvester.model.search(prompts, settings)
        texts[device] = [[one.text for one in own] for own in found]
        return loss, gradient, [[one.score for one in own] for own in found]

    assert_same_on_both(work)
    assert texts["cuda"] == texts["cpu"]


def test_the_critics_logits(models):
    assert_same_on_both(
        lambda device: Critic(models["encoder"], stock.WORDING, device).logits(stock.TRIPLES[::20])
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
