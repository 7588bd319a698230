"""p-DBS against a plain version of it, on tiny random models."""

from statistics import fmean
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import stock
import tiny
from benchmarks import group_beam_search
from ckbc.models.local.pdbs import Breaks, search

CAUSAL = ["gpt2", "llama", "opt"]
LIKELY = [*",.;15ab ", "</s>"]


@pytest.fixture(scope="module")
def networks(models):
    return {
        (name, method): stock.harvester(
            models[name], tuning={"method": method, "prefix_tokens": 3}
        ).model.network
        for name in CAUSAL
        for method in ("none", "prefix")
    }


def leaning_to_marks(network, strength):
    """Left alone, a random model hardly ever writes a mark, or a digit beside one."""
    bias = torch.zeros(700)
    for text in LIKELY:
        bias[network.tokenizer(text).input_ids] = strength
    head = network.model.get_output_embeddings()
    return head.register_forward_hook(lambda _, __, logits: logits + bias)


def options(**changes):
    return tiny.harvest_settings(search=changes).search


def next_scores(network, tokens):
    """No cache, no batch, and the prefix through PEFT's own forward pass."""
    model = network.prefix.peft_model if network.prefix else network.model
    inputs = torch.tensor([tokens])
    return (
        model(input_ids=inputs, attention_mask=torch.ones_like(inputs))
        .logits[0, -1]
        .log_softmax(-1)
    )


def break_in(text):
    """Its place, "undecided", or None."""
    for place, mark in enumerate(text):
        before, after = text[place - 1 : place], text[place + 1 : place + 2]
        inside = {",": str.isdecimal, ".": str.isalnum}.get(mark)
        if mark in ";!?\n" or (inside and not (inside(before) and (not after or inside(after)))):
            return place
    return "undecided" if text.endswith((",", ".")) else None


@torch.no_grad()
def plain_pdbs(network, prompt, chosen):
    tokenizer = network.tokenizer

    def text_of(tokens):
        return tokenizer.decode(tokens).replace("</s>", "\n")

    ends = [any(mark in text_of([token]) for mark in ",.;!?\n") for token in range(700)]
    cost = chosen.penalty * torch.where(torch.tensor(ends), chosen.break_share, 1.0)
    groups = [([], []) for _ in range(chosen.beams)]
    found = {}
    for step in range(chosen.max_new_tokens):
        votes = torch.zeros(700)
        for group, (tokens, scores) in enumerate(groups):
            if group in found:
                continue
            before = text_of(tokens)
            undecided = break_in(before) == "undecided"
            own = next_scores(network, prompt + tokens)
            token = int((own if undecided else own - cost * votes).argmax())
            votes[token] += not undecided
            tokens.append(token)
            scores.append(own[token].item())
            text, last = text_of(tokens), step == chosen.max_new_tokens - 1
            end = break_in(text + " " * last)
            if isinstance(end, int):
                counted = scores[:-1] if undecided and end == len(before) - 1 else scores
                found[group] = (text[:end], fmean(counted), False)
            elif last:
                found[group] = (text, fmean(scores), True)
    return [found[group] for group in range(chosen.beams)]


def assert_same(ours, theirs):
    assert [(text, cut) for text, _, cut in ours] == [(text, cut) for text, _, cut in theirs]
    assert [one[1] for one in ours] == pytest.approx([one[1] for one in theirs], abs=1e-4)


PROMPTS = st.lists(st.lists(st.integers(3, 699), min_size=1, max_size=9), min_size=1, max_size=3)


@settings(max_examples=40)
@given(
    name=st.sampled_from(CAUSAL),
    method=st.sampled_from(["none", "prefix"]),
    prompts=PROMPTS,
    strength=st.sampled_from([2.0, 4.0, 8.0]),
    beams=st.integers(1, 5),
    penalty=st.sampled_from([0, 0.5, 1, 3]),
    break_share=st.sampled_from([0, 0.1, 1]),
    max_new_tokens=st.integers(1, 5),
)
def test_a_batch_finds_what_the_plain_algorithm_finds_for_each_prompt(
    networks, name, method, prompts, strength, beams, penalty, break_share, max_new_tokens
):
    network = networks[name, method]
    chosen = options(
        beams=beams, penalty=penalty, break_share=break_share, max_new_tokens=max_new_tokens
    )
    with leaning_to_marks(network, strength):
        found = search(network, Breaks(network.tokenizer, 700), prompts, chosen)
        for prompt, ours in zip(prompts, found, strict=True):
            assert_same(ours, plain_pdbs(network, prompt, chosen))


@pytest.mark.parametrize("method", ["diverse", "beam"])
@pytest.mark.parametrize("name", CAUSAL)
def test_one_group_is_greedy_search(models, networks, name, method):
    network, prompt = networks[name, "none"], [40, 300, 77, 510]
    breaks = Breaks(network.tokenizer, 700)
    [[found]] = search(network, breaks, [prompt], options(method=method, beams=1))
    greedy = stock.greedy(stock.model(models[name]), network, prompt, 8)
    end = break_in(greedy + " ")
    assert found.text.strip() == greedy[:end].strip() != ""


@pytest.mark.parametrize("method", ["diverse", "beam"])
def test_batching_changes_nothing(networks, method):
    network, chosen = networks["gpt2", "prefix"], options(method=method, beams=6)
    breaks = Breaks(network.tokenizer, 700)
    prompts = [list(range(100 + size, 100 + 2 * size)) for size in (2, 30, 9, 17)]
    with leaning_to_marks(network, 4):
        for prompt, together in zip(prompts, search(network, breaks, prompts, chosen), strict=True):
            assert len(together) == 6
            assert_same(together, search(network, breaks, [prompt], chosen)[0])


def test_without_breaks_beam_search_is_transformers_own(models, networks):
    network, prompt = networks["gpt2", "none"], [40, 300, 77, 510]
    breaks = Breaks(network.tokenizer, 700)
    [ours] = search(network, breaks, [prompt], options(method="beam", beams=4, max_new_tokens=3))
    theirs = stock.model(models["gpt2"]).generate(
        torch.tensor([prompt]), num_beams=4, num_return_sequences=4, max_new_tokens=3
    )
    assert [found.text for found in ours] == [breaks.text(row[4:]) for row in theirs.tolist()]


@pytest.mark.parametrize("name", CAUSAL)
def test_a_prompt_is_read_once_and_finished_groups_leave_the_batch(networks, name):
    network, shapes = networks[name, "prefix"], []
    embedding = network.model.get_input_embeddings()
    breaks = Breaks(network.tokenizer, 700)
    with (
        leaning_to_marks(network, 5),
        embedding.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape)),
    ):
        search(network, breaks, [list(range(100, 130))], options(beams=8, penalty=9))
    prompt, last_token, *steps = (shape.numel() for shape in shapes)
    assert (prompt, last_token) == (29, 1)
    assert 8 >= steps[0] > steps[-1]


@pytest.mark.slow
@pytest.mark.skipif(
    not group_beam_search.OLD_RELEASE.exists(), reason="`make test-all` installs it"
)
@pytest.mark.parametrize("penalty", [0.3, 2])
def test_without_breaks_it_is_the_group_beam_search_of_transformers_4_56(models, networks, penalty):
    no_breaks = SimpleNamespace(tokens=set(), text=lambda tokens: " ".join(map(str, tokens)))
    prompts = [list(range(100 + size, 100 + 2 * size)) for size in (4, 30, 9)]
    ours = search(networks["gpt2", "none"], no_breaks, prompts, options(penalty=penalty))
    theirs = group_beam_search.ask(
        folder=str(models["gpt2"]),
        prompts=prompts,
        groups=20,
        penalty=penalty,
        max_new_tokens=8,
        ends=[],
        device="cpu",
    )
    for own, rows in zip(ours, theirs["tokens"], strict=True):
        assert sorted(found.text for found in own) == sorted(map(no_breaks.text, rows))
        assert len({found.text for found in own}) > 3
