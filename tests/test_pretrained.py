import shutil

import pytest

import stock
from ckbc.pretrained import fetch


def test_a_folders_revision_follows_its_content_and_not_its_place(models, tmp_path):
    copy = shutil.copytree(models["bart"], tmp_path / "copy")
    assert fetch(str(copy)).revision == fetch(str(models["bart"])).revision
    shutil.copy(models["gpt2"] / "model.safetensors", copy)
    assert fetch(str(copy)).revision != fetch(str(models["bart"])).revision


def test_no_kernel_is_fetched_from_the_hub(models):
    assert not stock.generator(models["bart"]).model.network.model.use_kernels


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("facebook/bart-base", ["<s>", "bo", "iling", "Ġwater", "</s>"]),
        ("openai-community/gpt2", ["Ġboiling", "Ġwater", "<|endoftext|>"]),
    ],
)
def test_the_papers_generators_are_pinned_and_agree_with_transformers(name, target):
    pinned = fetch(name)
    assert fetch(f"{name}@{pinned.revision}") == pinned
    generator, plain = stock.generator(pinned.folder()), stock.model(pinned.folder())
    model = generator.model.network
    assert model.tokenizer.convert_ids_to_tokens(model.target_tokens("boiling water")) == target
    prompts, targets = stock.examples(generator, 4)
    expected = sum(map(stock.nats, [plain] * 4, prompts, targets)) / sum(map(len, targets))
    assert stock.mean_loss(model, prompts, targets).item() == pytest.approx(
        expected.item(), rel=1e-4
    )
