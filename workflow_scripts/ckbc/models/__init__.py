"""Language models, local or behind a server, the critic and the judge, and their folders."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ckbc.config.settings import Precision, PromptSettings, Server
from ckbc.errors import LOADING, CkbcError
from ckbc.pretrained import Pretrained

if TYPE_CHECKING:
    from ckbc.models.interface import LanguageModel


class Runtime(NamedTuple):
    """Where a model runs. None of this changes a result, beyond rounding."""

    device: str
    batch_size: int
    server: Server | None = None
    int8_cache: Path | None = None
    """A folder in which to keep the rounded weights of models from the hub."""


def load(
    pretrained: Pretrained,
    runtime: Runtime,
    precision: Precision = "float32",
    prompt: PromptSettings | None = None,
    weights: Path | None = None,
    adapters: Path | None = None,
) -> "LanguageModel":
    """Open a language model, on this machine or on its server.

    Args:
        pretrained: The model as it came.
        runtime: Where to run it.
        precision: The type of a local model's weights.
        prompt: The prompts that it will get, which tell how its objects end.
        weights: A folder of trained weights, to take in place of the pretrained ones.
        adapters: A folder of trained low-rank adapters, to add to those.
    """
    if pretrained.is_served:
        from ckbc.models.server import ServerModel

        # A folder holds no address, or one from a stranger could send a key and triples anywhere.
        if runtime.server is None:
            raise CkbcError(
                f"The model {pretrained.name} is a server's. Give its address with --server."
            )
        return ServerModel(pretrained.name, runtime.server)
    with LOADING:
        from ckbc.models.local.model import LocalModel

    folder, int8_cache = weights or pretrained.folder(), None
    # The files of a user's own folder may change, and those of a commit cannot.
    if runtime.int8_cache and not (weights or pretrained.is_folder):
        int8_cache = runtime.int8_cache / folder.name  # The hub names it by its commit.
    model = LocalModel(folder, runtime.device, runtime.batch_size, prompt, precision, int8_cache)
    if adapters:
        model.load_low_rank(adapters)
    return model
