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

    folder = weights or pretrained.folder()
    model = LocalModel(folder, runtime.device, runtime.batch_size, prompt, precision)
    if adapters:
        model.load_low_rank(adapters)
    return model
