"""The harvester's folder: a causal model with a trained prefix, fine-tuned, or as it comes."""

from pathlib import Path

from safetensors import SafetensorError

from ckbc.config.settings import HarvesterSettings, Precision, PromptSettings, Settings
from ckbc.devices import own_random_state
from ckbc.errors import CkbcError, loading
from ckbc.files import atomic, read_versioned, write_versioned
from ckbc.kb.wording import Wording
from ckbc.models import Runtime, load
from ckbc.models.interface import LanguageModel
from ckbc.models.local.adapters import Prefix
from ckbc.models.local.model import LocalModel
from ckbc.models.local.networks import Causal
from ckbc.pretrained import Pretrained

FORMAT_VERSION = 1
_DESCRIPTION_FILE = "harvester.json"


class HarvesterDescription(Settings):
    """What a harvester was made from."""

    settings: HarvesterSettings
    pretrained: Pretrained
    templates: dict[str, str]

    @property
    def wording(self) -> Wording:
        """Return the words that the harvester was tuned with."""
        return Wording.of_templates(self.templates)


def read_harvester(folder: Path) -> HarvesterDescription:
    return read_versioned(folder / _DESCRIPTION_FILE, HarvesterDescription, FORMAT_VERSION)


def load_harvester(
    description: HarvesterDescription,
    runtime: Runtime,
    tuned: Path | None = None,
    prompt: PromptSettings | None = None,
    precision: Precision = "float32",
) -> LanguageModel:
    """Open the model ready to be tuned, or with what was tuned in the folder `tuned`."""
    tuning, name = description.settings.tuning, description.pretrained.name
    weights = tuned if tuning.method == "full" else None
    model = load(description.pretrained, runtime, precision, prompt, weights)
    if not isinstance(model, LocalModel):
        return model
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


def save_harvester(path: Path, model: LocalModel | None, description: HarvesterDescription) -> None:
    """Save only the weights that were tuned; the description names the rest."""
    with atomic(path, SafetensorError) as partial:
        if model and model.network.prefix:
            model.network.prefix.save(partial)
        elif model and description.settings.tuning.method == "full":
            model.save(partial)
        write_versioned(partial / _DESCRIPTION_FILE, description, FORMAT_VERSION)
