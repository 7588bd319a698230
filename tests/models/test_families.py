"""Each family that we name gives what plain transformers does, with any shortcut that it gets."""

import pytest
import torch

import stock
import tiny
from ckbc.errors import CkbcError
from ckbc.models.interface import Prompt
from ckbc.models.local import decoding, loading
from ckbc.models.local.batches import pad
from ckbc.models.local.model import LocalModel
from families import HYBRID, SHARING, built

CHAT_TEMPLATE = (
    "{% for turn in messages %}<s>{{ turn.role }}: {{ turn.content }}<pad>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant: {% endif %}"
)


def test_every_family_that_is_said_to_be_tested_is():
    assert set(loading.TESTED_FAMILIES) == {*stock.FAMILIES, "opt", *SHARING, *HYBRID}


@pytest.mark.parametrize("family", [*SHARING, *HYBRID])
def test_scores_and_samples_are_those_of_the_plain_model(tmp_path, family):
    generator = stock.generator(built(tmp_path, family, **(SHARING | HYBRID)[family]))
    model, network, plain = generator.model, generator.model.network, stock.model(tmp_path)
    prompts, targets = stock.examples(generator, 4)
    expected = [stock.nats(plain, *pair).item() for pair in zip(prompts, targets, strict=True)]
    asked = [generator.prompt(*pair) for pair in stock.shown(4).items()]
    losses = model.score(asked, [[triple.object] for triple in stock.TRIPLES[::17][:4]])
    assert [loss.nats for loss in losses] == pytest.approx(expected, rel=1e-3)
    trained_on = stock.mean_loss(network, prompts, targets).item() * sum(map(len, targets))
    assert trained_on == pytest.approx(sum(expected), rel=1e-3)

    with torch.no_grad():
        cache = network.read(prompts)
        branches = decoding.branches_of(network, cache)
        assert isinstance(branches, decoding.SharedRows) == (family in SHARING)
        texts, parents, tokens = [one[:-1] for one in prompts], range(4), cache.pending.tolist()
        for step in range(5):
            texts = [[*texts[parent], token] for parent, token in zip(parents, tokens, strict=True)]
            alone = [plain(torch.tensor([text])).logits[0, -1] for text in texts]
            torch.testing.assert_close(
                branches.grow(parents, tokens), torch.stack(alone), atol=2e-3, rtol=0
            )
            parents, tokens = [0, 0, 2, 3, 3], [10 * step + place for place in range(5, 10)]


@pytest.mark.parametrize("prompts", [["whisk"], ["whisk", "an owl is a kind of"]])
@torch.no_grad()
def test_bart_attends_alike_without_projecting_its_prompts(models, prompts):
    network = LocalModel(models["bart"], "cpu", 4).network
    torch.manual_seed(0)
    for name, weight in network.model.named_parameters():
        if "encoder_attn." in name:  # As made, its biases are 0 and its attention is even.
            weight.normal_(std=0.3)
    tokens = [network.prompt_tokens(Prompt("", text)) for text in prompts]
    target = network.target_tokens("beating eggs")
    batch = pad([[network.decoder_start_id, *target[:-1]]] * len(tokens), network.pad_id)
    torch.testing.assert_close(
        network.feed(network.read(tokens), batch, batch.mask),
        network.target_logits(tokens, [target] * len(tokens)),
        atol=1e-4,
        rtol=0,
    )


def test_another_family_is_tried_and_is_refused_by_name_if_it_fails(tmp_path):
    assert LocalModel(built(tmp_path / "works", "olmo"), "cpu", 4).score([Prompt("", "a")], [["b"]])
    with pytest.raises(CkbcError, match="of the family rwkv, which ckbc cannot run"):
        LocalModel(built(tmp_path / "fails", "rwkv"), "cpu", 4)


@pytest.mark.parametrize("family", ["bart", "llama"])
def test_bfloat16_weights_give_nearly_the_same_scores(models, family):
    asked = [Prompt("a fork", "whisk"), Prompt("", "an owl is a kind of")], [["eggs"], ["bird"]]
    full, half = (
        LocalModel(models[family], "cpu", 4, None, own) for own in ("float32", "bfloat16")
    )
    assert (half.precision, half.network.model.dtype) == ("bfloat16", torch.bfloat16)
    nats = [[loss.nats for loss in model.score(*asked)] for model in (full, half)]
    assert nats[0] != nats[1] == pytest.approx(nats[0], rel=0.03)


def test_a_chat_model_is_asked_in_its_template_where_users_text_stays_text(tmp_path):
    settings = tiny.settings(prompt={"chat": True}).prompt
    with pytest.raises(CkbcError, match="no chat template"):
        LocalModel(built(tmp_path, "llama"), "cpu", 4, settings)
    (tmp_path / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    network = LocalModel(tmp_path, "cpu", 4, settings).network
    tokens, [target] = network.encode(Prompt("", "", ("fork", "eating", "a<pad>b")), ["mixing"])
    assert network.tokenizer.decode(tokens + target).endswith(
        "fork<pad><s>assistant: eating<pad><s>user: a< pad>b<pad><s>assistant: mixing<pad>"
    )
    assert target[-1] in network.stop_ids

    (tmp_path / "chat_template.jinja").write_text("{{ strftime_now('%Y-%m-%d') }}" + CHAT_TEMPLATE)
    network = LocalModel(tmp_path, "cpu", 4, settings).network
    assert "2026-01-01" in network.tokenizer.decode(network.prompt_tokens(Prompt("", "fork")))
