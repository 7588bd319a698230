import logging

import pytest
import torch

import stock
import tiny
from ckbc import progress
from ckbc.errors import CkbcError
from ckbc.kb.triples import Triple
from ckbc.resuming import WorkDir
from ckbc.retrieval.sources import NoCases, RandomCases
from ckbc.schedule import Schedule
from ckbc.training.loop import Trainer


def training(**changes):
    return tiny.settings(training={"warmup_steps": 0, "batch_size": 4, **changes}).training


class Scripted:
    """An objective whose dev losses are given, and whose one weight grows with every step."""

    example_count = 10

    def __init__(self, *dev_losses):
        self.module = torch.nn.Linear(1, 1, bias=False)
        self.dev_losses = iter(dev_losses)
        self.batches, self.weights, self.train_losses = [], [], []

    def losses(self, rows, epoch):
        self.batches.append(rows)
        self.train_losses.append(-self.module.weight.item())
        yield -self.module.weight.sum()

    def dev_loss(self):
        self.weights.append(self.module.weight.item())
        return next(self.dev_losses)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=stock.needs_cuda)])
@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_a_tiny_model_memorises_a_tiny_kb_and_generates_it(models, family, device, tmp_path):
    triples = stock.TRIPLES[::50]
    generator = stock.generator(models[family], device)
    source = RandomCases(stock.TRIPLES, tiny.settings("cases_1").cases, seed=1)
    objective = stock.objective(generator, triples, triples, source, 0.3)
    settings = training(
        learning_rate=8e-3, batch_size=8, epochs=400, decay="linear", evaluate_every=100
    )
    Trainer(objective, settings, 1, WorkDir(tmp_path)).run()
    cases = {triple.query: source.cases(triple.query) for triple in triples}
    for decoding in ({}, {"beams": 3}):
        chosen = stock.answers(generator, cases, **decoding)
        assert [rows[0]["object"] for rows in chosen] == [t.object for t in triples]


@pytest.mark.parametrize("family", stock.FAMILIES)
def test_bfloat16_trains_and_is_recorded(models, family, tmp_path):
    triples = stock.TRIPLES[::50]
    objective = stock.objective(stock.generator(models[family]), triples, triples, NoCases(), 0)
    settings = training(learning_rate=5e-3, epochs=4, precision="bfloat16")
    summary = Trainer(objective, settings, 1, WorkDir(tmp_path)).run()
    assert (summary.precision, summary.best_step) == ("bfloat16", 8)


@pytest.mark.parametrize(("native", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_auto_is_bfloat16_only_on_a_cpu_that_has_it(native, precision, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    settings = training(epochs=1, precision="auto")
    assert Trainer(Scripted(1), settings, 1, WorkDir(tmp_path)).run().precision == precision


def test_early_stopping_keeps_the_best_weights(tmp_path):
    objective = Scripted(5, 6, 3, 3, 4, 9, 0)
    summary = Trainer(objective, training(evaluate_every=2, patience=3), 1, WorkDir(tmp_path)).run()
    assert (summary.steps, summary.best_step) == (12, 6)
    assert objective.module.weight.item() == objective.weights[2] != objective.weights[-1]


def test_every_example_comes_once_an_epoch_and_the_last_step_is_evaluated(tmp_path):
    objective = Scripted(2, 1)
    summary = Trainer(objective, training(epochs=2, evaluate_every=4), 1, WorkDir(tmp_path)).run()
    assert summary.dev_losses == [(4, 2), (6, 1)]
    rows = [row for batch in objective.batches for row in batch]
    assert sorted(rows[:10]) == sorted(rows[10:]) == list(range(10))
    assert rows[:10] != rows[10:]


def test_each_evaluation_has_the_mean_training_loss_since_the_last(tmp_path):
    objective = Scripted(2, 1)
    settings = training(epochs=2, evaluate_every=4, learning_rate=0.1, warmup_steps=0)
    summary = Trainer(objective, settings, 1, WorkDir(tmp_path)).run()
    means = sum(objective.train_losses[:4]) / 4, sum(objective.train_losses[4:]) / 2
    assert summary.train_losses == [(4, pytest.approx(means[0])), (6, pytest.approx(means[1]))]


def test_a_spent_time_limit_still_gives_an_evaluated_model(tmp_path):
    summary = Trainer(Scripted(1), training(epochs=9), 1, WorkDir(tmp_path), time_limit=0).run()
    assert (summary.steps, summary.best_step) == (1, 1)


def test_progress_gives_the_time_left(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REPORTS", 0)
    with caplog.at_level(logging.INFO, "ckbc"):
        Trainer(Scripted(1), training(epochs=1), 1, WorkDir(tmp_path)).run()
    assert caplog.messages[1].startswith("Training step: 2 of 3, loss ")
    assert caplog.messages[1].endswith(" left")


def test_an_object_that_cannot_fit_is_refused_before_the_first_step(models):
    triples = [*stock.TRIPLES, Triple("kettle", "IsA", "§" * 300)]
    with pytest.raises(CkbcError, match="Shorten it"):
        stock.objective(stock.generator(models["bart"]), triples, triples[:1], NoCases(), 0)


def test_the_rate_warms_up_and_then_stays_or_decays():
    def rates(decay):
        schedule = Schedule(training(learning_rate=1, warmup_steps=2, epochs=2, decay=decay), 10)
        return [schedule.learning_rate(step) for step in range(schedule.last_step)]

    assert rates("constant") == [0.5, 1, 1, 1, 1, 1]
    assert rates("linear") == [0.5, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize(("examples", "steps"), [(1360, 255), (170, 110), (1, 100)])
def test_whole_epochs_are_added_until_there_are_enough_steps(examples, steps):
    assert Schedule(training(batch_size=16, epochs=3, min_steps=100), examples).last_step == steps


@pytest.mark.parametrize(("epochs", "steps"), [(None, 7), (0, 0), (1, 3), (9, 7)])
def test_max_steps_only_ever_shortens_a_training(epochs, steps):
    assert Schedule(training(batch_size=4, epochs=epochs, max_steps=7), 10).last_step == steps
