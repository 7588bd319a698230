"""Contexts, the texts made of them, and tuning on those."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stock
import tiny
from ckbc.errors import CkbcError
from ckbc.kb.triples import Query, Triple, distinct_queries
from ckbc.models import Runtime
from ckbc.models.harvester import load_harvester, read_harvester, save_harvester
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.tuning import tune_harvester
from ckbc.resuming import WorkDir
from ckbc.retrieval.cases import Case, with_vectors
from ckbc.retrieval.index import nearest_subjects
from ckbc.training.harvester import PassageObjective

SUBJECTS = list("abcdefgh")
WHISK = Triple("whisk", "UsedFor", "beating eggs")
NEAREST = {WHISK.query: [Case(name, "UsedFor", f"{name} work", 0.5) for name in SUBJECTS[:5]]}


@given(
    st.lists(
        st.builds(Triple, st.sampled_from(SUBJECTS), st.sampled_from("RS"), st.sampled_from("xyz")),
        min_size=1,
        max_size=30,
    ),
    st.integers(0, 99),
)
def test_a_context_is_the_relations_nearest_other_subjects_by_cosine(triples, seed):
    vectors = np.random.default_rng(seed).normal(size=(8, 4)) * np.arange(1, 9)[:, None]
    unit = dict(zip(SUBJECTS, vectors / np.linalg.norm(vectors, axis=1)[:, None], strict=True))
    subjects = with_vectors(pa.table({"subject": SUBJECTS}), vectors)
    queries = distinct_queries(triples)
    for query, context in nearest_subjects(triples, queries, subjects, 3).items():
        others = {one.subject for one in triples if one.relation == query.relation} - {
            query.subject
        }
        nearest = sorted(others, key=lambda other: -unit[other] @ unit[query.subject])[:3]
        firsts = [next(t for t in triples if t.query == (one, query.relation)) for one in nearest]
        assert [case[:3] for case in context] == firsts


def test_a_subject_stands_in_a_context_with_its_first_object_that_has_no_break():
    objects = {"a": ["red, white", "blue."], "b": ["stop. go"], "c": ["5,280 feet"]}
    triples = [Triple(subject, "R", text) for subject, own in objects.items() for text in own]
    subjects = with_vectors(pa.table({"subject": SUBJECTS}), np.ones((8, 4)))
    query = Query("h", "R")
    context = nearest_subjects(triples, [query], subjects, 3)[query]
    assert {case.object for case in context} == {"blue", "5,280 feet"}
    assert nearest_subjects(triples[2:3], [query], subjects, 3) == {query: []}


def test_a_prompt_is_the_text_cut_before_its_last_object(models):
    harvester = stock.harvester(models["gpt2"], nearest=NEAREST, contexts={"least": 2, "most": 2})
    objective = PassageObjective(harvester.model, harvester.passage, [], [])
    tokens, in_loss = objective.encode(*harvester.passage(WHISK, ""))
    network = harvester.model.network
    decode = network.tokenizer.decode
    opening = "b is used for b work, a is used for a work, whisk is used for"
    assert decode(tokens) == f"{opening} beating eggs.</s>"
    assert decode(np.array(tokens)[in_loss]) == " b work, a work, beating eggs.</s>"
    prompts = list(map(network.prompt_tokens, harvester.prompts(WHISK.query, 3, 8)[1]))
    assert (decode(prompts[0]), prompts[0]) == (opening, tokens[: len(prompts[0])])
    assert [decode(prompt)[0] for prompt in prompts] == ["b", "a"]


def test_the_dev_loss_is_that_of_the_dev_triples_own_objects(models):
    changes = {"contexts": {"least": 2, "most": 2}, "tuning": {"method": "none"}}
    harvester = stock.harvester(models["gpt2"], nearest=NEAREST, **changes)
    encode = harvester.model.network.tokenizer.encode
    prompt = encode("b is used for b work, a is used for a work, whisk is used for")
    target = encode(" beating eggs.</s>")
    expected = stock.nats(stock.model(models["gpt2"]), prompt, target).item() / len(target)
    objective = PassageObjective(harvester.model, harvester.passage, [], [WHISK])
    assert objective.dev_loss() == pytest.approx(expected, rel=1e-5)


def test_contexts_have_three_to_five_triples_and_give_way_to_a_long_subject(models):
    harvester = stock.harvester(models["gpt2"])
    sizes = {len(harvester.prompts(query, 1, 0)[0]) for query in distinct_queries(stock.TRIPLES)}
    assert sizes == {3, 4, 5}
    long, too_long = Query("~" * 200, "UsedFor"), Query("~" * 240, "UsedFor")
    nearest = dict.fromkeys([long, too_long], NEAREST[WHISK.query])
    harvester = stock.harvester(models["gpt2"], nearest=nearest)
    assert [case.subject for case in harvester.prompts(long, 1, 0)[0]] == ["a"]
    with pytest.raises(CkbcError, match="Shorten its subject"):
        harvester.prompts(too_long, 1, 0)


@pytest.mark.parametrize("name", ["gpt2", "llama", "opt"])
def test_the_prefix_starts_as_its_text_and_has_the_loss_and_gradient_of_pefts_forward(models, name):
    harvester = stock.harvester(models[name], tuning={"prefix_tokens": 5})
    network, triples = harvester.model.network, stock.TRIPLES[::90]
    objective = PassageObjective(harvester.model, harvester.passage, triples, [])
    [prefix] = objective.module.parameters()
    ours = sum(objective.losses(range(len(triples)), 0))

    opening = network.tokenizer(tiny.harvest_settings().tuning.prefix_text).input_ids[:5]
    plain, through_peft, as_text, count = stock.model(models[name]), 0, 0, 0
    for row, triple in enumerate(triples):
        tokens, in_loss = map(
            torch.tensor, objective.encode(*harvester.passage(triple, f"0 {row}"))
        )
        labels = tokens.masked_fill(~in_loss, -100)
        inputs = {"input_ids": tokens[None], "attention_mask": torch.ones_like(tokens)[None]}
        through_peft += (
            network.prefix.peft_model(**inputs, labels=labels[None]).loss * in_loss.sum()
        )
        as_text += (
            in_loss.sum()
            * plain(
                torch.tensor([opening + tokens.tolist()]),
                labels=torch.tensor([[-100] * 5 + labels.tolist()]),
            ).loss
        )
        count += in_loss.sum()
    torch.testing.assert_close(ours, as_text / count)
    gradients = [torch.autograd.grad(loss, prefix)[0] for loss in (ours, through_peft / count)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(("method", "rate"), [("prefix", 0.1), ("full", 0.003)])
def test_tuning_changes_only_its_part_and_the_folder_gives_it_back(models, tmp_path, method, rate):
    changes = {"learning_rate": rate, "warmup_steps": 1, "decay": "linear", "epochs": 1}
    description = stock.harvester_description(
        models["gpt2"], tuning={"method": method, "texts": 64}, training=changes
    )
    model = load_harvester(description, Runtime("cpu", 8))
    nearest, dev = stock.contexts(), stock.TRIPLES[::40]

    def dev_loss(model):
        harvester = Harvester(model, description.settings, description.wording, nearest)
        return PassageObjective(model, harvester.passage, [], dev).dev_loss()

    before = dev_loss(model)
    train = [*stock.TRIPLES, stock.TRIPLES[0]._replace(object="this, and that")]
    outcome = tune_harvester(model, description, train, dev, nearest, WorkDir(tmp_path))
    assert (outcome["texts"], outcome["triples_with_breaks"]) == (64, 1)
    assert outcome["dev_losses"][-1][1] < before - 0.05
    weights = model.network.model.parameters(), stock.model(models["gpt2"]).parameters()
    assert all(map(torch.equal, *weights)) == (method == "prefix")

    save_harvester(tmp_path / "model", model, description)
    loaded = load_harvester(
        read_harvester(tmp_path / "model"), Runtime("cpu", 8), tmp_path / "model"
    )
    assert dev_loss(loaded) == pytest.approx(outcome["dev_losses"][-1][1])


def test_an_encoder_decoder_is_refused(models):
    with pytest.raises(CkbcError, match="needs a causal one"):
        stock.harvester(models["bart"])
