import json
import shutil

import huggingface_hub
import pytest
from huggingface_hub.utils import filter_repo_objects

import stock
from ckbc.pretrained import fetch


def test_a_folders_revision_follows_its_content_and_not_its_place(models, tmp_path):
    copy = shutil.copytree(models["bart"], tmp_path / "copy")
    assert fetch(str(copy)).revision == fetch(str(models["bart"])).revision
    shutil.copy(models["gpt2"] / "model.safetensors", copy)
    assert fetch(str(copy)).revision != fetch(str(models["bart"])).revision


def test_a_chat_template_and_one_copy_of_the_weights_are_fetched(tmp_path, monkeypatch):
    needed = {
        "config.json",
        "chat_template.jinja",
        "model.safetensors",
        "2_Dense/model.safetensors",
    }
    copies = {"consolidated.safetensors", "original/model.safetensors", "model.fp16.safetensors"}
    fetched = set()

    def download(name, allow_patterns, ignore_patterns, **_):
        patterns = {"allow_patterns": allow_patterns, "ignore_patterns": ignore_patterns}
        fetched.update(filter_repo_objects(needed | copies, **patterns))
        (tmp_path / "model.safetensors").touch()
        return tmp_path

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    fetch("some/model")
    assert fetched == needed


def test_a_cached_model_without_its_chat_template_opens_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository, commit = tmp_path / "models--some--model", "a" * 40
    (snapshot := repository / "snapshots" / commit).mkdir(parents=True)
    (snapshot / "model.safetensors").touch()
    (repository / "trees").mkdir()
    entry = {"size": 0, "blob_id": commit}
    tree = dict.fromkeys(["model.safetensors", "chat_template.jinja"], entry)
    listing = json.dumps({"format_version": 1, "files": tree})
    (repository / f"trees/{commit}.json").write_text(listing)
    assert fetch(f"some/model@{commit}").folder() == snapshot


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
