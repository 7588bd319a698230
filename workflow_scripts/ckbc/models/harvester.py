"""The harvester's folder: a causal model with a trained prefix, fine-tuned, or as it comes."""

from pathlib import Path

from safetensors import SafetensorError

from ckbc.devices import own_random_state
from ckbc.errors import CkbcError, loading
from ckbc.files import atomic, read_versioned, write_json
from ckbc.models.interface import LanguageModel
from ckbc.models.local.adapters import Prefix
from ckbc.models.local.model import LocalModel
from ckbc.models.local.networks import Causal
from ckbc.models.server import served
from ckbc.pretrained import Pretrained
from ckbc.settings import HarvesterSettings, Precision, PromptSettings, Server, Settings

FORMAT_VERSION = 1
_DESCRIPTION_FILE = "harvester.json"


class HarvesterDescription(Settings):
    always_written = {"format_version"}

    format_version: int = FORMAT_VERSION
    settings: HarvesterSettings
    pretrained: Pretrained
    templates: dict[str, str]


def read_harvester(folder: Path) -> HarvesterDescription:
    return read_versioned(folder / _DESCRIPTION_FILE, HarvesterDescription, FORMAT_VERSION)


def load_harvester(
    description: HarvesterDescription,
    device: str,
    batch_size: int,
    tuned: Path | None = None,
    prompt: PromptSettings | None = None,
    precision: Precision = "float32",
) -> LocalModel:
    """The model ready to be tuned, or with the weights in the folder `tuned`."""
    tuning, name = description.settings.tuning, description.pretrained.name
    weights = tuned if tuned and tuning.method == "full" else description.pretrained.folder()
    model = LocalModel(weights, device, batch_size, prompt, precision)
    network = model.network
    if not isinstance(network, Causal):
        raise CkbcError(
            f"{name} is an encoder-decoder model, and harvesting needs a causal one. Name one such "
            "as openai-community/gpt2."
        )
    if tuning.method != "prefix":
        return model
    if tuning.prefix_tokens > network.positions // 2:
        raise CkbcError(
            f"A prefix of {tuning.prefix_tokens} tokens leaves too few of the model's "
            f"{network.positions} for the text. Lower `harvest.tuning.prefix_tokens`."
        )
    with loading(f"the prefix in {tuned}" if tuned else f"a prefix for {name}"), own_random_state():
        if tuned:
            network.prefix = Prefix.load(network.model, tuned)
        else:
            network.prefix = Prefix.from_text(
                network.model, network.tokenizer, tuning.prefix_text, tuning.prefix_tokens
            )
    return model


def open_harvester(
    description: HarvesterDescription,
    device: str,
    batch_size: int,
    tuned: Path | None,
    server: Server | None,
    prompt: PromptSettings | None = None,
    precision: Precision = "float32",
) -> LanguageModel:
    """For harvesting, where the model may be a server's."""
    if description.pretrained.is_served:
        return served(description.pretrained, server)
    return load_harvester(description, device, batch_size, tuned, prompt, precision)


def save_harvester(path: Path, model: LocalModel | None, description: HarvesterDescription) -> None:
    """Only what was tuned is saved; the description names the rest."""
    with atomic(path, SafetensorError) as partial:
        if model and model.network.prefix:
            model.network.prefix.save(partial)
        elif model and description.settings.tuning.method == "full":
            model.save(partial)
        write_json(partial / _DESCRIPTION_FILE, description.model_dump(mode="json"))
