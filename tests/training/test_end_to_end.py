"""The retriever that learns."""

import math
from statistics import fmean

import pytest
import torch

import stock
import tiny
from ckbc.kb.triples import Triple, distinct_queries
from ckbc.pipeline.retrieve import Searcher
from ckbc.pretrained import fetch_retriever
from ckbc.resuming import WorkDir
from ckbc.retrieval.index import CaseIndex
from ckbc.retrieval.learned import LearnedCases
from ckbc.retrieval.sources import StoredCases
from ckbc.training.generator import MarginalObjective, set_log_probabilities
from ckbc.training.loop import Trainer

CPU = "cpu"
TRAIN, DEV = stock.TRIPLES[::5], stock.TRIPLES[1::40]


def retriever(models, kind="sentence_transformer"):
    names = ("dpr_question", "dpr_context") if kind == "dpr" else ("encoder", "encoder")
    return fetch_retriever(kind, *(str(models[name]) for name in names))


def learned(pinned, triples=TRAIN, count=3, scope="relation", **learning):
    cases = {"count": count, "scope": scope, "learning": learning}
    return LearnedCases(
        pinned, triples, stock.PHRASES, tiny.settings("end_to_end", cases=cases).cases, CPU
    )


def trainer(objective, folder, source=None, **changes):
    training = {"learning_rate": 1e-3, "warmup_steps": 0, "batch_size": 16, "epochs": 1} | changes
    settings = tiny.settings(training=training).training
    return Trainer(
        objective, settings, 1, WorkDir(folder), before_step=source and source.before_step
    )


def test_a_sets_probability_is_the_softmax_of_the_masses_and_the_last_set_may_be_short():
    scores = torch.tensor([0.5, 0.3, 0.2]).log()
    first = math.exp(0.8) / (math.exp(0.8) + math.exp(0.2))
    assert set_log_probabilities(scores, 2).exp().tolist() == pytest.approx([first, 1 - first])


@pytest.mark.parametrize("kind", ["sentence_transformer", "dpr"])
def test_the_loss_is_the_hand_computations_and_reaches_both_encoders(models, kind):
    lonely = Triple("only one", "UsedFor", "nothing")
    triples = [*(one for one in TRAIN if one.relation == "MadeOf"), lonely]
    generator, source = stock.generator(models["bart"]), learned(retriever(models, kind), triples)
    rows = [0, 3, len(triples) - 1]
    loss = sum(
        stock.objective(generator, triples, [], source, 0, MarginalObjective).losses(rows, 0)
    )

    plain, total, tokens = stock.model(models["bart"]), 0, 0
    for triple in (triples[row] for row in rows):
        cases = source.nearest([triple.query], 6)[triple.query]
        assert len(cases) == (0 if triple == lonely else 6)
        weights = [math.exp(case.similarity / source.temperature) for case in cases]
        sets = (
            {(): 1}
            if not cases
            else {
                tuple(cases[at : at + 3]): math.exp(sum(weights[at : at + 3]) / sum(weights))
                for at in (0, 3)
            }
        )
        target, likelihood = generator.model.network.target_tokens(triple.object), 0
        for own, weight in sets.items():
            prompt = generator.model.network.prompt_tokens(generator.prompt(triple.query, own))
            nats = stock.nats(plain, prompt, target).item()
            likelihood += weight / sum(sets.values()) * math.exp(-nats)
        total, tokens = total - math.log(likelihood), tokens + len(target)
    assert loss.item() == pytest.approx(total / tokens, rel=1e-5)
    loss.backward()
    for encoder in (source.query_encoder, source.case_encoder):
        assert any(weight.grad is not None and weight.grad.any() for weight in encoder.parameters())


@pytest.mark.parametrize("scope", ["relation", "all"])
def test_with_one_set_the_encoders_stay_frozen_and_it_is_ecbrf(models, tmp_path, scope):
    pinned = retriever(models)
    searcher = Searcher(pinned, stock.PHRASES, CPU)
    index = CaseIndex.in_memory(searcher.case_base(TRAIN), scope)
    stored = StoredCases(searcher.nearest(index, TRAIN + DEV, 3))
    ecbrf = stock.objective(stock.generator(models["bart"]), TRAIN, DEV, stored, 0.3)
    source = learned(pinned, scope=scope, sets=1, refresh_every=2)
    before = source.index.clone()
    ours = stock.objective(
        stock.generator(models["bart"]), TRAIN, DEV, source, 0.3, MarginalObjective
    )
    [(_, expected)] = trainer(ecbrf, tmp_path / "a").run().dev_losses
    assert trainer(ours, tmp_path / "b", source).run().dev_losses == [
        (5, pytest.approx(expected, rel=1e-4))
    ]
    assert torch.equal(source.index, before)


def test_a_resumed_training_has_the_encoders_and_the_stale_index_of_an_unbroken_one(
    models, tmp_path
):
    def start(name):
        source = learned(retriever(models), refresh_every=2)
        objective = stock.objective(
            stock.generator(models["gpt2"]), TRAIN, DEV, source, 0, MarginalObjective
        )
        return trainer(objective, tmp_path / name, source), objective.module, source

    whole, expected, source = start("whole")
    whole.run()
    broken, _, stale = start("broken")
    indexes = []
    for _ in range(3):
        broken.step()
        indexes.append(stale.index.clone())
    assert torch.equal(indexes[0], indexes[1])
    assert not torch.equal(indexes[1], indexes[2])
    broken._save()
    resumed, module, _ = start("broken")
    assert resumed.state.step == 3
    resumed.run()
    torch.testing.assert_close(module.state_dict(), expected.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(learned(source.save(tmp_path / "saved")).index, source.index)


def test_the_retriever_learns_to_fetch_the_only_cases_that_help(models, tmp_path, monkeypatch):
    """A stand-in generator finds the object likely only if it is shown a case marked "clue"."""
    words = [triple.subject for triple in distinct_queries(stock.TRIPLES)][::9][:24]
    triples = [
        Triple(word, "UsedFor", "clue" if n % 4 == 0 else "noise") for n, word in enumerate(words)
    ]
    generator, source = (
        stock.generator(models["bart"]),
        learned(retriever(models), triples, 1, sets=12, refresh_every=5),
    )

    def nats(network, prompts, targets):
        totals = torch.tensor([0.1 if "clue" in network.text_of(own) else 5.0 for own in prompts])
        lengths = torch.tensor(list(map(len, targets)))
        return (totals / lengths).repeat_interleave(lengths)

    def share_of_clues():
        source.refresh()
        return fmean(
            own[0].object == "clue" for own in source.nearest(distinct_queries(triples), 1).values()
        )

    monkeypatch.setattr("ckbc.training.generator.token_losses", nats)
    before = share_of_clues()
    objective = stock.objective(generator, triples, triples[:2], source, 0, MarginalObjective)
    trainer(objective, tmp_path, source, batch_size=8, epochs=8, evaluate_every=99).run()
    assert (before < 0.5, share_of_clues()) == (True, 1)
