"""How much memory a local model will take, from its size and its config, before it is loaded."""

from contextlib import suppress
from pathlib import Path

from ckbc.config.schema import ModelEntry
from ckbc.errors import LOADING
from ckbc.experiments.cost import model_size

_GB_BESIDE_WEIGHTS = 1.3
# In int8 the peak comes while it loads, with the checkpoint's weights beside the rounded ones.
_BYTES_PER_PARAMETER = {"float32": 4, "bfloat16": 2, "int8": 3.35}
_PROMPT_TOKENS, _BRANCHES = 300, 4
"""A usual prompt's length, and the beams that one prompt in a batch mostly grows into."""


def weights_gigabytes(model: ModelEntry, precision: str) -> float:
    """Return the memory for the weights, or 0 if the model's size is unknown."""
    size = model_size(model)
    return size.parameters * _BYTES_PER_PARAMETER[precision] / 1e3 if size else 0


def peak_gigabytes(model: ModelEntry, precision: str, device: str, batch_size: int) -> float:
    """Return the memory for answering, or 0 if the model's size is unknown."""
    if not (weights := weights_gigabytes(model, precision)):
        return 0
    return weights + _GB_BESIDE_WEIGHTS + _copied_bytes(model, precision, device, batch_size) / 1e9


def _copied_bytes(model: ModelEntry, precision: str, device: str, batch_size: int) -> int:
    """Return what the caches take in a family whose beams each have a copy of their prompt's."""
    with LOADING:
        from transformers import AutoConfig

        from ckbc.models.local.loading import fitting_batch_size, token_bytes
        from ckbc.models.local.networks import PLAIN_ATTENTION

        name, _, revision = model.name.partition("@")
        folder, config = Path(model.name).expanduser(), None
        with suppress(OSError, ValueError):  # It is not downloaded yet, or loading will say why.
            config = AutoConfig.from_pretrained(
                folder if folder.is_dir() else name,
                revision=revision or None,
                local_files_only=True,
                trust_remote_code=False,
            )
    if config is None or config.get_text_config().model_type in PLAIN_ATTENTION:
        return 0
    number_bytes = 2 if precision == "bfloat16" else 4
    rows = fitting_batch_size(config, number_bytes, device, batch_size) * _BRANCHES
    return rows * _PROMPT_TOKENS * token_bytes(config, number_bytes)
